package api

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// TenantLabel marks a sandbox or a snapshot with the name of the tenant that owns it.
const TenantLabel = "nativesandbox/tenant"

var (
	// ErrCeiling means that a tenant has used up what the operator allows it.
	ErrCeiling = errors.New("a ceiling is reached")
	// ErrBusy means that the host has no room, whoever asks.
	ErrBusy = errors.New("the host is full")
)

// Quota bounds the sum of what a tenant holds, or of what all tenants do. A zero field is no bound.
type Quota struct {
	Sandboxes int        `json:"sandboxes,omitzero"` // running or not
	Memory    units.Size `json:"memory,omitzero"`    // the sum of their limits
	Disk      units.Size `json:"disk,omitzero"`      // their caps, with snapshots and uploads
	Rate      float64    `json:"rate,omitzero"`      // calls of Admit in a second
}

// Sums returns the ceilings in the form of what is held.
func (q Quota) Sums() Holdings {
	return Holdings{Sandboxes: q.Sandboxes, MemoryBytes: q.Memory.Bytes(), DiskBytes: q.Disk.Bytes()}
}

// TenantCeilings are the operator's limits on a tenant.
type TenantCeilings struct {
	Own Quota
	// Host is shared by all tenants. Its Disk and Rate are not used.
	Host Quota
	// Network is the most that a sandbox of the tenant may reach.
	Network NetworkCeiling
}

type tenancy struct {
	name      string
	ceilings  TenantCeilings
	elsewhere Holdings // on other hosts
	granted   []string // images and snapshots that it may start from, though they are not its own
}

// Tenant may make sandboxes and snapshots within its ceilings, and sees only its own. It can name no host path.
func Tenant(name string, ceilings TenantCeilings) Principal {
	return Principal{tenant: &tenancy{name: name, ceilings: ceilings}}
}

// TenantName is empty for a principal that is no tenant.
func (p Principal) TenantName() string {
	if p.tenant == nil {
		return ""
	}
	return p.tenant.name
}

// Granted returns a tenant that may also start from an image or a snapshot.
// It is for those that the operator has offered, and those that PullAsTenant returned.
func (p Principal) Granted(source string) Principal {
	if p.tenant == nil {
		return p
	}
	widened := *p.tenant
	widened.granted = append(slices.Clone(widened.granted), source)
	return Principal{tenant: &widened}
}

// HoldingElsewhere returns a tenant whose ceilings also count what it holds on other hosts.
func (p Principal) HoldingElsewhere(held Holdings) Principal {
	if p.tenant == nil {
		return p
	}
	narrowed := *p.tenant
	narrowed.elsewhere = held
	return Principal{tenant: &narrowed}
}

// mayOwn is mayManage for the calls that a tenant may make on what is its own.
func (p Principal) mayOwn() error {
	if p.tenant != nil {
		return nil
	}
	return p.mayManage()
}

// sees says whether something with these labels exists, as far as the principal can tell.
func (p Principal) sees(labels map[string]string) bool {
	return p.tenant == nil || labels[TenantLabel] == p.tenant.name
}

// own is on for the calls that a guest may not make.
func (s *Service) own(ctx context.Context, who Principal, target Target, do func(*sandbox.Sandbox) error) error {
	if err := who.mayOwn(); err != nil {
		return err
	}
	return s.on(ctx, who, target, do)
}

// get finds a sandbox. To a tenant, another's looks as if it were not there.
func (s *Service) get(ctx context.Context, who Principal, name string) (*sandbox.Sandbox, error) {
	sb, err := s.manager.Get(ctx, name)
	if who.tenant == nil {
		return sb, err
	}
	if errors.Is(err, sandbox.ErrNotFound) || err == nil && !who.sees(sb.Info().Labels) {
		return nil, Errorf(sandbox.ErrNotFound, "sandbox %.80q was not found", name)
	}
	return sb, err
}

// marked returns labels that name the tenant as the owner, whatever it asked for.
func (t *tenancy) marked(labels map[string]string) map[string]string {
	marked := map[string]string{}
	maps.Copy(marked, labels)
	marked[TenantLabel] = t.name
	return marked
}
