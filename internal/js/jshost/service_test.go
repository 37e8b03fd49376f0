package jshost

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/wire"
)

func (p peer) call(t *testing.T, opening wire.Opening) *wire.Stream {
	t.Helper()
	stream, err := p.conn.Open(opening, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	p.conn.Flush()
	t.Cleanup(stream.Close)
	return stream
}

func offering(service Service) Config { return Config{Services: map[string]Service{"test": service}} }

func wantReset(t *testing.T, stream *wire.Stream, code string) {
	t.Helper()
	_, err := stream.Receive()
	reset, ok := errors.AsType[*wire.Reset](err)
	if !ok || reset.Code != code {
		t.Errorf("got %#v, want the code %q", err, code)
	}
}

func TestAProgramReachesOnlyItsOwnServices(t *testing.T) {
	worker, peer := startPeer(t)
	granted := peer.load(t, worker, offering(func(context.Context, *Call) error { return &Failure{Code: "REACHED"} }))
	other := peer.load(t, worker, Config{})
	wantReset(t, peer.call(t, wire.Opening{Service: "test", Program: granted.stream.ID()}), "REACHED")
	wantReset(t, peer.call(t, wire.Opening{Service: "absent", Program: granted.stream.ID()}), "ENOSYS")
	wantReset(t, peer.call(t, wire.Opening{Service: "test", Program: other.stream.ID()}), "ENOSYS")
	wantReset(t, peer.call(t, wire.Opening{Service: "test", Program: 9999}), "ENOSYS")
}

func TestACallHasTheValueAndTheCountOfItsOwnTask(t *testing.T) {
	worker, peer := startPeer(t)
	config := offering(func(_ context.Context, call *Call) error {
		return call.Send(fmt.Appendf(nil, "%v %d", call.Value, call.Count()))
	})
	program := peer.load(t, worker, config)
	other := peer.load(t, worker, config)
	start := func(program *Program, value string) uint32 {
		task, err := program.Start(nil, nil, true, value)
		if err != nil {
			t.Fatal(err)
		}
		return task.ID()
	}
	first := start(program, "first")
	second := start(program, "second")
	foreign := start(other, "foreign")
	for _, test := range []struct {
		task uint32
		want string
	}{
		{first, "first 1"},
		{first, "first 2"},
		{second, "second 1"},
		{0, "<nil> 1"},
		{foreign, "<nil> 2"}, // a task of another program counts as none
	} {
		got, err := peer.call(t, wire.Opening{Service: "test", Program: program.stream.ID(), Task: test.task}).Receive()
		if string(got) != test.want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, test.want)
		}
	}
}

func TestClosedCallsCountUntilTheirServicesReturn(t *testing.T) {
	worker, peer := startPeer(t)
	cancelled := make(chan struct{})
	program := peer.load(t, worker, offering(func(ctx context.Context, _ *Call) error {
		<-ctx.Done()
		cancelled <- struct{}{}
		<-t.Context().Done()
		return nil
	}))
	opening := wire.Opening{Service: "test", Program: program.stream.ID()}
	for range 2 * maxOpenCalls {
		peer.call(t, opening).Close()
		<-cancelled
	}
	wantReset(t, peer.call(t, opening), wire.CodeTooManyStreams)
}
