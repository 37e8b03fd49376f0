package rpc

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/version"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

func methods() map[string]method {
	return map[string]method{
		"version": typed(call.version), "check": typed(call.check), "pull": typed(call.pull),
		"create": typed(call.create), "list": typed(call.list),
		"stop": typed(call.stop), "retire": typed(call.retire), "remove": typed(call.remove),
		"exec": typed(call.exec), "runJs": typed(call.runJS),
		"readFile": typed(call.readFile), "writeFile": typed(call.writeFile),
	}
}

// target names a sandbox and, with an ID, one build of it.
type target struct{ Name, ID string }

func (c call) find(ctx context.Context, t target) (*sandbox.Sandbox, error) {
	sb, err := c.manager.Get(ctx, t.Name)
	if err == nil && t.ID != "" && t.ID != sb.ID() {
		return nil, errorOf(sandbox.ErrRebuilt, "sandbox %q was rebuilt; use the handle that the last create returned", t.Name)
	}
	return sb, err
}

type milliseconds float64

// duration saturates, so that a huge number does not wrap round to a short time.
func (ms milliseconds) duration() time.Duration {
	const most = math.MaxInt64 / 4
	return time.Duration(max(-most, min(math.Ceil(float64(ms)*1e6), most)))
}

func (call) version(context.Context, struct{}) (any, error) { return version.String(), nil }

func (c call) check(ctx context.Context, _ struct{}) (any, error) {
	sb, err := c.manager.Temporary(ctx, sandbox.Spec{Network: sandbox.NetworkNone})
	if err != nil {
		return nil, err
	}
	return nil, sb.Remove(context.WithoutCancel(ctx))
}

func (c call) pull(ctx context.Context, p struct{ Image string }) (any, error) {
	return c.manager.Pull(ctx, p.Image)
}

// prefixVariable marks a sandbox with the prefix of the SDK instance that made it.
const prefixVariable = "NATIVESANDBOX_PREFIX"

// list gives the names of variables and not their values, but for the SDK's own mark.
func (c call) list(ctx context.Context, _ struct{}) (any, error) {
	infos, err := c.manager.List(ctx)
	for _, info := range infos {
		for i, variable := range info.Env {
			if name, _, _ := strings.Cut(variable, "="); name != prefixVariable {
				info.Env[i] = name
			}
		}
	}
	return infos, err
}

type createParams struct {
	Name, Image                      string
	MemoryBytes, ShmBytes, DiskBytes *int64
	CPUs                             *float64
	Pids                             *int
	Network                          sandbox.Network
	Env, CapAdd                      []string
	ReadOnly                         *bool
	IdleTimeoutMs, MaxLifetimeMs     milliseconds
	Replace                          bool
}

// positive refuses a 0, which a Spec would take for the default.
func positive[N int | int64 | float64](what string, value *N, err *error) N {
	if value == nil {
		return 0
	}
	if *value <= 0 {
		*err = errorOf(sandbox.ErrInvalid, "%s must be above 0; leave it out to get the default", what)
	}
	return *value
}

func (c call) create(ctx context.Context, p createParams) (_ any, err error) {
	spec := sandbox.Spec{
		Name: p.Name, Image: p.Image, Network: p.Network, Env: p.Env, CapAdd: p.CapAdd, ReadOnly: p.ReadOnly, Replace: p.Replace,
		Memory: units.Bytes(positive("memory", p.MemoryBytes, &err)), CPUs: positive("cpus", p.CPUs, &err), Pids: positive("pids", p.Pids, &err),
		ShmSize: units.Bytes(positive("shmSize", p.ShmBytes, &err)), Disk: units.Bytes(positive("disk", p.DiskBytes, &err)),
		IdleTimeout: p.IdleTimeoutMs.duration(), MaxLifetime: p.MaxLifetimeMs.duration(),
	}
	if err != nil {
		return nil, err
	}
	sb, err := c.manager.Create(ctx, spec)
	if err != nil {
		return nil, err
	}
	info := sb.Info()
	action, _ := sb.Outcome()
	return map[string]any{"name": info.Name, "id": info.ID, "action": action, "limits": info.Limits, "workspace": info.Workspace}, c.linkWorkspace(info)
}

// linkWorkspace gives the workspace the path that the SDK's workspaceDir predicts. The link goes with its sandbox.
func (c call) linkWorkspace(info sandbox.Info) error {
	dir := filepath.Join(c.manager.Root(), "sandboxes", info.Name)
	link := filepath.Join(dir, "workspace")
	want, err := filepath.Rel(dir, info.Workspace)
	if has, _ := os.Readlink(link); err != nil || has == want {
		return err
	} else if has != "" {
		_ = os.Remove(link)
	}
	if err := os.Symlink(want, link); !errors.Is(err, fs.ErrExist) { // another create may have won
		return err
	}
	return nil
}

func (c call) stop(ctx context.Context, p struct {
	target
	GraceMs milliseconds
}) (any, error) {
	sb, err := c.find(ctx, p.target)
	if err != nil {
		return nil, err
	}
	return nil, sb.StopWithin(ctx, p.GraceMs.duration())
}

func (c call) retire(ctx context.Context, t target) (any, error) {
	sb, err := c.find(ctx, t)
	if err != nil {
		return nil, err
	}
	return sb.Retire(ctx)
}

func (c call) remove(ctx context.Context, t target) (any, error) {
	if t.ID == "" {
		return nil, c.manager.Remove(ctx, t.Name)
	}
	sb, err := c.find(ctx, t)
	if err != nil {
		return nil, err
	}
	return nil, sb.Remove(ctx)
}

func (c call) readFile(ctx context.Context, p struct{ Name, Path string }) (any, error) {
	sb, err := c.manager.Get(ctx, p.Name)
	if err != nil {
		return nil, err
	}
	file, err := sb.OpenFile(ctx, p.Path)
	if err != nil {
		return nil, fileError{err, p.Path}
	}
	defer file.Close()
	info, err := file.(fs.File).Stat()
	if err != nil {
		return nil, fileError{err, p.Path}
	}
	if info.Size() > maxFileBytes {
		const problem = "%s is over the limit of %v; copy it with `nativesandbox cp`"
		return nil, errorOf(sandbox.ErrInvalid, problem, p.Path, units.Bytes(maxFileBytes))
	}
	if _, err := io.Copy(c.stream("stdout", nil), io.LimitReader(file, info.Size())); err != nil {
		return nil, fileError{err, p.Path}
	}
	return nil, nil
}

func (c call) writeFile(ctx context.Context, p struct {
	Name, Path string
	Data       []byte
}) (any, error) {
	sb, err := c.manager.Get(ctx, p.Name)
	if err != nil {
		return nil, err
	}
	if err := sb.WriteFile(ctx, p.Path, p.Data); err != nil {
		return nil, fileError{err, p.Path}
	}
	return nil, nil
}
