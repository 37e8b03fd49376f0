package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/netservice"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

const (
	exitException = 1
	exitCrashed   = 125
	workerThreads = 12
)

// RunJS runs a script to its end in this sandbox, whose limits hold besides the script's own.
// The host makes the script's connections, through the address guard; while the sandbox's network is none, it makes none.
func (sb *Sandbox) RunJS(ctx context.Context, script Script) (ScriptResult, error) {
	run, err := prepareScript(sb.m, script)
	if err != nil {
		return ScriptResult{}, err
	}
	info := sb.Info()
	// Go answers a refused thread with a crash dump, so look first. Exec explains a sandbox that has no figures.
	if stats, _ := sb.Stats(ctx); int64(info.Limits.Pids)-stats.Pids < workerThreads {
		return ScriptResult{}, errorOf(ErrPidsLimit, "JavaScript needs room for %d threads, and sandbox %q uses %d of its %d pids; raise it with `nativesandbox update --pids`",
			workerThreads, sb.Name(), stats.Pids, info.Limits.Pids)
	}
	run.Env = slices.Concat(info.Env, script.Env)
	offline := func() bool { return sb.refreshed().record.Settings.Network != NetworkBridge }
	return run.in(ctx, sb, offline)
}

// RunJS runs a script in a throwaway sandbox that holds only the worker and has no
// network. The host makes the script's connections, through the address guard.
func (m *Manager) RunJS(ctx context.Context, script Script) (ScriptResult, error) {
	run, err := prepareScript(m, script)
	if err != nil {
		return ScriptResult{}, err
	}
	sb, err := m.Temporary(ctx, Spec{Image: "scratch", Network: NetworkNone, Memory: units.Bytes(run.limits.WorkerBytes(1))})
	if err != nil {
		return ScriptResult{}, err
	}
	result, err := run.in(ctx, sb, nil)
	return result, errors.Join(err, sb.Remove(context.WithoutCancel(ctx)))
}

type scriptRun struct {
	Script
	runtime jshost.Runtime
	limits  jsproto.Limits
	bundled func() (*bundle.Program, error)
}

// prepareScript checks a script and starts to bundle it, which then overlaps with the worker's start.
func prepareScript(m *Manager, script Script) (run *scriptRun, err error) {
	run = &scriptRun{Script: script, bundled: sync.OnceValues(func() (*bundle.Program, error) { return script.bundle(m.libexec) })}
	if script.File != "" && script.Code != "" {
		return nil, errorOf(ErrInvalid, "a script has a File or Code, not both")
	}
	if info, err := os.Stat(script.File); script.File != "" && (err != nil || info.IsDir()) {
		return nil, errorOf(ErrInvalid, "cannot run the module: %w", cmp.Or(err, fmt.Errorf("%s is a folder; name a file in it", script.File)))
	}
	if err := checkEnv(script.Env); err != nil {
		return nil, err
	}
	if run.limits, err = script.limits(); err != nil {
		return nil, errorOf(ErrInvalid, "%w", err)
	}
	if run.runtime, err = jshost.FindRuntime(m.libexec, m.Root()); err != nil {
		return nil, errorOf(ErrUnsupported, "%w", err)
	}
	go func() { _, _ = run.bundled() }()
	return run, nil
}

func (s Script) bundle(libexec string) (*bundle.Program, error) {
	if s.File == "" {
		return bundle.FromText("main.ts", s.Code, bundle.Options{Libexec: libexec})
	}
	return bundle.FromFile(s.File, bundle.Options{SourceRoot: s.SourceRoot, Libexec: libexec})
}

