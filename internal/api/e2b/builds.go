package e2b

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/builder"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/tenants"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

type buildRequest struct {
	Name          string   `json:"name"`
	Alias         string   `json:"alias"` // is what older SDKs call the name
	Tags          []string `json:"tags"`
	CPUCount      uint16   `json:"cpuCount"`
	MemoryMB      uint32   `json:"memoryMB"`
	MinFreeDiskMB uint32   `json:"minFreeDiskMb"`
}

// requestBuild adds a build that waits for its plan, so that the client can upload files for it first.
func (s *Server) requestBuild(c *call) (reply, error) {
	var request buildRequest
	if err := c.decode(&request); err != nil {
		return reply{}, err
	}
	c.target = cmp.Or(request.Name, request.Alias)
	name, tag, err := templates.SplitName(c.target)
	if err != nil {
		return reply{}, err
	}
	if tag != "" || len(request.Tags) == 0 {
		request.Tags = append([]string{cmp.Or(tag, templates.DefaultTag)}, request.Tags...)
	}
	tags, err := templates.CleanTags(request.Tags)
	if err != nil {
		return reply{}, err
	}
	limits := templates.Recipe{CPUs: float64(request.CPUCount), Memory: units.MiB(int64(request.MemoryMB))}
	// With no ceiling on disk a sandbox has no cap, which meets any minimum.
	if request.MinFreeDiskMB > 0 && !s.tenants.Quotas()[c.key.Tenant].Disk.IsZero() {
		const withFileSystem = 1.25
		limits.Disk = units.MiB(64 + int64(withFileSystem*float64(request.MinFreeDiskMB)))
	}
	var buildID string
	setLimits := func(_ *templates.Template, build *templates.Build) error {
		buildID = build.ID
		build.Recipe = limits
		return nil
	}
	template, err := s.catalog.AddBuild(c.key.Tenant, name, tags, setLimits)
	return reply{http.StatusAccepted, map[string]any{
		"templateID": template.ID, "buildID": buildID, "tags": tags, "public": false,
		"names": []string{template.Name}, "aliases": []string{template.Name},
	}}, err
}

func (s *Server) startBuild(c *call) (reply, error) {
	var plan builder.Plan
	if err := c.decode(&plan); err != nil {
		return reply{}, err
	}
	if build := c.routing().loan; build != "" {
		base, err := s.travel.Borrowed(c.key.Tenant, build)
		if err != nil {
			return reply{}, err
		}
		plan.Borrowed = &base.Recipe
	}
	return reply{http.StatusAccepted, struct{}{}}, s.builder.Start(c.who, c.target, c.PathValue("build"), plan)
}

type buildStatusReply struct {
	TemplateID string             `json:"templateID"`
	BuildID    string             `json:"buildID"`
	Status     templates.Status   `json:"status"`
	Logs       []string           `json:"logs"`
	LogEntries []builder.Line     `json:"logEntries"`
	Reason     *templates.Failure `json:"reason,omitempty"`
}

func (s *Server) buildStatus(c *call) (reply, error) {
	offset, offsetErr := c.number("logsOffset", 0)
	template, findErr := s.catalog.Get(c.key.Tenant, c.target)
	if err := cmp.Or(findErr, offsetErr); err != nil {
		return reply{}, err
	}
	build := template.Build(c.PathValue("build"))
	if build == nil {
		return reply{}, api.Errorf(templates.ErrNoTemplate, "build %.80q was not found", c.PathValue("build"))
	}
	lines, err := s.builder.Lines(build.ID, offset)
	status := buildStatusReply{
		TemplateID: template.ID, BuildID: build.ID, Status: build.Status, Reason: build.Failure,
		Logs: make([]string, len(lines)), LogEntries: lines,
	}
	for i, line := range lines {
		status.Logs[i] = line.Message
	}
	return reply{http.StatusOK, status}, err
}

// uploadLink sends the client back to the address by which it came.
func (s *Server) uploadLink(c *call) (reply, error) {
	if _, err := s.catalog.Get(c.key.Tenant, c.target); err != nil {
		return reply{}, err
	}
	query, isPresent, err := s.builder.Uploads.Link(c.key.Tenant, c.key.Hash, c.PathValue("hash"))
	link := url.URL{Scheme: "http", Host: c.Host, Path: c.URL.Path, RawQuery: query.Encode()}
	if c.TLS != nil || c.Header.Get("X-Forwarded-Proto") == "https" {
		link.Scheme = "https"
	}
	return reply{http.StatusCreated, map[string]any{"present": isPresent, "url": link.String()}}, err
}

// upload has the link's signature in place of a key.
func (s *Server) upload(c *call) (reply, error) {
	tenant, err := s.builder.Uploads.Verify(c.PathValue("hash"), c.URL.Query(), s.tenants.KeyHashes)
	if err != nil {
		return reply{}, err
	}
	c.key = tenants.Key{ID: "link", Tenant: tenant}
	if c.ContentLength < 0 || c.ContentLength > builder.MaxUploadBytes {
		const problem = "an upload needs a Content-Length, of at most %v"
		return reply{}, api.Errorf(errTooLarge, problem, units.Bytes(builder.MaxUploadBytes))
	}
	if err := s.calls.Enter(tenant); err != nil {
		return reply{}, err
	}
	defer s.calls.Leave(tenant)
	body := steadyBody{Reader: c.Body, control: http.NewResponseController(c.writer)}
	err = s.builder.Uploads.Receive(c.Context(), s.principal(tenant), c.PathValue("hash"), body, c.ContentLength)
	return reply{status: http.StatusOK}, err
}

// steadyBody may take any time in all, but fails a read that stalls.
type steadyBody struct {
	io.Reader
	control *http.ResponseController
}

func (b steadyBody) Read(p []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(clientPatience)) // every connection of ours has deadlines
	return b.Reader.Read(p)
}
