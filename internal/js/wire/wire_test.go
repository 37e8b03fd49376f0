package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
)

// connect returns the host's side of a connection whose other side hands its streams to accept.
func connect(t *testing.T, options Options, accept func(*Stream, Opening)) *Conn {
	near, far := net.Pipe()
	return connectOver(t, near, far, options, accept)
}

func connectOver(t *testing.T, near, far io.ReadWriteCloser, options Options, accept func(*Stream, Opening)) *Conn {
	options.Accept = func(s *Stream, o Opening) { go accept(s, o) }
	host := New(near, Options{Host: true})
	worker := New(far, options)
	go func() { _ = host.Serve() }()
	go func() { _ = worker.Serve() }()
	t.Cleanup(host.Close)
	return host
}

func open(t *testing.T, c *Conn, service string) *Stream {
	t.Helper()
	s, err := c.Open(Opening{Service: service}, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func echo(s *Stream, o Opening) {
	if o.Service == "deaf" {
		return
	}
	for {
		message, err := s.Receive()
		if err != nil || s.Send(message) != nil {
			s.End()
			return
		}
	}
}

func TestMessagesKeepTheirBoundsAndOrder(t *testing.T) {
	s := open(t, connect(t, Options{}, echo), "echo")
	sizes := []int{0, 1, maxFragment - 1, maxFragment, maxFragment + 1, 0, 3 * wideWindow}
	go func() {
		for i, size := range sizes {
			_ = s.Send(bytes.Repeat([]byte{byte(i)}, size))
		}
		s.End()
	}()
	for i, size := range sizes {
		got, err := s.Receive()
		if err != nil || !bytes.Equal(got, bytes.Repeat([]byte{byte(i)}, size)) {
			t.Fatalf("message %d: %d bytes, %v", i, len(got), err)
		}
	}
	if _, err := s.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("after the last message: %v", err)
	}
}

// A small socket buffer cuts direct writes short at all sorts of places.
func TestMessagesSurviveShortWritesAndRecycling(t *testing.T) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK, 0)
	if err == nil {
		err = syscall.SetsockoptInt(pair[0], syscall.SOL_SOCKET, syscall.SO_SNDBUF, 10_000)
	}
	if err != nil {
		t.Fatal(err)
	}
	host := connectOver(t, os.NewFile(uintptr(pair[0]), "near"), os.NewFile(uintptr(pair[1]), "far"), Options{}, echo)
	var streams sync.WaitGroup
	for seed := range byte(4) {
		s := open(t, host, "echo")
		source := rand.NewChaCha8([32]byte{seed})
		messages := make([][]byte, 60)
		for i := range messages {
			messages[i] = make([]byte, source.Uint64()%(3*maxFragment)>>(i%3*4))
			_, _ = source.Read(messages[i])
		}
		streams.Go(func() {
			for _, message := range messages {
				_ = s.Send(message)
			}
		})
		streams.Go(func() {
			defer s.Close()
			for i, want := range messages {
				got, err := s.Receive()
				if !bytes.Equal(got, want) {
					t.Errorf("message %d of stream %d: %d bytes of %d, %v", i, seed, len(got), len(want), err)
					return
				}
				Recycle(got)
			}
		})
	}
	streams.Wait()
}