func (s Script) limits() (jsproto.Limits, error) {
	limits := jsproto.DefaultLimits()
	duration := func(asked, standard time.Duration) time.Duration {
		if asked == NoLimit {
			return 0
		}
		return cmp.Or(asked, standard)
	}
	limits.CPUTime, limits.WallClock = duration(s.CPUTime, limits.CPUTime), duration(s.Timeout, limits.WallClock)
	if s.NoHeapLimit {
		limits.HeapMiB = 0
	} else if heap := s.Heap.Bytes(); heap != 0 {
		limits.HeapMiB = int(max(heap>>20, 1))
	}
	if s.VFSTotal != nil {
		limits.VFSTotalBytes = s.VFSTotal.Bytes()
	}
	if s.VFSFile != nil {
		limits.VFSFileBytes = s.VFSFile.Bytes()
	}
	return limits, limits.Check()
}

func (run *scriptRun) in(ctx context.Context, sb *Sandbox, offline func() bool) (ScriptResult, error) {
	var process Result
	var launchErr error
	worker, err := jshost.Start(run.runtime, func(ctx context.Context, args []string, socket *os.File) (jshost.Exit, error) {
		process, launchErr = sb.Exec(ctx, Command{Args: args, Env: jsproto.WorkerEnv(), Dir: "/", ExtraFiles: []*os.File{socket}, Stdout: run.Stdout, Stderr: run.Stderr})
		return jshost.Exit{Status: process.ExitCode, OOM: process.OOMKilled, PidsLimit: process.PidsLimitHit}, launchErr
	}, jshost.Warm{Profile: jsproto.ProfileFunction, HeapMiB: run.limits.HeapMiB})
	if err != nil {
		return ScriptResult{}, err
	}
	program, err := run.bundled()
	if err != nil {
		worker.Kill()
		return run.sourceError(err), nil
	}
	guard := egress.New(egress.Config{WentOffline: offline, AllowPrivate: run.AllowPrivateNet, DisableProtection: run.DisableSSRFProtection})
	defer guard.CloseIdleConnections()
	env := map[string]string{}
	for _, pair := range run.Env {
		key, value, _ := strings.Cut(pair, "=")
		env[key] = value
	}
	status, err := worker.RunScript(ctx, jshost.Config{
		Source: jshost.Source(*program), Services: netservice.All(guard),
		Settings: jsproto.Settings{Name: program.Entry, Limits: run.limits, Args: run.Args, Env: env},
	})
	if ctx.Err() != nil {
		worker.Kill()
	}
	worker.Close()
	return scriptEnding(ctx, process, status, cmp.Or(launchErr, err))
}

// sourceError treats a fault in the program as its own failure, as an uncaught exception is.
func (run *scriptRun) sourceError(err error) ScriptResult {
	if run.Stderr != nil {
		fmt.Fprintln(run.Stderr, err)
	}
	return ScriptResult{Result: Result{ExitCode: exitException, Reason: ReasonExited}}
}

// scriptEnding joins how the worker's process ended with what it said of the script.
func scriptEnding(ctx context.Context, process Result, status int, err error) (ScriptResult, error) {
	result := ScriptResult{Result: process}
	end := func(code int, reason Reason) (ScriptResult, error) {
		result.ExitCode, result.Reason, result.Signal = code, reason, 0
		return result, nil
	}
	if err == nil {
		return end(status, ReasonExited)
	}
	if ctx.Err() != nil {
		return end(exitKilled, ReasonCancelled)
	}
	failure, ok := errors.AsType[*jshost.Failure](err)
	if !ok {
		return result, err
	}
	result.Message = failure.Message
	switch {
	case failure.Code == jsproto.CodeTimeout:
		return end(exitTimeout, ReasonTimeout)
	case failure.Code == jsproto.CodeCPULimit:
		return end(exitTimeout, ReasonCPULimit)
	case failure.Code == jsproto.CodeHeapLimit:
		return end(exitKilled, ReasonHeapLimit)
	case failure.Code == jsproto.CodeException:
		return end(exitException, ReasonExited)
	case process.Reason == ReasonStopped, process.Reason == ReasonRebuilt, process.Reason == ReasonRemoved:
		result.Message = fmt.Sprintf("the sandbox was %s while the script ran", process.Reason)
		return result, nil
	case process.Reason != ReasonExited: // killed for memory, or by a signal
		return result, nil
	}
	return end(exitCrashed, ReasonExited)
}
