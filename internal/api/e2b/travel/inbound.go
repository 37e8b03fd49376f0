package travel

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	// pullPatience is how long a create waits for a pull, before it goes elsewhere.
	pullPatience = 15 * time.Second
	// copyLife is how long a borrowed snapshot is kept after its last use. Its sandboxes keep their files.
	copyLife = 15 * time.Minute
)

var errNotHere = api.Errorf(api.ErrBusy, "the template has not reached this node from the registry; try again")

type snapshot struct{ tenant, name string }

type loanKey struct{ tenant, build string }

// Borrow fetches the files of another node's build, and remembers it for Borrowed.
func (a *Agency) Borrow(ctx context.Context, loan nodeproto.Loan) error {
	ctx, cancel := context.WithTimeout(ctx, pullPatience)
	defer cancel()
	if err := a.fetch(ctx, snapshot{loan.Tenant, loan.Template.Recipe.Snapshot}, loan.Pushed); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.loans[loanKey{loan.Tenant, loan.BuildID}] = loan.Template
	return nil
}

// Borrowed returns a build that Borrow has fetched for the tenant.
func (a *Agency) Borrowed(tenant, build string) (templates.Resolved, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	template, isHere := a.loans[loanKey{tenant, build}]
	if !isHere {
		return template, errNotHere
	}
	return template, nil
}

// Adopt makes this node the home of a template.
func (a *Agency) Adopt(ctx context.Context, template templates.Template) error {
	for _, build := range template.TaggedBuilds() {
		if err := a.fetch(ctx, snapshot{template.Tenant, build.Recipe.Snapshot}, build.Pushed); err != nil {
			return err
		}
	}
	err := a.Catalog.Adopt(template)
	if err == nil {
		a.Log.Info("audit", "action", "template.adopt", "tenant", template.Tenant, "target", template.ID)
	}
	return err
}

// fetch gives the snapshot the name that it has on its home, so a recipe means the same on every node.
func (a *Agency) fetch(ctx context.Context, wanted snapshot, ref string) error {
	err := a.transfer(ctx, "pull "+wanted.name, func(ctx context.Context) error {
		a.markUsed(wanted) // first, so that it is not removed after it has been found
		_, err := a.Service.GetSnapshot(ctx, api.Operator(), wanted.name)
		if !errors.Is(err, sandbox.ErrNoSnapshot) {
			return err
		}
		defer a.markUsed(wanted)
		options := sandbox.SnapshotOptions{Labels: map[string]string{api.TenantLabel: wanted.tenant}}
		_, err = a.Service.PullSnapshot(ctx, api.Operator(), ref, wanted.name, options)
		return err
	})
	if err != nil {
		return errNotHere // the log has the cause, which is not the tenant's to see
	}
	return nil
}

func (a *Agency) markUsed(used snapshot) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.copies[used] = time.Now()
}

// removeOldCopies leaves those that a template of this node's has come to need. A server's start removes the rest.
func (a *Agency) removeOldCopies(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for old, usedAt := range a.copies {
		if time.Since(usedAt) < copyLife {
			continue
		}
		delete(a.copies, old)
		maps.DeleteFunc(a.loans, func(_ loanKey, template templates.Resolved) bool {
			return template.Recipe.Snapshot == old.name
		})
		_, err := a.Service.GetSnapshot(ctx, api.Operator(), old.name)
		if err == nil && !a.Catalog.NeededSnapshots(old.tenant)[old.name] {
			a.Discard(old.tenant, old.name)
		}
	}
}
