package builder

import (
	"bytes"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

const (
	maxLineBytes = 2000
	// Past either of these, what commands print is dropped. The build's own lines never are.
	maxOutputBytes = 1 << 20
	maxOutputLines = 10_000
	linesPerReply  = 500
)

// Line is an entry of a build's log, in E2B's form.
type Line struct {
	Time    time.Time `json:"timestamp"`
	Level   string    `json:"level"`
	Message string    `json:"message"`
	Step    string    `json:"step,omitempty"`
}

type buildLog struct {
	mu          sync.Mutex
	lines       []Line
	outputBytes int
	isFull      bool
}

// readLog gives an empty one for a build that has not run.
func readLog(path string) (*buildLog, error) {
	lines, err := stored.Read[[]Line](path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return &buildLog{lines: lines}, err
}

func (l *buildLog) save(path string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return stored.Write(path, l.lines)
}

// size is about what the log takes when it is saved.
func (l *buildLog) size() (bytes int) {
	const perLine = 80
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.lines {
		bytes += perLine + len(line.Message)
	}
	return bytes
}

func (l *buildLog) from(offset int64) []Line {
	l.mu.Lock()
	defer l.mu.Unlock()
	rest := l.lines[min(offset, int64(len(l.lines))):]
	return append([]Line{}, rest[:min(len(rest), linesPerReply)]...)
}

func (l *buildLog) add(level, step, message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, Line{Time: templates.Now(), Level: level, Message: plain(message), Step: step})
}

// plain cuts a line short, and takes out what a terminal would act on.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return ' '
		}
		return r
	}, text[:min(len(text), maxLineBytes)])
}

func (l *buildLog) addOutput(step, message string) {
	l.mu.Lock()
	l.outputBytes += len(message)
	wasFull := l.isFull
	l.isFull = wasFull || l.outputBytes > maxOutputBytes || len(l.lines) > maxOutputLines
	isFull := l.isFull
	l.mu.Unlock()
	switch {
	case !isFull:
		l.add("info", step, message)
	case !wasFull:
		l.add("warn", step, "the log is full, so what commands print from here on is dropped")
	}
}

// output is a writer that adds a command's lines to the log.
type output struct {
	log     *buildLog
	step    string
	partial []byte
	last    string // is kept when the log is full too, since it often says why the command failed

	lackedSpace bool // a line said so
}

func (o *output) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		o.partial = append(o.partial, piece[:min(len(piece), maxLineBytes-len(o.partial))]...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			o.flush()
		}
	}
	return len(p), nil
}

func (o *output) flush() {
	line := strings.TrimRight(string(o.partial), "\r\n")
	o.partial = o.partial[:0]
	if line != "" {
		o.last = line
		o.lackedSpace = o.lackedSpace || strings.Contains(strings.ToLower(line), "no space left on device")
		o.log.addOutput(o.step, line)
	}
}
