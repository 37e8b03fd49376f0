// Package rpc serves an api.Service to the TypeScript SDK, as one JSON object a line.
//
// A request is {id, method, params}. Calls run side by side. Each gets any number of
// {id, frame: {kind, data}}, and then one {id, result} or {id, error: {code, message}}.
// The method "cancel" ends the call with its id. The end of the input ends them all.
// The method "feed" gives a call its own input.
package rpc

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Protocol changes only when a client of the last one would break.
const Protocol = "1"

const (
	maxFileBytes = 256 << 20
	maxLineBytes = maxFileBytes/3*4 + 1<<20 // a file in base64, and the rest of its request
	maxCalls     = 4096
)

type server struct {
	service *api.Service
	who     api.Principal
	methods map[string]method

	sending sync.Mutex
	out     *json.Encoder

	mu      sync.Mutex
	cancels map[int64]context.CancelFunc
	inputs  map[int64]*io.PipeWriter
	running sync.WaitGroup
}

// call is what a method is given besides its parameters.
type call struct {
	*server
	id    int64
	input *io.PipeReader // what the client feeds it
}

// Serve answers requests, as the operator, until in or ctx ends. It returns once every call has.
func Serve(ctx context.Context, service *api.Service, in io.Reader, out io.Writer) error {
	s := &server{
		service: service,
		who:     api.Operator(),
		methods: methods(),
		out:     json.NewEncoder(out),
		cancels: map[int64]context.CancelFunc{},
		inputs:  map[int64]*io.PipeWriter{},
	}
	defer s.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	requests := make(chan request)
	ended := make(chan error, 1)
	go func() { ended <- readRequests(ctx, in, requests) }()
	for {
		select {
		case r := <-requests:
			s.dispatch(ctx, r)
			if r.Last {
				s.running.Wait()
				return nil
			}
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

func (s *server) dispatch(ctx context.Context, r request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cancel, inFlight := s.cancels[r.ID]
	m, isKnown := s.methods[r.Method]
	switch {
	case r.Method == "cancel":
		if inFlight {
			cancel()
		}
	case !isKnown:
		const problem = "there is no method %.80q; upgrade nativesandbox"
		s.answer(r.ID, nil, api.Errorf(sandbox.ErrUnsupported, problem, r.Method))
	case inFlight:
		s.answer(r.ID, nil, refusef("id %d is in use; give each call its own", r.ID))
	case len(s.cancels) >= maxCalls:
		s.answer(r.ID, nil, refusef("%d calls are in flight, which is the limit; await some first", maxCalls))
	default:
		s.start(ctx, r, m)
	}
}

// start runs a call beside the others. Its caller holds s.mu.
func (s *server) start(ctx context.Context, r request, m method) {
	ctx, cancel := context.WithCancel(ctx)
	s.cancels[r.ID] = cancel
	input, fed := io.Pipe()
	s.inputs[r.ID] = fed
	if r.Cancelled {
		cancel()
	}
	s.running.Go(func() {
		defer cancel()
		result, err := m.do(ctx, call{server: s, id: r.ID, input: input}, r.Params)
		input.Close()
		s.mu.Lock()
		delete(s.cancels, r.ID)
		delete(s.inputs, r.ID)
		s.mu.Unlock()
		s.answer(r.ID, result, err)
	})
}

// answer can fail only if the client is gone, and then its input ends too.
func (s *server) answer(id int64, result any, err error) {
	if err != nil {
		_ = s.send(reply{ID: id, Error: failureOf(err)})
		return
	}
	_ = s.send(reply{ID: id, Result: result})
}

// send blocks while the client does not read, which holds back the command that writes.
func (s *server) send(r reply) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return s.out.Encode(r)
}
