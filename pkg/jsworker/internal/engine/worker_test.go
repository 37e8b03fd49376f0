//go:build v8

package engine

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// servedWorker is the engine in the test's own process. V8 starts once in a process, so the tests share it.
var servedWorker *jshost.Worker

func serve(t *testing.T) *jshost.Worker {
	t.Helper()
	if servedWorker != nil {
		return servedWorker
	}
	runtime := jstest.Runtime(t)
	launch := func(_ context.Context, _ []string, socket *os.File) (jshost.Exit, error) {
		return jshost.Exit{}, Serve(socket, runtime.Dir, jsproto.ProfileFunction, 0)
	}
	var err error
	servedWorker, err = jshost.Start(runtime, launch, jshost.Warm{})
	if err != nil {
		t.Fatal(err)
	}
	return servedWorker
}

func scriptConfig(t *testing.T, code string, limits jsproto.Limits) jshost.Config {
	return jshost.Config{
		Source: jstest.Source(t, code),
		Settings: jsproto.Settings{
			Profile: jsproto.ProfileFunction,
			Runner:  "runners/script",
			Limits:  limits,
			Pool:    jsproto.Pool{SingleUse: true},
		},
	}
}

// runTask loads a program, and returns the first reply of one task.
func runTask(t *testing.T, config jshost.Config) (string, error) {
	t.Helper()
	program, err := serve(t).Load(t.Context(), config)
	if err != nil {
		return "", err
	}
	t.Cleanup(program.Close)
	task, err := program.Start(nil, nil, true, nil)
	if err != nil {
		return "", err
	}
	defer task.Close()
	reply, err := task.Receive()
	return string(reply), err
}

func codeOf(err error) string {
	if failure, ok := errors.AsType[*jshost.Failure](err); ok {
		return failure.Code
	}
	return ""
}

func TestTimersAndMicrotasksRunInOrderAndAreLogged(t *testing.T) {
	config := scriptConfig(t, `
		const order = [];
		setTimeout(() => order.push("first"), 1);
		clearTimeout(setTimeout(() => order.push("cleared"), 1));
		setTimeout(() => console.warn(order.join()), 1);
		queueMicrotask(() => order.push("microtask"));`, jsproto.DefaultLimits())
	logs := make(chan jsproto.Log, 16)
	config.OnReport = func(report jsproto.Report) {
		for _, entry := range report.Logs {
			logs <- entry
		}
	}
	status, err := runTask(t, config)
	if status != "0" || err != nil {
		t.Fatalf("status %q, %v", status, err)
	}
	select {
	case entry := <-logs:
		if entry.Level != "warn" || entry.Text != "microtask,first" {
			t.Errorf("got %+v", entry)
		}
	case <-time.After(time.Minute):
		t.Error("nothing was logged")
	}
}

func TestALimitEndsItsTaskAndLeavesTheWorkerRunning(t *testing.T) {
	cpu := jsproto.Limits{CPUTime: 50 * time.Millisecond}
	wallClock := jsproto.Limits{WallClock: 100 * time.Millisecond}
	heap := jsproto.Limits{HeapMiB: 16}
	const hog = "let list; for (let i = 0; i < 1e7; i++) list = { list, i }; console.log(list.i)"
	for name, test := range map[string]struct {
		code   string
		limits jsproto.Limits
		want   string
	}{
		"CPU time":             {"for (;;);", cpu, jsproto.CodeCPULimit},
		"wall clock, running":  {"for (;;);", wallClock, jsproto.CodeTimeout},
		"wall clock, sleeping": {"setTimeout(() => {}, 30_000)", wallClock, jsproto.CodeTimeout},
		"heap":                 {hog, heap, jsproto.CodeHeapLimit},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := runTask(t, scriptConfig(t, test.code, test.limits)); codeOf(err) != test.want {
				t.Errorf("got %v, want %s", err, test.want)
			}
			status, err := runTask(t, scriptConfig(t, "", jsproto.DefaultLimits()))
			if status != "0" || err != nil {
				t.Errorf("the next program: status %q, %v", status, err)
			}
		})
	}
}

func TestAnUnknownProfileFailsTheLoad(t *testing.T) {
	config := scriptConfig(t, "", jsproto.DefaultLimits())
	config.Settings.Profile = "browser"
	_, err := serve(t).Load(t.Context(), config)
	if codeOf(err) != jsproto.CodeCrashed || !strings.Contains(err.Error(), `no profile "browser"`) {
		t.Errorf("got %v", err)
	}
}

func init() {
	op.Register("test.panic", func(*op.Call) (any, error) { panic("out of range") })
}

func TestAPanicInAnOpBecomesAThrownError(t *testing.T) {
	var r realm
	number := r.handleOp(0, 0, []op.Value{{Kind: op.KindString, Data: []byte("test.panic")}})
	result := r.handleOp(int(number.Number), 0, nil)
	if result.Kind != op.KindError || !strings.Contains(string(result.Data), "test.panic failed: out of range") {
		t.Errorf("got kind %v, %s", result.Kind, result.Data)
	}
}
