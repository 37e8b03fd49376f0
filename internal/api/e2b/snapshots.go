package e2b

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/page"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

type snapshotReply struct {
	SnapshotID string   `json:"snapshotID"`
	Names      []string `json:"names"`
	// CreatedAt is not E2B's. With it a router can merge the pages of several nodes.
	CreatedAt time.Time `json:"createdAt"`
}

func snapshotReplyOf(template templates.Template, tag string) snapshotReply {
	body := snapshotReply{SnapshotID: template.ID + ":" + tag, Names: []string{}}
	body.CreatedAt = template.Tagged(tag).CreatedAt
	if template.Name != "" {
		body.Names = []string{template.Name + ":" + tag}
	}
	return body
}

func (s *Server) snapshot(c *call) (reply, error) {
	var request struct {
		Name   string `json:"name"`
		Memory bool   `json:"memory"`
	}
	if err := c.decode(&request); err != nil {
		return reply{}, err
	}
	if request.Memory {
		return reply{}, invalid("this server's snapshots hold files, not memory; leave the mode out, or say filesystem")
	}
	name, tag, err := templates.SplitName(request.Name)
	if request.Name != "" && err != nil {
		return reply{}, err
	}
	tag = cmp.Or(tag, templates.DefaultTag)
	recipe, err := s.fleet.Snapshot(c.Context(), c.who, c.target)
	if err != nil {
		return reply{}, err
	}
	finish := func(template *templates.Template, build *templates.Build) error {
		build.Sandbox = c.target
		return template.Finish(build, recipe)
	}
	template, err := s.catalog.AddBuild(c.key.Tenant, name, []string{tag}, finish)
	if err != nil {
		s.fleet.Discard(c.key.Tenant, recipe.Snapshot)
		return reply{}, err
	}
	return reply{http.StatusCreated, snapshotReplyOf(template, tag)}, nil
}

func (s *Server) listSnapshots(c *call) (reply, error) {
	query := c.URL.Query()
	request, err := page.Parse(query)
	if err != nil {
		return reply{}, err
	}
	name, wantedTag, err := templates.SplitName(query.Get("name"))
	if query.Get("name") != "" && err != nil {
		return reply{}, err
	}
	isWanted := func(wanted string, values ...string) bool { return wanted == "" || slices.Contains(values, wanted) }
	found := []snapshotReply{}
	for _, template := range s.catalog.List(c.key.Tenant) {
		for tag := range template.Tags {
			source := template.Tagged(tag).Sandbox
			hasName := isWanted(name, template.Name, template.ID) && isWanted(wantedTag, tag)
			if source != "" && hasName && isWanted(query.Get("sandboxID"), source) {
				found = append(found, snapshotReplyOf(template, tag))
			}
		}
	}
	return reply{http.StatusOK, cutPage(c, found, request, func(snapshot snapshotReply) page.Place {
		return page.Place{Time: snapshot.CreatedAt, ID: snapshot.SnapshotID}
	})}, nil
}

type forkReply struct {
	Sandbox *sandboxReply `json:"sandbox,omitempty"`
	Error   *failure      `json:"error,omitempty"`
}

func (s *Server) fork(c *call) (reply, error) {
	request := struct {
		Count   int     `json:"count"`
		Timeout seconds `json:"timeout"`
	}{Count: 1}
	if err := c.decode(&request); err != nil {
		return reply{}, err
	}
	if s.isDraining() {
		return reply{}, errDraining
	}
	forks, err := s.fleet.Fork(c.Context(), c.who, c.target, request.Count, request.Timeout.or(defaultTimeout))
	replies := make([]forkReply, len(forks))
	for i, fork := range forks {
		if fork.Err != nil {
			replies[i].Error = new(s.failureOf(fork.Err))
			continue
		}
		replies[i].Sandbox = new(s.sandboxReply(c, fork.Record))
		s.audit(c, "sandbox.create", fork.Record.ID, http.StatusCreated)
	}
	return reply{http.StatusCreated, replies}, err
}
