package api

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/disk"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

const (
	// TenantMemory is the limit of a sandbox that asks for none.
	TenantMemory = 512 << 20
	// Under a ceiling on disk, a sandbox that asks for no cap gets a share of it, up to tenantDisk.
	tenantDisk       = 1 << 30
	tenantDiskShares = 4
	// maxTenantPids keeps one sandbox from using up the host's process ids.
	maxTenantPids = 4096
	// tenantScriptTime is the longest that a tenant's script may run.
	tenantScriptTime = time.Minute
)

// CreateAsTenant makes a new sandbox, which reaches what both the rules and the operator allow.
// Of the spec, a tenant may set the name, the limits, the variables, the labels, and the image or the snapshot.
// A preparation is code of the server, so no request can bring one.
func (s *Service) CreateAsTenant(
	ctx context.Context, who Principal, asked sandbox.Spec, rules NetworkRules,
) (sandbox.Info, error) {
	if who.tenant == nil {
		return sandbox.Info{}, errNoTenant
	}
	spec, err := s.limitSpec(ctx, who, asked, rules)
	if err != nil {
		return sandbox.Info{}, err
	}
	if err := s.checkHostRoom(spec.Memory, spec.Disk); err != nil {
		return sandbox.Info{}, err
	}
	wanted := holding{tenant: who.tenant.name, sandboxes: 1, memory: spec.Memory.Bytes(), disk: spec.Disk.Bytes()}
	settle, err := s.reserve(ctx, who, sandboxKey(spec.Name), wanted)
	if err != nil {
		return sandbox.Info{}, err
	}
	sb, err := s.createNew(ctx, spec)
	settle(err == nil)
	if err != nil {
		return sandbox.Info{}, err
	}
	return redact(sb.Info(), NoValues), nil
}

var errNoTenant = Errorf(sandbox.ErrInvalid, "that call is for tenants, and only the operator makes one")

// createNew never reuses or rebuilds, since the name may be another's.
func (s *Service) createNew(ctx context.Context, spec sandbox.Spec) (*sandbox.Sandbox, error) {
	if _, err := s.manager.Get(ctx, spec.Name); !errors.Is(err, sandbox.ErrNotFound) {
		return nil, Errorf(sandbox.ErrInvalid, "the name %.80q cannot be used; choose another", spec.Name)
	}
	return s.manager.Create(ctx, spec)
}

// limitSpec copies the fields that a tenant may set, so that one which Spec gains is never among them.
func (s *Service) limitSpec(
	ctx context.Context, who Principal, asked sandbox.Spec, rules NetworkRules,
) (sandbox.Spec, error) {
	spec := sandbox.Spec{
		Name: asked.Name, Memory: asked.Memory, CPUs: asked.CPUs, Pids: asked.Pids, Disk: asked.Disk,
		Env: asked.Env, Labels: asked.Labels, Image: asked.Image, From: asked.From, Preparation: asked.Preparation,
	}
	if !reflect.DeepEqual(spec, asked) {
		return spec, Errorf(sandbox.ErrInvalid, "only the operator may set mounts, ports, capabilities or lifetimes")
	}
	if err := cmp.Or(CheckTenantPids(spec.Pids), s.checkSource(ctx, who, spec)); err != nil {
		return spec, err
	}
	spec.Labels = who.tenant.marked(spec.Labels)
	spec.Memory = cmp.Or(spec.Memory, units.Bytes(TenantMemory))
	if ceiling := who.tenant.ceilings.Own.Disk; !ceiling.IsZero() {
		share := min(tenantDisk, max(disk.MinBytes, ceiling.Bytes()/tenantDiskShares))
		spec.Disk = cmp.Or(spec.Disk, units.Bytes(share))
	}
	network, err := who.tenant.ceilings.Network.narrow(rules)
	spec.Network = network.Network
	spec.AllowHosts = network.AllowHosts
	spec.AllowPrivateNet = network.AllowPrivateNet
	spec.DenyNet = network.DenyNet
	return spec, err
}

// CheckTenantPids refuses a limit on processes that no tenant may have.
func CheckTenantPids(pids int) error {
	if pids > maxTenantPids {
		return Errorf(sandbox.ErrInvalid, "%d pids are over the limit of %d", pids, maxTenantPids)
	}
	return nil
}

// checkSource keeps a tenant from the host's paths, and from stored images that it could not have pulled.
func (s *Service) checkSource(ctx context.Context, who Principal, spec sandbox.Spec) error {
	if spec.Image != "" && spec.Image != rootfs.Host && !slices.Contains(who.tenant.granted, spec.Image) {
		return Errorf(sandbox.ErrInvalid, "only the operator may name the image %.80q; build a template", spec.Image)
	}
	if spec.From != "" && !slices.Contains(who.tenant.granted, spec.From) {
		return s.checkOwnSnapshot(ctx, who, spec.From)
	}
	return nil
}

// Resize changes the memory, the CPUs and the pids of a tenant's sandbox. A zero keeps what it has.
func (s *Service) Resize(
	ctx context.Context, who Principal, target Target, memory units.Size, cpus float64, pids int,
) (limits sandbox.Limits, err error) {
	if who.tenant == nil {
		return limits, errNoTenant
	}
	if err := CheckTenantPids(pids); err != nil {
		return limits, err
	}
	err = s.on(ctx, who, target, func(sb *sandbox.Sandbox) error {
		wanted := holdingOf(sb.Info())
		if more := memory.Bytes() - wanted.memory; more > 0 {
			if err := s.checkHostRoom(units.Bytes(more), units.Size{}); err != nil {
				return err
			}
		}
		wanted.memory = cmp.Or(memory.Bytes(), wanted.memory)
		settle, err := s.reserve(ctx, who, sandboxKey(target.Name), wanted)
		if err != nil {
			return err
		}
		err = sb.Update(ctx, sandbox.Changes{Memory: memory, CPUs: cpus, Pids: pids})
		settle(err == nil)
		limits = sb.Info().Limits
		return err
	})
	return limits, err
}

// Revive starts a sandbox that is stopped, or dead after a reboot, with the settings and the files that it has.
func (s *Service) Revive(ctx context.Context, who Principal, target Target) error {
	return s.own(ctx, who, target, func(sb *sandbox.Sandbox) error {
		if err := s.checkHostRoom(units.Bytes(sb.Info().Limits.MemoryBytes), units.Size{}); err != nil {
			return err
		}
		_, err := s.manager.Create(ctx, sandbox.Spec{Name: target.Name})
		return err
	})
}

func (s *Service) removeAsTenant(ctx context.Context, who Principal, target Target) error {
	return s.on(ctx, who, target, func(sb *sandbox.Sandbox) error {
		if err := sb.Remove(ctx); err != nil {
			return err
		}
		s.ledger.forget(sandboxKey(target.Name))
		return nil
	})
}
