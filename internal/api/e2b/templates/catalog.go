package templates

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
)

// These are for each tenant, and count its snapshots too.
const (
	maxTemplates = 1000
	// maxRecordBytes bounds the records, which the server holds in memory, together with the builds' logs.
	maxRecordBytes = 64 << 20
)

// Catalog holds the tenants' templates. It is safe for concurrent use.
type Catalog struct {
	Offers Offers
	dir    string
	node   ids.Node
	// discard removes a snapshot that none of its tenant's templates needs any longer.
	discard func(tenant, snapshot string)

	mu      sync.Mutex
	owned   map[string]map[string]Template // by tenant and id; a change replaces a value whole
	version int
}

// Resolved is what a name stands for at one moment.
type Resolved struct {
	ID, Name string
	Recipe   Recipe
}

// OpenCatalog reads the templates in the service's folder. A build that the last server left unfinished has failed.
func OpenCatalog(dir string, node ids.Node, discard func(tenant, snapshot string)) (*Catalog, error) {
	c := &Catalog{Offers: OffersIn(dir), dir: dir, node: node, discard: discard}
	c.owned = map[string]map[string]Template{}
	all, err := stored.ReadAll[Template](filepath.Join(dir, "templates"))
	for _, template := range all {
		for i, build := range template.Builds {
			if build.Status == Building {
				template.Builds[i].Status = Failed
				template.Builds[i].Failure = &Failure{Message: "the server restarted during the build; build again"}
			}
		}
		c.put(template)
	}
	return c, err
}

func (c *Catalog) path(id string) string { return stored.Path(filepath.Join(c.dir, "templates"), id) }

// LogPath is where a build's log is kept. It is removed with the build.
func (c *Catalog) LogPath(build string) string {
	return stored.Path(filepath.Join(c.dir, "build-logs"), build)
}

func (c *Catalog) put(template Template) {
	record, _ := json.Marshal(template) // it has just been written or read as JSON
	template.bytes = len(record)
	for _, build := range template.Builds {
		template.bytes += build.LogBytes
	}
	if c.owned[template.Tenant] == nil {
		c.owned[template.Tenant] = map[string]Template{}
	}
	c.owned[template.Tenant][template.ID] = template
}

// find needs the lock.
func (c *Catalog) find(tenant, nameOrID string) (Template, error) {
	if template, exists := c.owned[tenant][nameOrID]; exists {
		return template, nil
	}
	for _, template := range c.owned[tenant] {
		if template.Name == nameOrID && nameOrID != "" {
			return template, nil
		}
	}
	return Template{}, notFound(nameOrID)
}

// Get returns one of a tenant's own templates. The caller must not change it.
func (c *Catalog) Get(tenant, nameOrID string) (Template, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.find(tenant, nameOrID)
}

// List returns a tenant's own templates, in no order. The caller must not change them.
func (c *Catalog) List(tenant string) []Template {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.owned[tenant]))
}

// CheckRoom is for a call that is about to add to a tenant's records.
func (c *Catalog) CheckRoom(tenant string) error {
	total := 0
	for _, template := range c.List(tenant) {
		total += template.bytes
	}
	if total > maxRecordBytes {
		const problem = "this key's templates have over %d MiB of settings and logs; delete some"
		return api.Errorf(api.ErrCeiling, problem, maxRecordBytes>>20)
	}
	return nil
}

// Resolve finds NAME[:TAG] or ID[:TAG] among a tenant's own templates, and then among the operator's.
func (c *Catalog) Resolve(tenant, text string) (Resolved, error) {
	name, tag, err := SplitName(text)
	if err != nil {
		return Resolved{}, notFound(text)
	}
	tag = cmp.Or(tag, DefaultTag)
	own, _ := c.Get(tenant, name) // one that is missing has no builds
	if build := own.Tagged(tag); build != nil {
		return Resolved{ID: own.ID, Name: own.Name, Recipe: build.Recipe}, nil
	}
	if tag != DefaultTag {
		return Resolved{}, notFound(text)
	}
	offer, err := c.Offers.Get(name)
	return Resolved{ID: offer.Name, Name: offer.Name, Recipe: offer.Recipe}, err
}

