package box

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"golang.org/x/sys/unix"
)

const (
	maxFileBytes    = 16 << 20
	maxRequestBytes = 24 << 20 // a file in base64
	// These are for each stream. A journal has room for only so many results.
	usualOutputMiB = 1
	maxOutputMiB   = 8
)

var snapshotPattern = regexp.MustCompile(`^[a-z0-9]{0,12}$`)

// request is the one message of a call. The reply is one message of JSON.
type request struct {
	Call string `json:"call"`

	Spec     json.RawMessage `json:"spec"`
	Snapshot string          `json:"snapshot"`

	Command   string            `json:"command"`
	Env       map[string]string `json:"env"`
	Cwd       string            `json:"cwd"`
	TimeoutMs int64             `json:"timeoutMs"`
	MaxOutput size              `json:"maxOutput"`

	Path string `json:"path"`
	Data []byte `json:"data"`
}

// Serve answers one call from the worker. A *jshost.Failure is for the step, and any other error is the host's.
func (b *Box) Serve(ctx context.Context, call *jshost.Call) error {
	if b.grant == nil && b.committed != "" {
		return fmt.Errorf("invocation %s has a sandbox; carry on with --allow-sandbox", b.owner)
	}
	if b.grant == nil || b.manager == nil {
		return &jshost.Failure{Code: "ENOSYS", Message: "no sandbox is granted"}
	}
	call.LimitMessages(maxRequestBytes)
	encoded, err := call.Receive()
	if err != nil {
		return refuse("the call did not arrive: %v", err)
	}
	var asked request
	if err := decode(encoded, &asked, "the call"); err != nil {
		return err
	}
	result, err := b.answer(ctx, asked)
	if err != nil {
		return err
	}
	reply, err := json.Marshal(result)
	if err == nil {
		_ = call.Send(reply) // the step has ended
	}
	return err
}

func (b *Box) answer(ctx context.Context, asked request) (any, error) {
	if asked.Call == "open" || asked.Call == "save" {
		b.mu.Lock()
		defer b.mu.Unlock()
	} else {
		b.mu.RLock()
		defer b.mu.RUnlock()
	}
	switch {
	case ctx.Err() != nil: // its attempt ended while it waited, and another may have begun
		return nil, ctx.Err()
	case asked.Call == "open":
		return nil, b.openAsked(ctx, asked)
	case b.live == nil:
		return nil, refuse("the sandbox is not open")
	case asked.Call == "save":
		snapshot, err := b.save(ctx)
		return snapshot, blame(err)
	}
	result, err := b.use(ctx, asked)
	if errno, ok := errors.AsType[syscall.Errno](err); ok && asked.Call != "exec" {
		return nil, &jshost.Failure{Code: unix.ErrnoName(errno), Message: err.Error()}
	}
	return result, blame(err)
}

func (b *Box) openAsked(ctx context.Context, asked request) error {
	spec, err := b.grant.specOf(asked.Spec)
	if err != nil && asked.Snapshot != "" {
		// A sandbox that has done work is not lost to a server with lower ceilings.
		return fmt.Errorf("invocation %s cannot have its sandbox back: %s", b.owner, err.Error())
	}
	if err != nil {
		return err
	}
	if !snapshotPattern.MatchString(asked.Snapshot) {
		return refuse("there is no such snapshot")
	}
	err = b.open(ctx, spec, string(asked.Spec), asked.Snapshot)
	if errors.Is(err, sandbox.ErrInvalid) && asked.Snapshot == "" {
		return refuse("%v", err)
	}
	return err
}

// blame turns the errors that are the step's own into failures.
func blame(err error) error {
	if errors.Is(err, sandbox.ErrInvalid) || errors.Is(err, sandbox.ErrPidsLimit) {
		return refuse("%v", err)
	}
	return err
}

