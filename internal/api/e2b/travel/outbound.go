package travel

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

const (
	// pushPatience is how long a create waits for a push, before it starts on the home.
	pushPatience  = 2 * time.Second
	retryInterval = 15 * time.Second
	leavingAtOnce = 16
)

func (a *Agency) pushAll(ctx context.Context) {
	for _, template := range a.Catalog.All() {
		for _, build := range template.TaggedBuilds() {
			a.push(ctx, template, build)
		}
	}
}

// push records a success in the catalog, and a failure in the log.
func (a *Agency) push(ctx context.Context, template templates.Template, build templates.Build) {
	if a.Registry == "" || build.Pushed != "" || a.hasJustFailed(build.ID) {
		return
	}
	_ = a.transfer(ctx, "push "+build.ID, func(ctx context.Context) error {
		name := build.Recipe.Snapshot
		pushed, err := a.Service.PushSnapshot(ctx, api.Operator(), name, a.Registry+":"+name)
		if err != nil {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.failedAt[build.ID] = time.Now()
			return err
		}
		note := func(_ *templates.Template, build *templates.Build) error {
			build.Pushed = pushed.Ref
			return nil
		}
		return a.Catalog.ChangeBuild(template.Tenant, template.ID, build.ID, note)
	})
}

func (a *Agency) hasJustFailed(build string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.failedAt, func(_ string, at time.Time) bool { return time.Since(at) > retryInterval })
	_, hasFailed := a.failedAt[build]
	return hasFailed
}

// Lend describes a build of this node's. If it must leave, Lend waits for its push however long that takes.
func (a *Agency) Lend(ctx context.Context, wanted nodeproto.Wanted, mustLeave bool) (nodeproto.Loan, error) {
	template, build, err := a.find(wanted)
	if err != nil {
		return nodeproto.Loan{}, err
	}
	if !mustLeave {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, pushPatience)
		defer cancel()
	}
	a.push(ctx, template, *build)
	template, build, err = a.find(wanted)
	if err != nil {
		return nodeproto.Loan{}, err
	}
	return a.loanOf(template, *build), nil
}

func (a *Agency) loanOf(template templates.Template, build templates.Build) nodeproto.Loan {
	loan := nodeproto.Loan{Tenant: template.Tenant, BuildID: build.ID, CreatedAt: build.CreatedAt}
	if a.Registry != "" && build.Pushed != "" {
		loan.Pushed = build.Pushed
		loan.Template = templates.Resolved{ID: template.ID, Name: template.Name, Recipe: build.Recipe}
	}
	return loan
}

// EntryOf describes a template to the routers.
func (a *Agency) EntryOf(template templates.Template) nodeproto.Entry {
	entry := nodeproto.Entry{Tenant: template.Tenant, ID: template.ID, Name: template.Name, Tags: template.Tags}
	entry.Loans = map[string]nodeproto.Loan{}
	for tag := range template.Tags {
		if loan := a.loanOf(template, *template.Tagged(tag)); loan.Pushed != "" {
			entry.Loans[tag] = loan
		}
	}
	return entry
}

func (a *Agency) find(wanted nodeproto.Wanted) (templates.Template, *templates.Build, error) {
	name, tag, _ := templates.SplitName(wanted.Template) // no template has a name that is not well formed
	template, _ := a.Catalog.Get(wanted.Tenant, name)    // and one that is missing has no builds
	build := template.Tagged(cmp.Or(tag, templates.DefaultTag))
	if build == nil {
		return template, nil, api.Errorf(templates.ErrNoTemplate, "template %.80q was not found", wanted.Template)
	}
	return template, build, nil
}

// Leaving returns some of the templates that another node can adopt, picked anew each time.
func (a *Agency) Leaving() []templates.Template {
	leaving := []templates.Template{}
	for _, template := range a.Catalog.All() {
		if len(leaving) < leavingAtOnce && template.CanLeave() {
			leaving = append(leaving, template)
		}
	}
	return leaving
}

// Release gives up a template that another node has adopted.
func (a *Agency) Release(_ context.Context, template templates.Template) error {
	err := a.Catalog.Release(template)
	if err == nil {
		a.Log.Info("audit", "action", "template.release", "tenant", template.Tenant, "target", template.ID)
	}
	return err
}
