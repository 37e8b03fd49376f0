package rpc

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/host/version"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

func methods() map[string]method {
	return map[string]method{
		"version": typed(call.version), "check": typed(call.check), "pull": typed(call.pull),
		"create": typed(call.create), "update": typed(call.update), "list": typed(call.list),
		"stop": typed(call.stop), "remove": typed(call.remove),
		"stopIfIdle": typed(call.stopIfIdle), "retire": typed(call.retire),
		"exec": typed(call.exec), "runJs": typed(call.runJS),
		"readFile": typed(call.readFile), "writeFile": typed(call.writeFile),
	}
}

// target is a sandbox and, with an ID, one build of it.
type target struct {
	address
	ID string
}

func (c call) find(ctx context.Context, t target) (*sandbox.Sandbox, error) {
	name, err := c.locate(ctx, t.address)
	if err != nil {
		return nil, err
	}
	sb, err := c.manager.Get(ctx, name)
	if err == nil && t.ID != "" && t.ID != sb.ID() {
		const problem = "sandbox %q was rebuilt; use the handle that the last create returned"
		return nil, errorOf(sandbox.ErrRebuilt, problem, name)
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

type listed struct {
	sandbox.Info
	Owner string `json:"owner,omitempty"`
}

// list gives the names of variables and not their values, but for one that is a claim.
func (c call) list(ctx context.Context, _ struct{}) (any, error) {
	infos, err := c.manager.List(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]listed, len(infos))
	for i, info := range infos {
		owner, err := c.ownerOf(info)
		if err != nil {
			return nil, err
		}
		for j, variable := range info.Env {
			if name, _, _ := strings.Cut(variable, "="); name != prefixVariable {
				info.Env[j] = name
			}
		}
		all[i] = listed{info, owner}
	}
	return all, nil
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

func (c call) stopIfIdle(ctx context.Context, p struct {
	target
	IdleMs milliseconds
}) (any, error) {
	sb, err := c.find(ctx, p.target)
	if err != nil {
		return nil, err
	}
	return unlessUnknown(sb.StopIfIdle(ctx, p.IdleMs.duration()))
}

func (c call) retire(ctx context.Context, t target) (any, error) {
	sb, err := c.find(ctx, t)
	if err != nil {
		return nil, err
	}
	return unlessUnknown(sb.RetireIfIdle(ctx))
}

// unlessUnknown has housekeeping pass over a sandbox whose agent, of an earlier release, cannot say if it is idle.
func unlessUnknown(ended bool, err error) (any, error) {
	if errors.Is(err, sandbox.ErrVersion) {
		return false, nil
	}
	return ended, err
}

func (c call) remove(ctx context.Context, t target) (any, error) {
	name, unlock, err := c.locateAndLock(ctx, t.address)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if t.ID == "" {
		return nil, c.manager.Remove(ctx, name)
	}
	sb, err := c.find(ctx, t)
	if err != nil {
		return nil, err
	}
	return nil, sb.Remove(ctx)
}

func (c call) readFile(ctx context.Context, p struct {
	target
	Path string
}) (any, error) {
	sb, err := c.find(ctx, p.target)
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
	target
	Path string
	Data []byte
}) (any, error) {
	sb, err := c.find(ctx, p.target)
	if err != nil {
		return nil, err
	}
	if err := sb.WriteFile(ctx, p.Path, p.Data); err != nil {
		return nil, fileError{err, p.Path}
	}
	return nil, nil
}
