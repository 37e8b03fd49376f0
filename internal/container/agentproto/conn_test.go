package agentproto

import (
	"bytes"
	"errors"
	"os"
	"syscall"
	"testing"
)

func pair(t *testing.T) (*Conn, *Conn) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	a, b := NewConn(fds[0]), NewConn(fds[1])
	t.Cleanup(func() { CloseAll([]*os.File{a.File, b.File}) })
	return a, b
}

func TestFilesStayWithTheirMessage(t *testing.T) {
	a, b := pair(t)
	large := bytes.Repeat([]byte{0xff}, 1<<20) // more than the socket holds
	go func() {
		_ = errors.Join(
			a.Send(Request{Dir: large}),
			a.Send(Request{Dir: large}, os.Stdin, os.Stdout),
			a.Send(Request{Dir: large}),
		)
		a.Close()
	}()
	for _, want := range []int{0, 2, 0} {
		var got Request
		files, err := b.Receive(&got)
		if err != nil || len(files) != want || !bytes.Equal(got.Dir, large) {
			t.Fatalf("%d files, want %d; %v", len(files), want, err)
		}
		CloseAll(files)
	}
	if err := b.Send(Request{Dir: make([]byte, MaxMessage)}); !errors.Is(err, syscall.E2BIG) {
		t.Errorf("an oversized message: %v", err)
	}
}

func FuzzReceive(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x0d{\"Version\":1}"))
	f.Add([]byte("\xff\xff\xff\xff{}"))
	f.Add([]byte("\x00\x00"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		a, b := pair(t)
		go func() {
			_, _ = a.Write(stream)
			a.Close()
		}()
		for messages := 1; ; messages++ {
			if _, err := b.Receive(new(Reply)); err != nil {
				return
			}
			if messages*headerSize > len(stream) {
				t.Fatalf("%d messages in %d bytes", messages, len(stream))
			}
		}
	})
}
