// Package rpc serves a sandbox.Manager to the TypeScript SDK, as one JSON object a line.
//
// A request is {id, method, params}. Calls run side by side. Each gets any number of
// {id, frame: {kind, data}}, and then one {id, result} or {id, error: {code, message}}.
// The method "cancel" ends the call with its id. The end of the input ends them all.
package rpc

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Protocol changes only when a client of the last one would break.
const Protocol = "1"

const (
	maxFileBytes = 256 << 20
	maxLineBytes = maxFileBytes/3*4 + 1<<20 // a file in base64, and the rest of its request
	maxCalls     = 4096
)

type request struct {
	ID        int64           `json:"id"`
	Method    string          `json:"method"`
	Params    json.RawMessage `json:"params"`
	Cancelled bool            `json:"cancelled"` // before it began
}

type reply struct {
	ID     int64    `json:"id"`
	Frame  *frame   `json:"frame,omitempty"`
	Result any      `json:"result,omitempty"`
	Error  *failure `json:"error,omitempty"`
}

type frame struct {
	Kind string `json:"kind"`
	Data []byte `json:"data"`
}

type server struct {
	manager *sandbox.Manager

	sending sync.Mutex
	out     *json.Encoder

	mu      sync.Mutex
	cancels map[int64]context.CancelFunc
	running sync.WaitGroup
}

// call is what a method is given besides its parameters.
type call struct {
	*server
	id int64
}

type method func(context.Context, call, json.RawMessage) (any, error)

// Serve answers requests until in or ctx ends, and returns once every call has.
func Serve(ctx context.Context, manager *sandbox.Manager, in io.Reader, out io.Writer) error {
	s := &server{manager: manager, out: json.NewEncoder(out), cancels: map[int64]context.CancelFunc{}}
	defer s.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	requests, ended := make(chan request), make(chan error, 1)
	go func() { ended <- readRequests(ctx, in, requests) }()
	for known := methods(); ; {
		select {
		case r := <-requests:
			s.begin(ctx, r, known[r.Method])
		case err := <-ended:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

func readRequests(ctx context.Context, in io.Reader, requests chan<- request) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	lines.Split(splitLines())
	for lines.Scan() {
		var r request
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			return fmt.Errorf("malformed request: %w; this command is for the SDK", err)
		}
		select {
		case requests <- r:
		case <-ctx.Done():
			return nil
		}
	}
	return lines.Err()
}

// splitLines searches each byte once. bufio.ScanLines starts again after each read, which is quadratic in a large file.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, _ bool) (int, []byte, error) {
		i := bytes.IndexByte(data[searched:], '\n')
		if i < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		end := searched + i
		searched = 0
		return end + 1, data[:end], nil
	}
}

func (s *server) begin(ctx context.Context, r request, do method) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cancel, inFlight := s.cancels[r.ID]
	switch {
	case r.Method == "cancel":
		if inFlight {
			cancel()
		}
	case do == nil:
		s.answer(r.ID, nil, errorOf(sandbox.ErrUnsupported, "there is no method %.80q; upgrade nativesandbox", r.Method))
	case inFlight:
		s.answer(r.ID, nil, errorOf(sandbox.ErrInvalid, "id %d is in use; give each call its own", r.ID))
	case len(s.cancels) >= maxCalls:
		s.answer(r.ID, nil, errorOf(sandbox.ErrInvalid, "%d calls are in flight, which is the limit; await some first", maxCalls))
	default:
		ctx, cancel := context.WithCancel(ctx)
		if s.cancels[r.ID] = cancel; r.Cancelled {
			cancel()
		}
		s.running.Go(func() {
			defer cancel()
			result, err := do(ctx, call{s, r.ID}, r.Params)
			s.mu.Lock()
			delete(s.cancels, r.ID)
			s.mu.Unlock()
			s.answer(r.ID, result, err)
		})
	}
}

// answer can fail only if the client is gone, and then its input ends too.
func (s *server) answer(id int64, result any, err error) {
	if err != nil {
		_ = s.send(reply{ID: id, Error: failureOf(err)})
	} else {
		_ = s.send(reply{ID: id, Result: result})
	}
}

// send blocks while the client does not read, which holds back the command that writes.
func (s *server) send(r reply) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return s.out.Encode(r)
}

// typed decodes a method's parameters. An unknown one may be a limit, so it is refused.
func typed[Params any](do func(call, context.Context, Params) (any, error)) method {
	return func(ctx context.Context, c call, encoded json.RawMessage) (any, error) {
		var params Params
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&params)
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			field := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:] // without the structs that embed it
			return nil, errorOf(sandbox.ErrInvalid, "%s cannot be the %.80s; see the SDK's types", field, wrong.Value)
		} else if err != nil {
			return nil, errorOf(sandbox.ErrInvalid, "invalid parameters: %v; see the SDK's types, or upgrade nativesandbox", err)
		}
		return do(c, ctx, params)
	}
}
