package rpc

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
)

const maxFrameBytes = 256 << 10

// stream sends what is written to it as frames, and drops what there is no room for.
type stream struct {
	call call
	kind string
	room int64
}

func (c call) stream(kind string, room *int64) io.Writer {
	if room == nil {
		return &stream{c, kind, math.MaxInt64}
	}
	return &stream{c, kind, max(*room, 0)}
}

func (s *stream) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data[:min(int64(len(data)), s.room)], maxFrameBytes) {
		s.room -= int64(len(chunk))
		if err := s.call.send(reply{ID: s.call.id, Frame: &frame{s.kind, chunk}}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

type runParams struct {
	target
	Args, Env   []string
	TimeoutMs   *milliseconds
	OutputBytes *int64 // of each stream; all of it if unset
}

func (c call) exec(ctx context.Context, p struct {
	runParams
	Cwd string
}) (any, error) {
	command := sandbox.Command{Args: p.Args, Env: p.Env, Dir: p.Cwd, Stdout: c.stream("stdout", p.OutputBytes), Stderr: c.stream("stderr", p.OutputBytes)}
	if p.TimeoutMs != nil {
		command.Timeout = p.TimeoutMs.duration()
	}
	return ending(ctx, func() (result sandbox.ScriptResult, err error) {
		sb, err := c.find(ctx, p.target)
		if err == nil {
			result.Result, err = sb.Exec(ctx, command)
		}
		return result, err
	})
}

func (c call) runJS(ctx context.Context, p struct {
	runParams
	Code, File, SourceRoot string
	HeapBytes              *int64
	CPUTimeMs              *milliseconds
	AllowPrivateNet        []string
}) (_ any, err error) {
	script := sandbox.Script{
		Code: p.Code, File: p.File, SourceRoot: p.SourceRoot, Args: p.Args, Env: p.Env,
		Stdout: c.stream("stdout", p.OutputBytes), Stderr: c.stream("stderr", p.OutputBytes),
		Timeout: scriptTime("timeoutMs", p.TimeoutMs, &err), CPUTime: scriptTime("cpuTimeMs", p.CPUTimeMs, &err),
	}
	if script.NoHeapLimit = p.HeapBytes != nil && *p.HeapBytes == 0; !script.NoHeapLimit {
		script.Heap = units.Bytes(positive("heap", p.HeapBytes, &err))
	}
	if err != nil {
		return nil, err
	}
	if script.AllowPrivateNet, err = parseRanges(p.AllowPrivateNet); err != nil {
		return nil, err
	}
	return ending(ctx, func() (sandbox.ScriptResult, error) {
		if p.Name == "" {
			return c.manager.RunJS(ctx, script)
		}
		sb, err := c.find(ctx, p.target)
		if err != nil {
			return sandbox.ScriptResult{}, err
		}
		return sb.RunJS(ctx, script)
	})
}

// scriptTime takes an unset time for the default, and 0 for no limit.
func scriptTime(what string, ms *milliseconds, err *error) time.Duration {
	if ms == nil {
		return 0
	}
	if *ms < 0 {
		*err = errorOf(sandbox.ErrInvalid, "%s is negative; use 0 for no limit", what)
	}
	return cmp.Or(ms.duration(), sandbox.NoLimit)
}

// ending reports how a run ended. One that is cancelled before it starts ends as any other cancelled one does.
func ending(ctx context.Context, run func() (sandbox.ScriptResult, error)) (any, error) {
	var result sandbox.ScriptResult
	err := ctx.Err()
	if err == nil {
		result, err = run()
	}
	if err != nil && ctx.Err() == nil {
		return nil, err
	} else if err != nil {
		result.Reason = sandbox.ReasonCancelled
	}
	return struct {
		ExitCode        int            `json:"exitCode"`
		Reason          sandbox.Reason `json:"reason"`
		Signal          string         `json:"signal,omitempty"`
		Message         string         `json:"message,omitempty"`
		PidsLimitHit    bool           `json:"pidsLimitHit"`
		OOMKilled       bool           `json:"oomKilled"`
		DurationMs      int64          `json:"durationMs"`
		CPUTimeMs       int64          `json:"cpuTimeMs"`
		PeakMemoryBytes int64          `json:"peakMemoryBytes"`
	}{
		result.ExitCode, result.Reason, unix.SignalName(result.Signal), result.Message, result.PidsLimitHit, result.OOMKilled,
		result.Duration.Milliseconds(), result.CPUTime.Milliseconds(), result.PeakMemory.Bytes(),
	}, nil
}