func TestAStalledStreamHoldsUpNoOther(t *testing.T) {
	host := connect(t, Options{}, echo)
	stalled := open(t, host, "deaf")
	sent := 0
	for stalled.TrySend(make([]byte, 1024), false) {
		sent += 1024
	}
	if sent == 0 || sent > window {
		t.Errorf("%d bytes went to a peer that reads nothing", sent)
	}
	lively := open(t, host, "echo")
	if err := lively.Send([]byte("hi")); err != nil {
		t.Fatal(err)
	}
	if got, err := lively.Receive(); string(got) != "hi" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOnlyAFewStreamsAreWideAtOnce(t *testing.T) {
	senders := make(chan *Stream)
	host := connect(t, Options{}, func(s *Stream, _ Opening) { senders <- s })
	// stall reads a long stream for a while, and returns how much can then be sent to it unread.
	stall := func() (*Stream, int) {
		receiver := open(t, host, "")
		sender := <-senders
		go func() {
			_, _ = receiver.Receive()
			receiver.End() // follows its credits
		}()
		if err := sender.Send(make([]byte, 2*window)); err != nil {
			t.Fatal(err)
		}
		if _, err := sender.Receive(); !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		for unread := 0; ; unread += 1024 {
			if !sender.TrySend(make([]byte, 1024), false) {
				return receiver, unread
			}
		}
	}
	var last *Stream
	for i := range maxWide {
		var unread int
		last, unread = stall()
		if unread <= window || unread > wideWindow {
			t.Fatalf("stream %d holds %d bytes", i, unread)
		}
	}
	if _, unread := stall(); unread > window {
		t.Errorf("one stream too many holds %d bytes", unread)
	}
	last.Close()
	if _, unread := stall(); unread <= window {
		t.Errorf("after a wide stream was closed, the next holds only %d bytes", unread)
	}
}

func TestAResetCarriesItsReasonAfterTheMessages(t *testing.T) {
	s := open(t, connect(t, Options{}, func(s *Stream, _ Opening) {
		_ = s.Send([]byte("first"))
		s.Reset("code", "why")
	}), "")
	first, _ := s.Receive()
	_, err := s.Receive()
	reset, ok := errors.AsType[*Reset](err)
	if string(first) != "first" || !ok || *reset != (Reset{"code", "why"}) {
		t.Errorf("got %q, then %v", first, err)
	}
}

func TestStreamsPastTheBoundAreRefused(t *testing.T) {
	host := connect(t, Options{MaxAccepted: 1}, echo)
	open(t, host, "deaf")
	_, err := open(t, host, "deaf").Receive()
	reset, ok := errors.AsType[*Reset](err)
	if !ok || reset.Code != CodeTooManyStreams {
		t.Errorf("got %v", err)
	}
}

// replay is a socket whose peer has said all that it will, and reads nothing back.
type replay struct{ io.Reader }

func (replay) Write(p []byte) (int, error) { return len(p), nil }
func (replay) Close() error                { return nil }

func serve(input []byte) error {
	host := New(replay{bytes.NewReader(input)}, Options{Host: true, MaxAccepted: 4, Accept: func(*Stream, Opening) {}})
	shared, fd, err := newRegion()
	if err != nil {
		return err
	}
	syscall.Close(fd)
	copy(shared, input) // the marks are the worker's to write too
	host.inbound = shared
	return host.Serve()
}

func greeting(version uint32) []byte { return binary.LittleEndian.AppendUint32([]byte(magic), version) }

func opened() []byte { return appendOpening(greeting(Version), 2, Opening{Service: "fetch"}, 0) }

func misbehaviours() map[string][]byte {
	flood := opened()
	for range window/frameCost + 1 {
		flood = appendHeader(flood, 0, 2, kindData, flagMessage)
	}
	return map[string][]byte{
		"no greeting":     []byte("GET / HTTP/1.1\r\n"),
		"a huge frame":    appendHeader(greeting(Version), 1<<30, 2, kindData, 0),
		"an unknown kind": appendHeader(greeting(Version), 0, 2, 9, 0),
		"one of our ids":  appendOpening(greeting(Version), 3, Opening{}, 0),
		"an id in use":    appendOpening(opened(), 2, Opening{}, 0),
		"data after the end": appendHeader(
			appendHeader(opened(), 0, 2, kindData, flagEnd),
			0,
			2,
			kindData,
			flagMessage,
		),
		"credit never spent":    append(appendHeader(opened(), 4, 2, kindCredit, 0), 1, 0, 0, 0),
		"a flood of no content": flood,
	}
}

func TestAPeerThatBreaksTheRulesIsCutOff(t *testing.T) {
	for name, input := range misbehaviours() {
		if err := serve(input); !errors.Is(err, ErrProtocol) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := serve(greeting(Version + 1)); !errors.Is(err, ErrVersion) {
		t.Errorf("another version: %v", err)
	}
}

func FuzzFrames(f *testing.F) {
	for _, input := range misbehaviours() {
		f.Add(input[:min(len(input), 200)])
	}
	for _, input := range badReferences() {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		err := serve(input)
		if !errors.Is(err, ErrProtocol) && !errors.Is(err, ErrVersion) && !errors.Is(err, ErrDisconnected) {
			t.Errorf("an error with no name: %v", err)
		}
	})
}

func TestReceiveLaterGetsEachMessageAndThenTheEnd(t *testing.T) {
	host := connect(t, Options{}, echo)
	type result struct {
		size int
		err  error
	}
	later := func(s *Stream) <-chan result {
		got := make(chan result, 1)
		s.ReceiveLater(func(message []byte, err error) { got <- result{len(message), err} })
		return got
	}
	s := open(t, host, "echo")
	for _, size := range []int{0, 1, maxFragment + 1, 3 * wideWindow} {
		got := later(s)
		_ = s.Send(make([]byte, size))
		if r := <-got; r != (result{size, nil}) {
			t.Fatalf("got %v for %d bytes", r, size)
		}
	}
	s.End()
	if r := <-later(s); !errors.Is(r.err, io.EOF) {
		t.Errorf("got %v at the end", r)
	}
	s = open(t, host, "deaf")
	got := later(s)
	s.Close()
	if r := <-got; !errors.Is(r.err, ErrClosed) {
		t.Errorf("got %v after a close", r)
	}
}
