package templates

import (
	"maps"
	"slices"
	"time"
)

const (
	maxTags = 100
	// spareBuilds is how many builds a template keeps that no tag names, for their logs and their cached steps.
	spareBuilds      = 3
	maxWaitingBuilds = 20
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
	ID        string            `json:"id"`
	Tenant    string            `json:"tenant"`
	Name      string            `json:"name,omitempty"`
	CreatedAt time.Time         `json:"createdAt"`
	Tags      map[string]string `json:"tags"`   // to the ids of builds that are Ready
	Builds    []Build           `json:"builds"` // oldest first

	bytes int // of its record and its logs
}

// Build is one version of a template.
type Build struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"createdAt"`
	Status    Status    `json:"status"`
	Failure   *Failure  `json:"failure,omitempty"`
	// Sandbox is the one that it was taken of, if it is a snapshot.
	Sandbox string `json:"sandbox,omitempty"`
	// WantedTags go to the build once it is Ready.
	WantedTags []string `json:"wantedTags"`
	// Recipe has only limits until then.
	Recipe Recipe `json:"recipe"`
	Steps  []Step `json:"steps,omitempty"`

	// Pushed is where its files are in the nodes' registry.
	Pushed string `json:"pushed,omitempty"`

	LogBytes int `json:"logBytes,omitempty"`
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
func (t *Template) Finish(build *Build, recipe Recipe) error {
	if err := t.Tag(build, build.WantedTags); err != nil {
		return err
	}
	build.Status = Ready
	build.Recipe = recipe
	return nil
}

// Tag moves tags to a build.
func (t *Template) Tag(build *Build, tags []string) error {
	tagged := maps.Clone(t.Tags)
	for _, tag := range tags {
		tagged[tag] = build.ID
	}
	if len(tagged) > maxTags {
		return errTooManyTags
	}
	t.Tags = tagged
	return nil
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
// A snapshot is no use to a cache, so it goes with its last tag.
func (t *Template) dropOldBuilds() {
	tagged := slices.Collect(maps.Values(t.Tags))
	spare := map[bool]int{} // those that wait are counted apart, so that many which start together all stay
	var kept []Build
	for _, build := range slices.Backward(t.Builds) {
		isNeeded := build.Status == Building || slices.Contains(tagged, build.ID)
		isWaiting := build.Status == Waiting
		most := spareBuilds
		if isWaiting {
			most = maxWaitingBuilds
		}
		if !isNeeded {
			spare[isWaiting]++
		}
		if isNeeded || build.Sandbox == "" && spare[isWaiting] <= most {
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
