package e2b

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/page"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

type templateReply struct {
	TemplateID    string           `json:"templateID"`
	BuildID       string           `json:"buildID"`
	BuildStatus   templates.Status `json:"buildStatus"`
	BuildCount    int              `json:"buildCount"`
	Names         []string         `json:"names"`
	Aliases       []string         `json:"aliases"`
	Public        bool             `json:"public"`
	CPUCount      int              `json:"cpuCount"`
	MemoryMB      int64            `json:"memoryMB"`
	DiskSizeMB    int64            `json:"diskSizeMB"`
	EnvdVersion   string           `json:"envdVersion"`
	CreatedAt     time.Time        `json:"createdAt"`
	UpdatedAt     time.Time        `json:"updatedAt"`
	CreatedBy     *struct{}        `json:"createdBy"`
	LastSpawnedAt *time.Time       `json:"lastSpawnedAt"`
	SpawnCount    int              `json:"spawnCount"`
}

func templateReplyOf(template templates.Template) templateReply {
	build := cmp.Or(template.Tagged(templates.DefaultTag), &template.Builds[len(template.Builds)-1])
	recipe := build.Recipe.WithDefaultLimits()
	return templateReply{
		TemplateID: template.ID, Names: []string{template.Name}, Aliases: []string{template.Name},
		Public:  template.Tenant == "",
		BuildID: build.ID, BuildStatus: build.Status, BuildCount: len(template.Builds),
		CPUCount: int(math.Ceil(recipe.CPUs)),
		MemoryMB: recipe.Memory.Bytes() >> 20, DiskSizeMB: recipe.Disk.Bytes() >> 20,
		EnvdVersion: envdVersion, CreatedAt: template.CreatedAt, UpdatedAt: build.CreatedAt,
	}
}

// namedTemplates lists the operator's and the tenant's own, less the snapshots that have no name.
func (s *Server) namedTemplates(c *call) ([]templateReply, error) {
	offers, err := s.catalog.Offers.All()
	var all []templateReply
	for _, offer := range offers {
		all = append(all, templateReplyOf(offer.AsTemplate()))
	}
	for _, template := range s.catalog.List(c.key.Tenant) {
		if template.Name != "" && len(template.Builds) > 0 {
			all = append(all, templateReplyOf(template))
		}
	}
	return all, err
}

func (s *Server) listTemplates(c *call) (reply, error) {
	all, err := s.namedTemplates(c)
	slices.SortFunc(all, func(a, b templateReply) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return reply{http.StatusOK, all}, err
}

func (s *Server) listTemplatePage(c *call) (reply, error) {
	request, err := page.Parse(c.URL.Query())
	if err != nil {
		return reply{}, err
	}
	all, err := s.namedTemplates(c)
	return reply{http.StatusOK, cutPage(c, all, request, func(template templateReply) page.Place {
		return page.Place{Time: template.CreatedAt, ID: template.TemplateID}
	})}, err
}

// visibleTemplate finds one of the tenant's own, or else one of the operator's.
func (s *Server) visibleTemplate(c *call, text string) (templates.Template, error) {
	name, _, err := templates.SplitName(text)
	if err != nil {
		return templates.Template{}, api.Errorf(templates.ErrNoTemplate, "%v", err)
	}
	if template, err := s.catalog.Get(c.key.Tenant, name); err == nil {
		return template, nil
	}
	offer, err := s.catalog.Offers.Get(name)
	return offer.AsTemplate(), err
}

// aliasOrTags serves two routes whose patterns overlap.
func (s *Server) aliasOrTags(c *call) (reply, error) {
	switch {
	case c.target == "aliases":
		template, err := s.visibleTemplate(c, c.PathValue("part"))
		return reply{http.StatusOK, map[string]any{"templateID": template.ID, "public": template.Tenant == ""}}, err
	case c.PathValue("part") != "tags":
		return noRoute(c)
	}
	template, err := s.visibleTemplate(c, c.target)
	tags := []map[string]any{}
	for _, tag := range slices.Sorted(maps.Keys(template.Tags)) {
		build := template.Tagged(tag)
		tags = append(tags, map[string]any{"tag": tag, "buildID": build.ID, "createdAt": build.CreatedAt})
	}
	return reply{http.StatusOK, tags}, err
}

// deleteTemplate takes a snapshot's id too. With a tag it deletes only that, unless the template has no other.
func (s *Server) deleteTemplate(c *call) (reply, error) {
	template, err := s.visibleTemplate(c, c.target)
	if err != nil {
		return reply{}, err
	}
	if template.Tenant == "" {
		return reply{}, api.Errorf(errForbidden, "the template %q is the operator's", template.Name)
	}
	_, tag, _ := templates.SplitName(c.target) // it has been found, so it is well formed
	if tag != "" && template.Tags[tag] == "" {
		return reply{}, api.Errorf(templates.ErrNoTemplate, "template %.80q was not found", c.target)
	}
	defer s.builder.PruneImages()
	if tag != "" && len(template.Tags) > 1 {
		return noContent, s.untag(c, template.ID, []string{tag})
	}
	defer s.builder.Cancel(template.ID)
	return noContent, s.catalog.Delete(c.key.Tenant, template.ID)
}

func (s *Server) addTags(c *call) (reply, error) {
	var request struct {
		Target string   `json:"target"`
		Tags   []string `json:"tags"`
	}
	if err := c.decode(&request); err != nil {
		return reply{}, err
	}
	c.target = request.Target
	name, tag, nameErr := templates.SplitName(request.Target)
	tags, tagsErr := templates.CleanTags(request.Tags)
	if err := cmp.Or(nameErr, tagsErr); err != nil {
		return reply{}, err
	}
	var buildID string
	err := s.catalog.Change(c.key.Tenant, name, func(template *templates.Template) error {
		build := template.Tagged(cmp.Or(tag, templates.DefaultTag))
		if build == nil {
			return api.Errorf(templates.ErrNoTemplate, "template %.80q was not found", request.Target)
		}
		buildID = build.ID
		return template.Tag(build, tags)
	})
	return reply{http.StatusCreated, map[string]any{"buildID": buildID, "tags": tags}}, err
}

func (s *Server) removeTags(c *call) (reply, error) {
	var request struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}
	if err := c.decode(&request); err != nil {
		return reply{}, err
	}
	c.target = request.Name
	name, _, nameErr := templates.SplitName(request.Name)
	tags, tagsErr := templates.CleanTags(request.Tags)
	if err := cmp.Or(nameErr, tagsErr); err != nil {
		return reply{}, err
	}
	return noContent, s.untag(c, name, tags)
}

func (s *Server) untag(c *call, name string, tags []string) error {
	return s.catalog.Change(c.key.Tenant, name, func(template *templates.Template) error {
		maps.DeleteFunc(template.Tags, func(tag, _ string) bool { return slices.Contains(tags, tag) })
		return nil
	})
}
