package fleet

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

type idempotentCall struct{ tenant, key string }

// Create starts a sandbox for a tenant. With the idempotency key of one that still exists, it returns that one.
func (f *Fleet) Create(ctx context.Context, who api.Principal, settings Settings) (Record, error) {
	if err := settings.check(); err != nil {
		return Record{}, err
	}
	if settings.IdempotencyKey == "" {
		return f.create(ctx, who, settings)
	}
	return f.once(ctx, who, settings.IdempotencyKey, func() (Record, error) { return f.create(ctx, who, settings) })
}

// once calls create only if no sandbox of the tenant's has the key.
func (f *Fleet) once(
	ctx context.Context, who api.Principal, key string, create func() (Record, error),
) (Record, error) {
	call := idempotentCall{tenant: who.TenantName(), key: key}
	done, err := f.awaitSameCall(ctx, call)
	if err != nil {
		return Record{}, err
	}
	defer done()
	for _, m := range f.allMembers() {
		record := f.recordOf(m)
		if record.Tenant == call.tenant && record.IdempotencyKey == call.key {
			return record, nil
		}
	}
	return create()
}

// awaitSameCall lets the calls that share a key go one at a time.
func (f *Fleet) awaitSameCall(ctx context.Context, call idempotentCall) (done func(), err error) {
	mine := make(chan struct{})
	for {
		f.mu.Lock()
		earlier, isTaken := f.creating[call]
		if !isTaken {
			f.creating[call] = mine
		}
		f.mu.Unlock()
		if !isTaken {
			break
		}
		select {
		case <-earlier:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	done = func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.creating, call)
		close(mine)
	}
	return done, nil
}

// create writes the record last. So a sandbox with none was never given to a client, and Open removes it.
func (f *Fleet) create(ctx context.Context, who api.Principal, settings Settings) (Record, error) {
	record := Record{
		Settings:     settings,
		ID:           f.Node.NewID(),
		Tenant:       who.TenantName(),
		AccessToken:  rand.Text(),
		TrafficToken: rand.Text(),
		Policy:       f.Policy,
	}
	rules, err := settings.Network.rules()
	if err != nil {
		return Record{}, err
	}
	spec := settings.Recipe.Spec(record.ID)
	spec.Env = record.env()
	spec.Preparation = settings.Recipe.Preparation()
	if _, err := f.Service.CreateAsTenant(ctx, settings.Recipe.Grant(who), spec, rules); err != nil {
		return Record{}, err
	}
	if err := f.finishCreate(ctx, who, &record); err != nil {
		return Record{}, errors.Join(err, f.Service.Remove(context.WithoutCancel(ctx), who, record.target()))
	}
	f.add(record)
	return record, nil
}

func (f *Fleet) finishCreate(ctx context.Context, who api.Principal, record *Record) error {
	if err := record.Recipe.Launch(ctx, f.Service, who, record.target()); err != nil {
		return err
	}
	record.StartedAt = templates.Now()
	record.EndAt = record.StartedAt.Add(record.Timeout)
	record.note("started from the template " + record.TemplateID)
	return stored.Write(f.path(record.ID), *record)
}
