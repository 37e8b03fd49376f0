package templates

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// planPatience is how long a build that waits for its plan keeps a template from leaving its node.
const planPatience = 10 * time.Minute

// Version changes whenever a template does.
func (c *Catalog) Version() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.version
}

// All returns every tenant's templates, in no order. The caller must not change them.
func (c *Catalog) All() (all []Template) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, own := range c.owned {
		all = slices.AppendSeq(all, maps.Values(own))
	}
	return all
}

// TaggedBuilds are those that go with a template to another node. Its cache stays behind.
func (t Template) TaggedBuilds() []Build {
	tagged := slices.Collect(maps.Values(t.Tags))
	var builds []Build
	for _, build := range t.Builds {
		if slices.Contains(tagged, build.ID) {
			build.Steps = nil
			build.LogBytes = 0
			builds = append(builds, build)
		}
	}
	return builds
}

func isUnderWay(b Build) bool {
	return b.Status == Building || b.Status == Waiting && time.Since(b.CreatedAt) < planPatience
}

// CanLeave says that no build is under way, and that the registry has the files of all that have tags.
func (t Template) CanLeave() bool {
	isOnlyHere := func(b Build) bool { return b.Pushed == "" }
	return !slices.ContainsFunc(t.Builds, isUnderWay) && !slices.ContainsFunc(t.TaggedBuilds(), isOnlyHere)
}

// Adopt stores a template of another node's, whose snapshots are here.
func (c *Catalog) Adopt(template Template) error {
	return c.tidyAfter(template.Tenant, func() error {
		namesake, err := c.find(template.Tenant, template.Name)
		if err == nil && namesake.ID != template.ID {
			return api.Errorf(sandbox.ErrInUse, "this node has another template %q", template.Name)
		}
		template.Builds = template.TaggedBuilds()
		return c.save(&template)
	})
}

// Release removes a template that another node has adopted, unless it has changed since it was sent.
func (c *Catalog) Release(sent Template) error {
	return c.tidyAfter(sent.Tenant, func() error {
		template, err := c.find(sent.Tenant, sent.ID)
		if err != nil {
			return err
		}
		before, _ := json.Marshal(sent) // both have been JSON
		after, _ := json.Marshal(template)
		if !bytes.Equal(before, after) {
			return api.Errorf(sandbox.ErrInUse, "the template %s has changed", sent.ID)
		}
		return c.remove(template)
	})
}

// Yield removes a tag that has moved to another node, unless it has been given to another build here since.
// A template that is left with no tag and no build under way goes too.
func (c *Catalog) Yield(tenant, id, tag, build string) error {
	return c.tidyAfter(tenant, func() error {
		found, err := c.find(tenant, id)
		if err != nil || found.Tags[tag] != build {
			return err
		}
		template := found.clone()
		delete(template.Tags, tag)
		if len(template.Tags) == 0 && !slices.ContainsFunc(template.Builds, isUnderWay) {
			return c.remove(template)
		}
		return c.save(&template)
	})
}
