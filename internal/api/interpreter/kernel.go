package interpreter

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// A kernel listens on the sandbox's loopback, and prints the port once it is ready. Each run is one connection: the
// kernel reads its secret and a request, a line each, and answers with an Event a line. It takes runs in turn, and
// interrupts one whose connection closes. The secret keeps out strangers, who can reach any port of a public sandbox.
const (
	secretVariable = "NATIVESANDBOX_KERNEL_SECRET"
	// stuckStatus is that of a kernel which ended itself, as interrupted code ran on while another run waited.
	stuckStatus = 75
	// notePrefix gives the version of the note, and of the protocol.
	notePrefix = "kernel1"

	startPatience = 50 * time.Second
	deathPatience = 5 * time.Second
	// maxLastWords is how much is shown of what a kernel said as it failed to start.
	maxLastWords = 2000
)

type note struct {
	Context
	User   string `json:"user"`
	Secret string `json:"secret"`
}

type kernel struct {
	note
	processID string
	process   *api.Detached // nil if it was never started
	ending    *api.Ending   // nil if it runs
}

// IsKernel reports whether a process is that of a context.
func IsKernel(process api.ProcessInfo) bool { return bytes.HasPrefix(process.Note, []byte(notePrefix)) }

func noteIn(process api.ProcessInfo) (noted note, isKernel bool) {
	isKernel = IsKernel(process) && json.Unmarshal(process.Note[len(notePrefix):], &noted) == nil
	return noted, isKernel && programs[noted.Language] != nil
}

// start does not wait until the kernel is ready.
func (i Interpreter) start(ctx context.Context, of Context) (kernel, error) {
	k := kernel{note: note{Context: of, User: i.User, Secret: rand.Text()}}
	noted, err := json.Marshal(k.note)
	if err != nil {
		return k, err
	}
	args := programs[of.Language]
	k.process, err = i.Service.StartDetached(ctx, i.Who, i.Target, sandbox.Command{
		Args: args,
		Env:  append(slices.Clone(i.Env), secretVariable+"="+k.Secret),
		Dir:  of.Dir,
		User: i.User,
		Note: append([]byte(notePrefix), noted...),
	})
	if _, isMissing := errors.AsType[*sandbox.StartError](err); isMissing {
		return k, invalid("running %s needs %s in the sandbox: %v", of.Language, args[0], err)
	}
	if err == nil {
		k.processID = k.process.ID()
	}
	return k, err
}

// replace kills what is left of a kernel, and starts another. It goes on if the client leaves, or the context is lost.
func (i Interpreter) replace(ctx context.Context, old kernel) (kernel, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startPatience)
	defer cancel()
	if old.process != nil {
		if err := old.process.Kill(ctx); err != nil && !errors.Is(err, sandbox.ErrNoProcess) {
			return old, err
		}
	}
	return i.start(ctx, old.Context)
}

var errPortIsRead = errors.New("the port has been read")

// portLine takes the first line of a kernel's output, and then ends the reading.
type portLine struct{ text []byte }

func (p *portLine) Write(data []byte) (int, error) {
	const longest = len("65535\n")
	p.text = append(p.text, data[:min(len(data), longest)]...)
	if len(p.text) >= longest || bytes.HasSuffix(p.text, []byte("\n")) {
		return 0, errPortIsRead
	}
	return len(data), nil
}

// lastWords keeps the end of a stream.
type lastWords struct{ text []byte }

func (w *lastWords) Write(data []byte) (int, error) {
	w.text = append(w.text, data...)
	w.text = w.text[max(0, len(w.text)-maxLastWords):]
	return len(data), nil
}

// awaitPort returns once the kernel is ready. One that fails to become so is an ErrInvalid that says why.
func (k kernel) awaitPort(ctx context.Context) (int, error) {
	patient, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	var line portLine
	var words lastWords
	read, err := k.process.Logs(patient, sandbox.LogOptions{Stdout: &line, Stderr: &words, Follow: true})
	said := strings.ToValidUTF8(strings.TrimSpace(string(words.text)), "?")
	switch {
	case errors.Is(err, errPortIsRead):
		port, err := strconv.ParseUint(strings.TrimSpace(string(line.text)), 10, 16)
		if err != nil {
			return 0, invalid("the %s kernel printed %q in place of its port", k.Language, line.text)
		}
		return int(port), nil
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case patient.Err() != nil:
		return 0, invalid("the %s kernel was not ready within %v: %s", k.Language, startPatience, said)
	case err != nil:
		return 0, err
	case read.Ending != nil:
		return 0, invalid("the %s kernel %s as it started: %s", k.Language, causeOf(*read.Ending), said)
	}
	return 0, fmt.Errorf("the agent did not say how process %s ended", k.processID)
}

// causeOf completes "the kernel". A kernel passes on the ending of its child, which runs the code, as a shell would.
func causeOf(ending api.Ending) string {
	const killed = 128 + int(syscall.SIGKILL)
	switch {
	case ending.Reason == sandbox.ReasonCancelled:
		return "was restarted or removed"
	case ending.ExitCode == stuckStatus:
		return "was ended, because earlier code did not stop when it was interrupted"
	case ending.OOMKilled && ending.ExitCode == killed:
		return "ran out of memory"
	case ending.PidsLimitHit:
		return fmt.Sprintf("ended with status %d, after it met the sandbox's limit on processes", ending.ExitCode)
	}
	return fmt.Sprintf("ended with status %d", ending.ExitCode)
}
