// Package jstest runs the real worker for tests, as a plain child process with no
// sandbox around it. `make runtime` builds that worker.
package jstest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	_ "github.com/nativesandbox/nativesandbox/internal/js/bundle/bundletest" // bundles without the helper
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// checkout is found before any test changes its working folder.
var checkout = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Runtime returns the built runtime. Without one the test is skipped, or under CI=true fails.
func Runtime(t testing.TB) jshost.Runtime {
	t.Helper()
	bin := cmp.Or(os.Getenv("NATIVESANDBOX_BIN"), filepath.Join(checkout, "bin"))
	built, err := jshost.OpenRuntime(filepath.Join(bin, jshost.RuntimeFolder))
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("run `make runtime` first: %v", err)
	}
	return built
}

// Launch is a jshost.Launch whose worker writes to the test's own stderr.
func Launch(ctx context.Context, args []string, socket *os.File) (jshost.Exit, error) {
	return LaunchTo(os.Stderr, os.Stderr)(ctx, args, socket)
}

// LaunchTo is Launch with other places for the worker's output.
func LaunchTo(stdout, stderr io.Writer) jshost.Launch {
	return func(ctx context.Context, args []string, socket *os.File) (jshost.Exit, error) {
		command := exec.CommandContext(ctx, args[0], args[1:]...)
		command.Stdout = stdout
		command.Stderr = stderr
		command.ExtraFiles = []*os.File{socket}
		command.Env = []string{}
		err := command.Run()
		if command.ProcessState == nil {
			return jshost.Exit{}, err
		}
		status := command.ProcessState.Sys().(syscall.WaitStatus)
		if status.Signaled() {
			return jshost.Exit{Status: 128 + int(status.Signal())}, nil
		}
		return jshost.Exit{Status: status.ExitStatus()}, nil
	}
}

// Worker starts a worker that ends with the test.
func Worker(t testing.TB) *jshost.Worker {
	t.Helper()
	return start(t, Launch, jsproto.DefaultLimits())
}

func start(t testing.TB, launch jshost.Launch, limits jsproto.Limits) *jshost.Worker {
	t.Helper()
	worker, err := jshost.Start(
		Runtime(t),
		launch,
		jshost.Warm{Profile: jsproto.ProfileFunction, HeapMiB: limits.HeapMiB},
	)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(worker.Close)
	return worker
}

// Source bundles TypeScript text.
func Source(t testing.TB, code string) jshost.Source {
	t.Helper()
	program, err := bundle.FromText("main.ts", code, bundle.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return jshost.Source(*program)
}

// Result is how a script ended.
type Result struct {
	Stdout, Stderr string
	Status         int
	Failure        *jshost.Failure // nil unless a limit fired or the worker died
}

// Run runs config.Source as a script. Limits that are all zero mean the defaults.
func Run(t testing.TB, config jshost.Config) Result {
	t.Helper()
	config.Settings.Limits = cmp.Or(config.Settings.Limits, jsproto.DefaultLimits())
	var stdout, stderr bytes.Buffer
	worker := start(t, LaunchTo(&stdout, &stderr), config.Settings.Limits)
	status, err := worker.RunScript(t.Context(), config)
	worker.Close()
	failure, failed := errors.AsType[*jshost.Failure](err)
	if err != nil && !failed {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return Result{stdout.String(), stderr.String(), status, failure}
}

// Output runs TypeScript text as a script that must succeed, and returns its stdout.
func Output(t testing.TB, code string) string {
	t.Helper()
	result := Run(t, jshost.Config{Source: Source(t, code)})
	if result.Failure != nil || result.Status != 0 {
		t.Fatalf("status %d, failure %v\n%s%s", result.Status, result.Failure, result.Stdout, result.Stderr)
	}
	return result.Stdout
}
