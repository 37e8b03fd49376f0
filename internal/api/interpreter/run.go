package interpreter

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// ErrTimeout means that a run was interrupted at its time limit.
var ErrTimeout = errors.New("the code was interrupted at its time limit")

// Request is one run.
type Request struct {
	// ContextID is that of a context, or what DefaultContext gives.
	ContextID string
	Code      string
	// Env is for this run alone.
	Env map[string]string
	// Timeout is as that of a sandbox.Command, and is held to the same ceiling.
	Timeout time.Duration
	// Accepted, if set, is called before the first event, once the kernel is ready.
	Accepted func()
	// Meter may be nil.
	Meter Meter
}

// Run runs code once the context's earlier runs are done. If ctx ends or emit fails, the code is interrupted.
// What the code throws, and the death of its kernel, are events and not errors.
func (i Interpreter) Run(ctx context.Context, request Request, emit func(Event) error) error {
	for name, value := range request.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return invalid("the variable %.80q needs a name with no equals sign, and can hold no zero byte", name)
		}
	}
	limit, err := i.Who.CommandTime(request.Timeout)
	if err != nil {
		return err
	}
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, ErrTimeout)
		defer cancel()
	}
	err = i.run(ctx, request, emit)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (i Interpreter) run(ctx context.Context, request Request, emit func(Event) error) error {
	k, died, err := i.revive(ctx, request.ContextID)
	if err != nil {
		return err
	}
	port, err := k.awaitPort(ctx)
	if errors.Is(err, sandbox.ErrInvalid) && strings.HasPrefix(k.ID, defaultPrefix) {
		_ = i.Remove(ctx, k.ID) // it never had a state, whose loss the next run would report
	}
	if err != nil {
		return err
	}
	conn, err := i.Service.Dial(ctx, i.Who, i.Target, port)
	if err != nil && !errors.Is(err, syscall.ECONNREFUSED) {
		return err
	}
	if request.Accepted != nil {
		request.Accepted()
	}
	if err != nil {
		return i.reportDeath(ctx, k, emit)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if died != nil {
		if err := emit(notice("the kernel %s, so this context has lost its state", causeOf(*died))); err != nil {
			return err
		}
	}
	err = k.exchange(conn, request, emit)
	if errors.Is(err, errCutOff) && ctx.Err() == nil {
		return i.reportDeath(ctx, k, emit)
	}
	return err
}

// revive returns a context's kernel, which it starts if need be. If the last one had died, it returns that ending too.
func (i Interpreter) revive(ctx context.Context, id string) (k kernel, died *api.Ending, err error) {
	k, err = i.change(ctx, func(kernels []kernel) (kernel, error) {
		k, err := i.pick(kernels, id)
		if err != nil || k.process != nil && k.ending == nil {
			return k, err
		}
		died = k.ending
		return i.replace(ctx, k)
	})
	return k, died, err
}

var errCutOff = errors.New("the kernel closed the connection")

func (k kernel) exchange(conn net.Conn, request Request, emit func(Event) error) error {
	_, _ = fmt.Fprintln(conn, k.Secret) // if these fail, so does the read
	encoder := json.NewEncoder(conn)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(map[string]any{"code": request.Code, "env": request.Env})
	meter := request.Meter
	if meter == nil {
		meter = unmetered{}
	}
	defer meter.Settle()
	for lines := bufio.NewReader(conn); ; meter.Settle() {
		event, err := readEvent(lines, meter)
		if err != nil {
			return errCutOff
		}
		if event.Type == end {
			return nil
		}
		if err := emit(event); err != nil {
			return err
		}
	}
}

// reportDeath says why a kernel broke off a run, and replaces it.
func (i Interpreter) reportDeath(ctx context.Context, dead kernel, emit func(Event) error) error {
	patient, cancel := context.WithTimeout(ctx, deathPatience)
	defer cancel()
	cause := "stopped answering"
	ending, err := dead.process.Wait(patient)
	switch {
	case err == nil && isOfSandbox(ending.Reason):
		return sandbox.ErrNotRunning
	case err == nil:
		cause = causeOf(ending)
	case patient.Err() == nil:
		return err
	}
	// If this fails, the next run tries again and says why.
	_, _ = i.change(ctx, func(kernels []kernel) (kernel, error) {
		k, err := i.pick(kernels, dead.ID)
		if err != nil || k.processID != dead.processID {
			return k, err
		}
		return i.replace(ctx, k)
	})
	value := fmt.Sprintf("the kernel %s, so this context has lost its state", cause)
	const name = "KernelDied"
	return emit(Event{Type: Failure, Error: &Error{Name: name, Value: value, Traceback: name + ": " + value}})
}

func isOfSandbox(reason sandbox.Reason) bool {
	return reason == sandbox.ReasonStopped || reason == sandbox.ReasonRebuilt || reason == sandbox.ReasonRemoved
}
