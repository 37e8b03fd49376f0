package quickio

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func connected(t *testing.T) (*Conn, net.Conn) {
	t.Helper()
	listener, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	peer, err := net.Dial("unix", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { peer.Close() })
	plain, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { plain.Close() })
	conn, err := NewConn(plain)
	if err != nil {
		t.Fatal(err)
	}
	return conn, peer
}

func TestADeadlineThatWasPutOffHoldsAtItsNewTime(t *testing.T) {
	conn, _ := connected(t)
	later := time.Now().Add(30 * time.Millisecond)
	_ = conn.SetReadDeadline(time.Now())
	_ = conn.SetReadDeadline(later)
	_, err := conn.Read(make([]byte, 1))
	if netErr, ok := errors.AsType[net.Error](err); !ok || !netErr.Timeout() || time.Now().Before(later) {
		t.Errorf("got %v, %v before the deadline", err, time.Until(later))
	}
}

func TestAnEarlierDeadlineInterruptsARead(t *testing.T) {
	conn, _ := connected(t)
	_ = conn.SetReadDeadline(time.Now().Add(time.Hour))
	time.AfterFunc(time.Millisecond, func() { _ = conn.SetReadDeadline(time.Now()) })
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error(err)
	}
}

func TestLargeWritesArriveWholePastADeadlineThatWasLifted(t *testing.T) {
	conn, peer := connected(t)
	data := bytes.Repeat([]byte("0123456"), 1<<18)
	go func() {
		defer conn.Close()
		for _, write := range []func() error{
			func() error { _, err := conn.Write(data); return err },
			func() error { return conn.WriteAll(net.Buffers{data[:5], data[5:]}) },
		} {
			_ = conn.SetDeadline(time.Now().Add(time.Millisecond))
			_ = conn.SetDeadline(time.Time{})
			if err := write(); err != nil {
				t.Error(err)
			}
		}
	}()
	for range 2 {
		time.Sleep(10 * time.Millisecond) // so that the old timer fires in the middle of the write
		got := make([]byte, len(data))
		if _, err := io.ReadFull(peer, got); err != nil || !bytes.Equal(got, data) {
			t.Fatal("the bytes differ:", err)
		}
	}
}

func TestAPeerThatHasGoneEndsReadsAndFailsWrites(t *testing.T) {
	conn, peer := connected(t)
	peer.Close()
	if _, err := conn.Read(make([]byte, 1)); err != io.EOF { //nolint:errorlint // readers compare it
		t.Error(err)
	}
	if _, err := conn.Write([]byte("x")); !errors.Is(err, syscall.EPIPE) {
		t.Error(err)
	}
}