func (b *Box) use(ctx context.Context, asked request) (any, error) {
	if asked.Call == "exec" {
		b.isChanged.Store(true)
		return exec(ctx, b.live, asked)
	}
	if asked.Path == "" || slices.Contains(strings.Split(asked.Path, "/"), "..") {
		return nil, refuse("the path %.200q is empty, or has .. in it", asked.Path)
	}
	switch asked.Call {
	case "writeFile":
		b.isChanged.Store(true)
		return nil, b.live.WriteFile(ctx, asked.Path, asked.Data)
	case "readFile":
		return readFile(ctx, b.live, asked.Path)
	case "exists":
		_, err := b.live.Stat(ctx, asked.Path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return false, nil
		}
		return true, err
	}
	return nil, refuse("there is no call %.40q", asked.Call)
}

func readFile(ctx context.Context, live *sandbox.Sandbox, path string) ([]byte, error) {
	file, err := live.OpenFile(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, refuse("%.200q is over the limit of %d MiB", path, maxFileBytes>>20)
	}
	return content, err
}

// execResult is the SDK's.
type execResult struct {
	Code            *int           `json:"code"`
	Stdout          string         `json:"stdout"`
	Stderr          string         `json:"stderr"`
	TimedOut        bool           `json:"timedOut"`
	Reason          sandbox.Reason `json:"reason"`
	Signal          string         `json:"signal,omitempty"`
	PidsLimitHit    bool           `json:"pidsLimitHit"`
	OOMKilled       bool           `json:"oomKilled"`
	StdoutTruncated bool           `json:"stdoutTruncated"`
	StderrTruncated bool           `json:"stderrTruncated"`
	DurationMs      int64          `json:"durationMs"`
	CPUTimeMs       int64          `json:"cpuTimeMs"`
	PeakMemoryBytes int64          `json:"peakMemoryBytes"`
}

func exec(ctx context.Context, live *sandbox.Sandbox, asked request) (*execResult, error) {
	env, err := variables(asked.Env)
	if err != nil {
		return nil, err
	}
	limit := int(asked.MaxOutput.Bytes())
	if limit == 0 {
		limit = usualOutputMiB << 20
	}
	if limit > maxOutputMiB<<20 {
		return nil, refuse("maxOutput is over the limit of %d MiB; write the output to a file", maxOutputMiB)
	}
	stdout, stderr := &capped{limit: limit}, &capped{limit: limit}
	ended, err := live.Exec(ctx, sandbox.Command{
		Args:    []string{"sh", "-c", asked.Command},
		Env:     env,
		Dir:     asked.Cwd,
		Timeout: time.Duration(asked.TimeoutMs) * time.Millisecond,
		Stdout:  stdout,
		Stderr:  stderr,
	})
	if err != nil {
		return nil, err
	}
	if slices.Contains(cutShort, ended.Reason) {
		return nil, fmt.Errorf("the invocation's sandbox was %s while a command ran in it", ended.Reason)
	}
	result := &execResult{
		Stdout:          stdout.kept.String(),
		Stderr:          stderr.kept.String(),
		TimedOut:        ended.Reason == sandbox.ReasonTimeout,
		Reason:          ended.Reason,
		Signal:          unix.SignalName(ended.Signal),
		PidsLimitHit:    ended.PidsLimitHit,
		OOMKilled:       ended.OOMKilled,
		StdoutTruncated: stdout.isCut,
		StderrTruncated: stderr.isCut,
		DurationMs:      ended.Duration.Milliseconds(),
		CPUTimeMs:       ended.CPUTime.Milliseconds(),
		PeakMemoryBytes: ended.PeakMemory.Bytes(),
	}
	if !result.TimedOut {
		result.Code = &ended.ExitCode
	}
	return result, nil
}

// cutShort are the endings that are no result of a command. Its step runs again, as after a crash.
var cutShort = []sandbox.Reason{sandbox.ReasonStopped, sandbox.ReasonRebuilt, sandbox.ReasonRemoved}

// capped keeps the start of a stream.
type capped struct {
	kept  bytes.Buffer
	limit int
	isCut bool
}

func (c *capped) Write(data []byte) (int, error) {
	room := c.limit - c.kept.Len()
	c.isCut = c.isCut || len(data) > room
	c.kept.Write(data[:min(len(data), room)])
	return len(data), nil
}
