package rpc

import (
	"cmp"
	"context"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

func (c call) exec(ctx context.Context, p execParams) (api.Ending, error) {
	command := sandbox.Command{
		Args:    p.Args,
		Env:     p.Env,
		Dir:     p.Cwd,
		User:    p.User,
		Stdout:  c.stream(stdoutFrame, p.OutputBytes),
		Stderr:  c.stream(stderrFrame, p.OutputBytes),
		Timeout: orZero(p.TimeoutMs).Duration(),
	}
	if p.Stdin {
		command.Stdin = c.input
	}
	var err error
	command.Terminal, err = p.Terminal.checked()
	if err != nil {
		return api.Ending{}, err
	}
	return runUnlessCancelled(ctx, func() (api.Ending, error) {
		found, err := c.find(ctx, p.target)
		if err != nil {
			return api.Ending{}, err
		}
		return c.service.Exec(ctx, c.who, found, command)
	})
}

func (c call) runJS(ctx context.Context, p scriptParams) (api.Ending, error) {
	script, err := p.script()
	if err != nil {
		return api.Ending{}, err
	}
	script.Stdout = c.stream(stdoutFrame, p.OutputBytes)
	script.Stderr = c.stream(stderrFrame, p.OutputBytes)
	return runUnlessCancelled(ctx, func() (api.Ending, error) {
		if p.Name == "" {
			return c.service.RunJSAlone(ctx, c.who, script)
		}
		found, err := c.find(ctx, p.target)
		if err != nil {
			return api.Ending{}, err
		}
		return c.service.RunJS(ctx, c.who, found, script)
	})
}

// script takes an unset limit for the default, and 0 for no limit.
func (p scriptParams) script() (sandbox.Script, error) {
	timeout, timeoutErr := scriptTime("timeoutMs", p.TimeoutMs)
	cpuTime, cpuTimeErr := scriptTime("cpuTimeMs", p.CPUTimeMs)
	ranges, rangesErr := parseRanges(p.AllowPrivateNet)
	noHeapLimit := p.HeapBytes != nil && *p.HeapBytes == 0
	var heapErr error
	if !noHeapLimit {
		heapErr = checkPositive("heap", p.HeapBytes)
	}
	if err := cmp.Or(timeoutErr, cpuTimeErr, heapErr, rangesErr); err != nil {
		return sandbox.Script{}, err
	}
	return sandbox.Script{
		Code:            p.Code,
		File:            p.File,
		SourceRoot:      p.SourceRoot,
		Args:            p.Args,
		Env:             p.Env,
		Timeout:         timeout,
		CPUTime:         cpuTime,
		Heap:            units.Bytes(orZero(p.HeapBytes)),
		NoHeapLimit:     noHeapLimit,
		AllowPrivateNet: ranges,
	}, nil
}

func scriptTime(what string, ms *api.Milliseconds) (time.Duration, error) {
	if ms == nil {
		return 0, nil
	}
	if *ms < 0 {
		return 0, refusef("%s is negative; use 0 for no limit", what)
	}
	return cmp.Or(ms.Duration(), sandbox.NoLimit), nil
}

// runUnlessCancelled has a run that is cancelled before it starts end as any other cancelled one does.
func runUnlessCancelled(ctx context.Context, run func() (api.Ending, error)) (api.Ending, error) {
	if ctx.Err() != nil {
		return api.Ending{Reason: sandbox.ReasonCancelled}, nil
	}
	ending, err := run()
	if err != nil && ctx.Err() != nil {
		ending.Reason = sandbox.ReasonCancelled
		return ending, nil
	}
	return ending, err
}