// AddBuild gives a new build to the template of that name, which it makes if need be.
// With no name it always makes one. The build is Waiting when adjust gets it.
func (c *Catalog) AddBuild(
	tenant, name string, tags []string, adjust func(*Template, *Build) error,
) (Template, error) {
	var template Template
	if err := c.CheckRoom(tenant); err != nil {
		return template, err
	}
	err := c.tidyAfter(tenant, func() error {
		found, err := c.find(tenant, name)
		if err != nil && len(c.owned[tenant]) >= maxTemplates {
			return api.Errorf(api.ErrCeiling, "a key has at most %d templates and snapshots; delete one", maxTemplates)
		}
		if err != nil {
			found = Template{ID: c.node.NewID(), Tenant: tenant, Name: name, CreatedAt: Now()}
			found.Tags = map[string]string{}
		}
		template = found.clone()
		build := Build{ID: c.node.NewID(), CreatedAt: Now(), Status: Waiting, WantedTags: tags}
		template.Builds = append(template.Builds, build)
		if err := adjust(&template, template.Build(build.ID)); err != nil {
			return err
		}
		return c.save(&template)
	})
	return template, err
}

// Change stores what change makes of a tenant's template, unless it fails.
func (c *Catalog) Change(tenant, nameOrID string, change func(*Template) error) error {
	return c.tidyAfter(tenant, func() error {
		found, err := c.find(tenant, nameOrID)
		if err != nil {
			return err
		}
		template := found.clone()
		if err := change(&template); err != nil {
			return err
		}
		return c.save(&template)
	})
}

// ChangeBuild is Change for one build.
func (c *Catalog) ChangeBuild(tenant, templateID, buildID string, change func(*Template, *Build) error) error {
	return c.Change(tenant, templateID, func(template *Template) error {
		build := template.Build(buildID)
		if build == nil {
			return api.Errorf(ErrNoTemplate, "build %.80q was not found", buildID)
		}
		return change(template, build)
	})
}

// ReuseStep looks in a tenant's cache. A step that it finds is added to the build, which keeps its snapshot.
func (c *Catalog) ReuseStep(tenant, templateID, buildID, key string) (step Step, found bool, err error) {
	err = c.ChangeBuild(tenant, templateID, buildID, func(_ *Template, build *Build) error {
		step, found = c.latestStep(tenant, key)
		if found {
			build.Steps = append(build.Steps, step)
		}
		return nil
	})
	return step, found, err
}

// latestStep prefers the latest build, since one that skipped the cache holds the fresher files. It needs the lock.
func (c *Catalog) latestStep(tenant, key string) (step Step, found bool) {
	var latest Build
	for _, template := range c.owned[tenant] {
		for _, build := range template.Builds {
			index := slices.IndexFunc(build.Steps, func(step Step) bool { return step.Key == key })
			if index >= 0 && build.CreatedAt.After(latest.CreatedAt) {
				latest = build
				step = build.Steps[index]
			}
		}
	}
	return step, latest.ID != ""
}

// Delete removes a tenant's template, with its builds and their part of the cache.
func (c *Catalog) Delete(tenant, nameOrID string) error {
	return c.tidyAfter(tenant, func() error {
		template, err := c.find(tenant, nameOrID)
		if err != nil {
			return err
		}
		return c.remove(template)
	})
}

// remove needs the lock.
func (c *Catalog) remove(template Template) error {
	if err := stored.Remove(c.path(template.ID)); err != nil {
		return err
	}
	delete(c.owned[template.Tenant], template.ID)
	return nil
}

// save needs the lock.
func (c *Catalog) save(template *Template) error {
	template.dropOldBuilds()
	if err := stored.Write(c.path(template.ID), *template); err != nil {
		return err
	}
	c.put(*template)
	return nil
}

// tidyAfter makes a change under the lock, and then removes the snapshots and the logs that it let go of.
func (c *Catalog) tidyAfter(tenant string, change func() error) error {
	c.mu.Lock()
	snapshotsBefore, buildsBefore := c.needs(tenant)
	err := change()
	c.version++
	snapshots, builds := c.needs(tenant)
	c.mu.Unlock()
	for snapshot := range snapshotsBefore {
		if snapshot != "" && !snapshots[snapshot] {
			c.discard(tenant, snapshot)
		}
	}
	for build := range buildsBefore {
		if !builds[build] {
			_ = os.Remove(c.LogPath(build)) // a snapshot's build has no log
		}
	}
	return err
}

// needs needs the lock.
func (c *Catalog) needs(tenant string) (snapshots, builds map[string]bool) {
	snapshots = map[string]bool{}
	builds = map[string]bool{}
	for _, template := range c.owned[tenant] {
		for _, name := range template.snapshots() {
			snapshots[name] = true
		}
		for _, build := range template.Builds {
			builds[build.ID] = true
		}
	}
	return snapshots, builds
}

// NeededSnapshots names those that a tenant's templates start from or have cached.
func (c *Catalog) NeededSnapshots(tenant string) map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshots, _ := c.needs(tenant)
	return snapshots
}
