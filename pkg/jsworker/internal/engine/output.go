//go:build v8

package engine

import (
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

const (
	stdioBuffer = 32 << 10

	maxLogEntry = 16 << 10
	maxLogLabel = 128
	// These are for each second, and also for what may wait for the host.
	maxLogEntries = 1000
	maxLogBytes   = 512 << 10
)

// stdio is a script's console. One buffer serves both files, which keeps their order.
type stdio struct {
	dirty, flushing atomic.Bool

	mu     sync.Mutex
	file   *os.File
	buffer []byte
}

func (s *stdio) write(file *os.File, data []byte, line bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if file != s.file || len(s.buffer)+len(data) > stdioBuffer {
		s.drain()
	}
	s.file = file
	if len(data) > stdioBuffer {
		_, _ = file.Write(data)
	} else {
		s.buffer = append(s.buffer, data...)
	}
	if line {
		s.buffer = append(s.buffer, '\n')
	}
	s.dirty.Store(true)
}

func (s *stdio) drain() {
	if len(s.buffer) > 0 {
		_, _ = s.file.Write(s.buffer) // there is nowhere left to report to
	}
	s.buffer = s.buffer[:0]
}

func (s *stdio) flush() {
	if s.dirty.Load() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.drain()
		s.dirty.Store(false)
	}
}

// flushSoon is for a caller that must not wait for a slow reader.
func (s *stdio) flushSoon() {
	if !s.dirty.Load() {
		return
	}
	if s.flushing.CompareAndSwap(false, true) {
		go func() {
			defer s.flushing.Store(false)
			s.flush()
		}()
	}
}

// logBuffer holds a program's log until it is reported, and drops what comes too fast.
type logBuffer struct {
	wake chan struct{}

	mu           sync.Mutex
	entries      []jsproto.Log
	held         int // bytes in entries
	dropped      int
	windowEnd    time.Duration
	count, bytes int // in this window
}

func (b *logBuffer) add(level string, label, text []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := now(); at >= b.windowEnd {
		b.windowEnd = at + time.Second
		b.count = len(b.entries)
		b.bytes = b.held
	}
	size := min(len(text), maxLogEntry)
	if b.count >= maxLogEntries || b.bytes+size > maxLogBytes {
		b.dropped++
		return
	}
	b.count = b.count + 1
	b.bytes = b.bytes + size
	b.held = b.held + size
	b.entries = append(
		b.entries,
		jsproto.Log{Level: level, Label: clip(label, maxLogLabel), Text: clip(text, maxLogEntry)},
	)
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func clip(text []byte, limit int) string {
	if len(text) <= limit {
		return string(text)
	}
	return strings.ToValidUTF8(string(text[:limit]), "") + "…"
}

func (b *logBuffer) take() (entries []jsproto.Log, dropped int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	entries = b.entries
	dropped = b.dropped
	b.entries = nil
	b.dropped = 0
	b.held = 0
	return entries, dropped
}

func init() {
	register("output.write", func(t *task, c *op.Call) (any, error) {
		p := t.program
		level := c.String(0)
		switch {
		case !p.Stdio:
			p.logs.add(level, c.Bytes(1), c.Bytes(2))
		case level == "warn" || level == "error":
			p.worker.stdio.write(os.Stderr, c.Bytes(2), c.Bool(3))
		default:
			p.worker.stdio.write(os.Stdout, c.Bytes(2), c.Bool(3))
		}
		return nil, nil
	})
}
