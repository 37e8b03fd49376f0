package workerpool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// memoryTransport has no connection and no HTTP library behind it.
type memoryTransport struct {
	call Call
	head string
}

func (m *memoryTransport) Started(call Call)              { m.call = call }
func (m *memoryTransport) SetStatus(status int, _ []byte) { m.head = fmt.Sprint(status) }
func (m *memoryTransport) AddHeader(name, value []byte)   { m.head += fmt.Sprintf(" %s=%s", name, value) }

type ignoreAll struct{}

func (ignoreAll) Console(jsproto.Report) bool          { return false }
func (ignoreAll) Stats(_, _ *jsproto.Stats)            {}
func (ignoreAll) WorkerOutput([]byte)                  {}
func (ignoreAll) WorkerLost()                          {}
func (ignoreAll) FailedAfterResponse(RequestID, error) {}

// enterProgram returns a program that has room for one request.
func enterProgram(t *testing.T, code string) *Program {
	runtime := jstest.Runtime(t)
	start := func(_ context.Context, shape Shape, _ io.Writer) (*jshost.Worker, error) {
		warm := jshost.Warm{Profile: jsproto.ProfileFunction, HeapMiB: shape.HeapMiB}
		return jshost.Start(runtime, jstest.Launch, warm)
	}
	options := Options{Max: 1, RequestsPerIsolate: 1, IdleTimeout: time.Minute, WorkerMemory: units.GiB(1)}
	pool := New(options, start, jsproto.DefaultLimits(), func([]byte) {})
	program := pool.NewProgram(Config{
		Name:          "f",
		Source:        jstest.Source(t, code),
		Limits:        jsproto.DefaultLimits(),
		RunnerOptions: map[string]any{"requireHandler": true},
		MaxIsolates:   1,
		Guard:         egress.New(egress.Config{}),
		Observer:      ignoreAll{},
	})
	program.Enter()
	t.Cleanup(func() {
		program.Leave()
		program.Retire()
		pool.Close()
	})
	return program
}

func newPost(kind BodyKind) *Request {
	return &Request{
		ID:       NewRequestID(),
		Client:   "127.0.0.1:1",
		Method:   []byte("POST"),
		Host:     []byte("a.test"),
		Path:     "/p",
		Query:    []byte("?q"),
		BodyKind: kind,
	}
}

func TestInvokeNeedsNoHTTPLibrary(t *testing.T) {
	program := enterProgram(t, `export default async (request) => new Response(
		[request.method, request.url, request.headers.get("x-in"), await request.text()].join(" "),
		{ status: 201, headers: { "content-type": "a/b" } })`)
	request := newPost(WholeBody)
	request.Body = []byte("body")
	request.AddHeader([]byte("X-In"), []byte("two\nlines"))
	transport := &memoryTransport{}
	response := &Response{Transport: transport}
	defer response.Close()
	if err := program.Invoke(request, response); err != nil {
		t.Fatal(err)
	}
	if transport.head != "201 content-type=a/b" || string(response.Bytes) != "POST http://a.test/p?q two lines body" {
		t.Errorf("got %q, %q", transport.head, response.Bytes)
	}
}

func TestAStreamHoldsItsSlotUntilItIsClosed(t *testing.T) {
	program := enterProgram(t, `export default (request) => new Response(request.body)`)
	transport := &memoryTransport{}
	stream := &Response{Transport: transport}
	defer stream.Close()
	if err := program.Invoke(newPost(StreamedBody), stream); err != nil {
		t.Fatal(err)
	}
	if err := transport.call.SendBody([]byte("ping")); err != nil {
		t.Fatal(err)
	}
	chunk, err := stream.NextChunk()
	if err != nil || string(chunk) != "ping" {
		t.Fatalf("got %q, %v", chunk, err)
	}

	invoke := func() error {
		response := &Response{Transport: &memoryTransport{}}
		defer response.Close()
		return program.Invoke(newPost(NoBody), response)
	}
	if err := invoke(); !errors.Is(err, ErrNoCapacity) {
		t.Errorf("beside the stream, a request got %v", err)
	}
	stream.Close()
	if err := invoke(); err != nil {
		t.Errorf("after the stream, a request got %v", err)
	}
}

func TestARequestThatIsUsedAgainAllocatesNothing(t *testing.T) {
	var request Request
	allocations := testing.AllocsPerRun(10, func() {
		request.Reset()
		request.AddHeader([]byte("accept"), []byte("*/*"))
		request.encodeHead()
	})
	if allocations != 0 {
		t.Errorf("it takes %v allocations", allocations)
	}
}
