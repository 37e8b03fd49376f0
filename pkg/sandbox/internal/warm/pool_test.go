package warm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// yard counts the spares that exist, from the start of one until it is taken or discarded.
type yard struct {
	*Pool[*part]
	t       *testing.T
	mu      sync.Mutex
	alive   map[string]int
	starts  int
	failure error
}

type part struct {
	yard    *yard
	key     string
	isStale bool
}

func (p *part) IsFresh() bool { return !p.isStale }

func (p *part) Discard() error {
	time.Sleep(5 * time.Millisecond)
	p.yard.count(p.key, -1)
	return nil
}

func (y *yard) count(key string, change int) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.alive[key] += change
	if y.alive[key] == 0 {
		delete(y.alive, key)
	}
	total := 0
	for _, count := range y.alive {
		total += count
	}
	if total > y.size {
		y.t.Errorf("%d spares exist in a pool of %d", total, y.size)
	}
}

func (y *yard) kind(key string) Kind[*part] {
	return Kind[*part]{Key: key, Model: key, Start: func(context.Context) (*part, error) {
		y.mu.Lock()
		y.starts++
		err := y.failure
		y.mu.Unlock()
		if err != nil {
			return nil, err
		}
		y.count(key, 1)
		time.Sleep(30 * time.Millisecond)
		return &part{yard: y, key: key}, nil
	}}
}

// ask makes requests in a burst, and counts those that got a spare.
func (y *yard) ask(key string, requests int) (hits int) {
	for range requests {
		if spare, ok := y.Take(y.kind(key)); ok {
			y.count(spare.key, -1)
			hits++
		}
		y.Refill()
	}
	return hits
}

func (y *yard) expectAfter(wait time.Duration, want string) {
	y.t.Helper()
	time.Sleep(wait)
	y.mu.Lock()
	defer y.mu.Unlock()
	if got := fmt.Sprint(y.alive); got != "map["+want+"]" {
		y.t.Errorf("the spares are %s, want %s", got, want)
	}
}

func withYard(t *testing.T, size int, test func(*yard)) {
	synctest.Test(t, func(t *testing.T) {
		y := &yard{Pool: New[*part](size), t: t, alive: map[string]int{}}
		test(y)
		if err := y.Close(); err != nil {
			t.Error(err)
		}
		y.expectAfter(0, "")
		y.ask("late", 3)
		y.expectAfter(time.Second, "")
	})
}

func TestSparesFollowDemandAndKindsShareThePool(t *testing.T) {
	withYard(t, 6, func(y *yard) {
		y.ask("a", 1)
		y.expectAfter(time.Second, "")
		y.ask("a", 1)
		y.expectAfter(time.Second, "a:1")
		y.ask("a", 9)
		y.expectAfter(time.Second, "a:6")
		y.ask("b", 9)
		y.expectAfter(time.Second, "a:3 b:3")
		y.Forget(func(model any) bool { return model == "a" })
		y.expectAfter(time.Second, "b:6")
	})
}

func TestOnlyKeptSparesOutlastALull(t *testing.T) {
	withYard(t, 8, func(y *yard) {
		if err := y.Keep(y.t.Context(), y.kind("kept"), 2); err != nil {
			y.t.Fatal(err)
		}
		y.expectAfter(0, "kept:2")
		y.ask("kept", 3)
		y.ask("other", 2)
		for i := range 2 * maxKinds {
			y.ask(fmt.Sprint("once", i), 1)
		}
		y.expectAfter(time.Second, "kept:4 other:1")
		y.expectAfter(2*idleLife, "kept:2")
	})
}

func TestAStaleSpareIsReplacedAndNeverHandedOut(t *testing.T) {
	withYard(t, 1, func(y *yard) {
		y.ask("a", 2)
		y.expectAfter(time.Second, "a:1")
		y.Pool.mu.Lock()
		y.shelves[0].ready[0].isStale = true
		y.Pool.mu.Unlock()
		if y.ask("a", 1) != 0 {
			y.t.Error("a stale spare was handed out")
		}
		y.expectAfter(time.Second, "a:1")
		if y.ask("a", 2) != 1 {
			y.t.Error("one spare did not serve exactly one of two requests")
		}
		time.Sleep(headStart + time.Millisecond) // Close meets a start that is under way
	})
}

func TestAStartThatFailsWaitsForTheNextRequest(t *testing.T) {
	withYard(t, 1, func(y *yard) {
		y.failure = errors.New("no room")
		if err := y.Keep(y.t.Context(), y.kind("a"), 1); !errors.Is(err, y.failure) {
			y.t.Errorf("got %v, want the start's error", err)
		}
		y.expectAfter(time.Hour, "")
		if y.starts != 1 {
			y.t.Errorf("it tried %d starts, want 1", y.starts)
		}
		y.failure = nil
		y.ask("a", 1)
		y.expectAfter(time.Second, "a:1")
	})
}
