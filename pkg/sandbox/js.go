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
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

const (
	exitException = 1
	exitCrashed   = 125
	workerThreads = 12
)

// RunJS runs a script to its end in this sandbox, whose limits hold besides the script's own.
// The host makes the script's connections, through the address guard; while the sandbox's
// network is none, it makes none. The sandbox's allowlist and secrets hold for it too.
func (sb *Sandbox) RunJS(ctx context.Context, script Script) (ScriptResult, error) {
	run, err := prepareScript(sb.m, script)
	if err != nil {
		return ScriptResult{}, err
	}
	info := sb.Info()
	// Go answers a refused thread with a crash dump, so look first. Exec explains a sandbox that has no figures.
	stats, _ := sb.Stats(ctx)
	if int64(info.Limits.Pids)-stats.Pids < workerThreads {
		const format = "JavaScript needs room for %d threads, and sandbox %q uses %d of its %d pids; " +
			"raise it with `nativesandbox update --pids`"
		return ScriptResult{}, errorOf(ErrPidsLimit, format, workerThreads, sb.Name(), stats.Pids, info.Limits.Pids)
	}
	run.Env = slices.Concat(info.Env, script.Env, placeholders(sb.build.Refreshed().Record.Settings))
	worker, err := sb.startWorker(run.runtime, run.workerOptions(), nil)
	if err != nil {
		return ScriptResult{}, err
	}
	return run.in(ctx, worker, egress.Config{WentOffline: sb.isOffline, Bounds: sb.policy})
}

// RunJS runs a script in a throwaway sandbox that holds only the worker and has no
// network. The host makes the script's connections, through the address guard.
func (m *Manager) RunJS(ctx context.Context, script Script) (ScriptResult, error) {
	run, err := prepareScript(m, script)
	if err != nil {
		return ScriptResult{}, err
	}
	worker, err := m.startWorker(ctx, run.runtime, run.workerOptions())
	if err != nil {
		return ScriptResult{}, err
	}
	result, err := run.in(ctx, worker, egress.Config{})
	return result, errors.Join(err, worker.cleanUpErr)
}

type scriptRun struct {
	Script
	runtime jshost.Runtime
	limits  jsproto.Limits
	bundled func() (*bundle.Program, error)
}

// prepareScript checks a script and starts to bundle it, which then overlaps with the worker's start.
func prepareScript(m *Manager, script Script) (*scriptRun, error) {
	run, err := checkScript(m, script)
	go func() {
		if err == nil {
			_, _ = run.bundled()
		}
		if script.OnCompiled != nil {
			script.OnCompiled()
		}
	}()
	return run, err
}

func checkScript(m *Manager, script Script) (*scriptRun, error) {
	if err := script.checkSource(); err != nil {
		return nil, err
	}
	if err := records.CheckEnv(script.Env); err != nil {
		return nil, err
	}
	limits, err := script.limits()
	if err != nil {
		return nil, errorOf(ErrInvalid, "%w", err)
	}
	runtime, err := m.jsRuntime()
	if err != nil {
		return nil, errorOf(ErrUnsupported, "%w", err)
	}
	bundled := sync.OnceValues(func() (*bundle.Program, error) { return script.bundle(m.host.Libexec) })
	return &scriptRun{Script: script, runtime: runtime, limits: limits, bundled: bundled}, nil
}

func (s Script) checkSource() error {
	if s.File == "" {
		return nil
	}
	if s.Code != "" {
		return errorOf(ErrInvalid, "a script has a File or Code, not both")
	}
	info, err := os.Stat(s.File)
	if err != nil {
		return errorOf(ErrInvalid, "cannot run the module: %w", err)
	}
	if info.IsDir() {
		return errorOf(ErrInvalid, "cannot run the module: %s is a folder; name a file in it", s.File)
	}
	return nil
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
	limits.CPUTime = duration(s.CPUTime, limits.CPUTime)
	limits.WallClock = duration(s.Timeout, limits.WallClock)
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

func (run *scriptRun) workerOptions() jshost.Sandboxed {
	return jshost.Sandboxed{
		Memory: units.Bytes(run.limits.WorkerBytes(1)),
		Warm:   jshost.Warm{Profile: jsproto.ProfileFunction, HeapMiB: run.limits.HeapMiB},
		Stdout: run.Stdout,
		Stderr: run.Stderr,
	}
}

// in runs the script in a worker, which has ended by the time that it returns.
func (run *scriptRun) in(ctx context.Context, worker *jsWorker, network egress.Config) (ScriptResult, error) {
	program, err := run.bundled()
	if err != nil {
		worker.Kill()
		return run.sourceError(err), nil
	}
	network.AllowPrivate = run.AllowPrivateNet
	network.DisableProtection = run.DisableSSRFProtection
	guard := egress.New(network)
	defer guard.CloseIdleConnections()
	env := map[string]string{}
	for _, pair := range run.Env {
		key, value, _ := strings.Cut(pair, "=")
		env[key] = value
	}
	status, err := worker.RunScript(ctx, jshost.Config{
		Source:   jshost.Source(*program),
		Services: netservice.All(guard),
		Settings: jsproto.Settings{Name: program.Entry, Limits: run.limits, Args: run.Args, Env: env},
	})
	if ctx.Err() != nil {
		worker.Kill()
	}
	worker.Close()
	return scriptEnding(ctx, worker.process, status, cmp.Or(worker.execErr, err))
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
		result.ExitCode = code
		result.Reason = reason
		result.Signal = 0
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
