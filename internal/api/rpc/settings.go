package rpc

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// settings are what both create and update take. One that is unset keeps what the sandbox has.
type settings struct {
	MemoryBytes, ShmBytes        *int64
	CPUs                         *float64
	Pids                         *int
	Network                      sandbox.Network
	AllowPrivateNet              []string
	AddEnv                       []string
	IdleTimeoutMs, MaxLifetimeMs *milliseconds
}

func (s settings) changes() (changes sandbox.Changes, err error) {
	changes = sandbox.Changes{
		Memory:      units.Bytes(positive("memory", s.MemoryBytes, &err)),
		ShmSize:     units.Bytes(positive("shmSize", s.ShmBytes, &err)),
		CPUs:        positive("cpus", s.CPUs, &err),
		Pids:        positive("pids", s.Pids, &err),
		Network:     s.Network,
		Env:         s.AddEnv,
		IdleTimeout: optionalDuration(s.IdleTimeoutMs),
		MaxLifetime: optionalDuration(s.MaxLifetimeMs),
	}
	if err != nil {
		return changes, err
	}
	changes.AllowPrivateNet, err = parseRanges(s.AllowPrivateNet)
	return changes, err
}

// positive refuses a 0, which a Spec would take for an unset value.
func positive[N int | int64 | float64](what string, value *N, err *error) N {
	if value == nil {
		return 0
	}
	if *value <= 0 {
		*err = errorOf(sandbox.ErrInvalid, "%s must be above 0; or leave it out", what)
	}
	return *value
}

func optionalDuration(ms *milliseconds) *time.Duration {
	if ms == nil {
		return nil
	}
	return new(ms.duration())
}

// parseRanges keeps nil, which is unset, apart from an empty list, which closes every range.
func parseRanges(texts []string) ([]netip.Prefix, error) {
	if texts == nil {
		return nil, nil
	}
	ranges := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		prefix, err := egress.ParsePrefix(text)
		if err != nil {
			return nil, errorOf(sandbox.ErrInvalid, "allowPrivateNet: %v", err)
		}
		ranges[i] = prefix
	}
	return ranges, nil
}

type createParams struct {
	address
	settings
	Image       string
	DiskBytes   *int64
	Env, CapAdd []string
	ReadOnly    *bool
	Replace     bool
	// Defaults are the lifetimes of a new sandbox. One that exists keeps its own.
	Defaults struct{ IdleTimeoutMs, MaxLifetimeMs milliseconds }
}

func (p createParams) spec(name string, isNew bool) (sandbox.Spec, error) {
	asked, err := p.changes()
	var idleTimeout, maxLifetime time.Duration
	if isNew {
		idleTimeout, maxLifetime = p.Defaults.IdleTimeoutMs.duration(), p.Defaults.MaxLifetimeMs.duration()
	}
	spec := sandbox.Spec{
		Name: name, Image: p.Image, Replace: p.Replace,
		Memory: asked.Memory, CPUs: asked.CPUs, Pids: asked.Pids, ShmSize: asked.ShmSize,
		Disk:    units.Bytes(positive("disk", p.DiskBytes, &err)),
		Network: asked.Network, AllowPrivateNet: asked.AllowPrivateNet,
		Env: p.Env, AddEnv: asked.Env, CapAdd: p.CapAdd, ReadOnly: p.ReadOnly,
		IdleTimeout: *cmp.Or(asked.IdleTimeout, &idleTimeout),
		MaxLifetime: *cmp.Or(asked.MaxLifetime, &maxLifetime),
	}
	return spec, err
}

func (c call) create(ctx context.Context, p createParams) (any, error) {
	name, unlock, err := c.locateAndLock(ctx, p.address)
	if err != nil {
		return nil, err
	}
	defer unlock()
	_, err = c.manager.Get(ctx, name)
	spec, err := p.spec(name, p.Replace || errors.Is(err, sandbox.ErrNotFound))
	if err != nil {
		return nil, err
	}
	sb, err := c.manager.Create(ctx, spec)
	if err != nil {
		return nil, err
	}
	if err := c.claim(name, p.Owner); err != nil {
		return nil, err
	}
	info := sb.Info()
	action, _ := sb.Outcome()
	created := map[string]any{
		"name": info.Name, "id": info.ID, "action": action, "limits": info.Limits, "workspace": info.Workspace,
	}
	return created, c.linkWorkspace(info)
}

// linkWorkspace gives the workspace the path that the SDK's workspaceDir predicts. The link goes with its sandbox.
func (c call) linkWorkspace(info sandbox.Info) error {
	dir := c.folderOf(info.Name)
	link := filepath.Join(dir, "workspace")
	want, err := filepath.Rel(dir, info.Workspace)
	if has, _ := os.Readlink(link); err != nil || has == want {
		return err
	}
	if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(want, link)
}

func (c call) update(ctx context.Context, p struct {
	target
	settings
	UnsetEnv []string
}) (any, error) {
	changes, err := p.changes()
	if err != nil {
		return nil, err
	}
	changes.UnsetEnv = p.UnsetEnv
	sb, err := c.find(ctx, p.target)
	if err != nil {
		return nil, err
	}
	if err := sb.Update(ctx, changes); err != nil {
		return nil, err
	}
	return sb.Info().Limits, nil
}
