package telemetry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// A function's latest entries are kept up to tailBytes. While they are followed, a whole burst must fit.
	tailBytes     = 64 << 10
	followedBytes = 2 * consoleBurst
	maxFollowers  = 16
)

// ErrTooManyFollowers says that a function's log has as many followers as it may.
var ErrTooManyFollowers = errors.New("too many clients follow this function's log")

// Tail is the latest entries of one function's log, each a line of JSON.
type Tail struct {
	mu        sync.Mutex
	lines     [][]byte
	first     int // how many lines have been dropped
	size      int
	followers map[chan struct{}]bool // each is told of a change
	closed    bool
}

// Write takes one line. It never waits for a follower.
func (t *Tail) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines, bytes.Clone(line))
	t.size += len(line)
	t.trimAndNotify()
	return len(line), nil
}

// Close ends the following of it.
func (t *Tail) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	t.trimAndNotify()
}

func (t *Tail) trimAndNotify() {
	limit := tailBytes
	if len(t.followers) > 0 {
		limit = followedBytes
	}
	for t.size > limit && len(t.lines) > 1 {
		t.size -= len(t.lines[0])
		t.lines[0] = nil
		t.lines = t.lines[1:]
		t.first++
	}
	for changed := range t.followers {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

// Latest returns the lines that are kept.
func (t *Tail) Latest() []byte {
	text, _, _ := t.since(-1)
	return text
}

// since returns the lines from a number on, or with -1 all, and the number of the next.
func (t *Tail) since(number int) (text []byte, next int, closed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if 0 <= number && number < t.first {
		const notice = `{"time":%q,"level":"WARN","msg":"this client fell behind","dropped":%d}` + "\n"
		text = fmt.Appendf(nil, notice, time.Now().Format(time.RFC3339Nano), t.first-number)
	}
	for _, line := range t.lines[max(number-t.first, 0):] {
		text = append(text, line...)
	}
	return text, t.first + len(t.lines), t.closed
}

// Follow sends the lines that are kept, even if there are none, and then new ones, until ctx ends or Close.
func (t *Tail) Follow(ctx context.Context, send func(lines []byte) error) error {
	changed, err := t.addFollower()
	if err != nil {
		return err
	}
	defer t.removeFollower(changed)
	for position := -1; ; {
		text, next, closed := t.since(position)
		position = next
		if err := send(text); err != nil || closed {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
	}
}

func (t *Tail) addFollower() (chan struct{}, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.followers) >= maxFollowers {
		return nil, ErrTooManyFollowers
	}
	if t.followers == nil {
		t.followers = map[chan struct{}]bool{}
	}
	changed := make(chan struct{}, 1)
	t.followers[changed] = true
	return changed, nil
}

func (t *Tail) removeFollower(changed chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.followers, changed)
	t.trimAndNotify()
}
