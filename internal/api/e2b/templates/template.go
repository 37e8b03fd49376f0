package templates

import (
	"maps"
	"slices"
	"time"
)

const (
	maxTags = 100
	// spareBuilds is how many builds a template keeps that no tag names, for their logs and their cached steps.
	spareBuilds = 3
)

// Status is how far a build has got.
type Status string

// The statuses of a build.
const (
	Waiting  Status = "waiting"
	Building Status = "building"
	Ready    Status = "ready"
	Failed   Status = "error"
)

// Template is a tenant's own. A snapshot of a sandbox is one too.
type Template struct {
	ID        string    `json:"id"`
	Tenant    string    `json:"tenant"`
	Name      string    `json:"name,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	// Sandbox is the one that its latest snapshot was taken of, if any.
	Sandbox string            `json:"sandbox,omitempty"`
	Tags    map[string]string `json:"tags"`   // to the ids of builds that are Ready
	Builds  []Build           `json:"builds"` // oldest first
}

// Build is one version of a template.
type Build struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"createdAt"`
	Status    Status    `json:"status"`
	Failure   *Failure  `json:"failure,omitempty"`
	// WantedTags go to the build once it is Ready.
	WantedTags []string `json:"wantedTags"`
	// Recipe has only limits until then.
	Recipe Recipe `json:"recipe"`
	Steps  []Step `json:"steps,omitempty"`
}

// Failure says why a build failed, and at which step.
type Failure struct {
	Message string `json:"message"`
	Step    string `json:"step,omitempty"`
}

// Step is the outcome of one step of a build. The steps of a tenant's builds are its cache.
type Step struct {
	Key      string   `json:"key"` // a hash of the step and of all that came before it
	Snapshot string   `json:"snapshot,omitempty"`
	Env      []string `json:"env,omitempty"` // that it set
}

// Build returns nil if the template has none of that id.
func (t *Template) Build(id string) *Build {
	index := slices.IndexFunc(t.Builds, func(build Build) bool { return build.ID == id })
	if index < 0 {
		return nil
	}
	return &t.Builds[index]
}

// Tagged returns the ready build that a tag or an id names, or nil.
func (t *Template) Tagged(tag string) *Build {
	if id, isTag := t.Tags[tag]; isTag {
		return t.Build(id)
	}
	if build := t.Build(tag); build != nil && build.Status == Ready {
		return build
	}
	return nil
}

// Finish makes a build Ready, and gives it its tags.
func (t *Template) Finish(build *Build, recipe Recipe) {
	build.Status = Ready
	build.Recipe = recipe
	for _, tag := range build.WantedTags {
		t.Tags[tag] = build.ID
	}
}

// clone copies all that a change may write to.
func (t Template) clone() Template {
	t.Tags = maps.Clone(t.Tags)
	t.Builds = slices.Clone(t.Builds)
	for i := range t.Builds {
		t.Builds[i].Steps = slices.Clip(t.Builds[i].Steps)
	}
	return t
}

// dropOldBuilds keeps those that have a tag or are being built, and the latest few of the others.
func (t *Template) dropOldBuilds() {
	tagged := slices.Collect(maps.Values(t.Tags))
	spare := 0
	var kept []Build
	for _, build := range slices.Backward(t.Builds) {
		isNeeded := build.Status == Building || slices.Contains(tagged, build.ID)
		if !isNeeded {
			spare++
		}
		if isNeeded || spare <= spareBuilds {
			kept = append(kept, build)
		}
	}
	slices.Reverse(kept)
	t.Builds = kept
}

// snapshots lists those that the template needs.
func (t *Template) snapshots() (names []string) {
	for _, build := range t.Builds {
		names = append(names, build.Recipe.Snapshot)
		for _, step := range build.Steps {
			names = append(names, step.Snapshot)
		}
	}
	return names
}
