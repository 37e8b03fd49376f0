// Package builder makes templates. It runs a build's steps in a sandbox of the tenant's own, under its ceilings,
// and keeps each step's files as a snapshot, which the tenant's next build can start from.
package builder

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	// maxTenantBuilds is how many builds of one tenant run at once.
	maxTenantBuilds = 4
	maxBuildTime    = time.Hour
	tidyInterval    = 10 * time.Minute
)

// Options say where a builder works.
type Options struct {
	Service *api.Service
	Catalog *templates.Catalog
	Uploads *Uploads
	Node    ids.Node
	// Principal returns a tenant with the ceilings that it has at that moment.
	Principal func(tenant string) api.Principal
	Log       *slog.Logger
}

// Builder runs builds in the background. It is safe for concurrent use.
type Builder struct {
	Options

	mu      sync.Mutex
	running map[string]*job // by the build's id
	// pulling keeps a tenant to one pull at a time, so that each sees what the one before took of its disk.
	pulling map[string]*sync.Mutex

	// freshImages is read-locked by a build from before its pull until a snapshot keeps the image in the store.
	freshImages sync.RWMutex
}

// New returns a builder with no builds.
func New(options Options) *Builder {
	return &Builder{Options: options, running: map[string]*job{}, pulling: map[string]*sync.Mutex{}}
}

// Start begins a build that is waiting for its plan.
func (b *Builder) Start(who api.Principal, templateID, buildID string, plan Plan) error {
	if err := cmp.Or(plan.check(), b.Catalog.CheckRoom(who.TenantName())); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxBuildTime)
	j := &job{
		Builder: b, ctx: ctx, cancel: cancel, plan: plan, log: &buildLog{},
		tenant: who.TenantName(), templateID: templateID, buildID: buildID,
	}
	err := j.changeBuild(func(t *templates.Template, build *templates.Build) error {
		if build.Status != templates.Waiting {
			return invalid("build %q has already been started", buildID)
		}
		j.templateID = t.ID
		j.limits = build.Recipe
		build.Status = templates.Building
		return b.admit(j)
	})
	if err != nil {
		b.dismiss(j)
		return err
	}
	go j.runToEnd()
	return nil
}

func (b *Builder) admit(j *job) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := 0
	for _, other := range b.running {
		if other.tenant == j.tenant {
			count++
		}
	}
	if count >= maxTenantBuilds {
		return api.Errorf(api.ErrCeiling, "this key has %d builds running, which is the most", maxTenantBuilds)
	}
	b.running[j.buildID] = j
	b.pulling[j.tenant] = cmp.Or(b.pulling[j.tenant], &sync.Mutex{})
	j.pullTurn = b.pulling[j.tenant]
	return nil
}

func (b *Builder) dismiss(j *job) {
	j.cancel()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running[j.buildID] == j {
		delete(b.running, j.buildID)
	}
}

// Cancel ends the builds of a template that has been deleted.
func (b *Builder) Cancel(templateID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, j := range b.running {
		if j.templateID == templateID {
			j.cancel()
		}
	}
}

// Lines returns a build's log, from an offset.
func (b *Builder) Lines(buildID string, offset int64) ([]Line, error) {
	b.mu.Lock()
	j := b.running[buildID]
	b.mu.Unlock()
	if j != nil {
		return j.log.from(offset), nil
	}
	log, err := readLog(b.Catalog.LogPath(buildID))
	return log.from(offset), err
}

// Tidy removes old uploads and the images that tenants no longer use, from time to time, until ctx ends.
func (b *Builder) Tidy(ctx context.Context) {
	for {
		b.Uploads.removeOld()
		b.PruneImages()
		select {
		case <-ctx.Done():
			return
		case <-time.After(tidyInterval):
		}
	}
}

// PruneImages does nothing while a build may be about to use the image that it pulled.
func (b *Builder) PruneImages() {
	if !b.freshImages.TryLock() {
		return
	}
	defer b.freshImages.Unlock()
	if err := b.Service.PruneTenantImages(context.Background(), api.Operator()); err != nil {
		b.Log.Error("cannot remove the images that tenants no longer use", "error", err)
	}
}

// RemoveLeftovers deletes the snapshots that a killed server made and did not record,
// and those that it borrowed from other nodes. It is for a server's start.
func (b *Builder) RemoveLeftovers(ctx context.Context) error {
	snapshots, err := b.Service.Snapshots(ctx, api.Operator())
	errs := []error{err}
	needed := map[string]map[string]bool{} // by tenant
	for _, snapshot := range snapshots {
		tenant := snapshot.Labels[api.TenantLabel]
		if tenant == "" || ids.NodeOf(snapshot.Name) == "" {
			continue
		}
		if needed[tenant] == nil {
			needed[tenant] = b.Catalog.NeededSnapshots(tenant)
		}
		if !needed[tenant][snapshot.Name] {
			errs = append(errs, b.Service.RemoveSnapshot(ctx, api.Operator(), snapshot.Name))
		}
	}
	return errors.Join(errs...)
}

func invalid(format string, args ...any) error {
	return api.Errorf(sandbox.ErrInvalid, format, args...)
}
