// Package warm decides which spares a pool keeps, and when it starts and discards them.
// What a spare is, and which requests are of one kind, is up to its caller.
package warm

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// maxKinds bounds the kinds of request that are remembered, with or without spares.
	maxKinds = 32
	// idleLife is how long a kind is remembered after its last request.
	idleLife = 5 * time.Minute
	// headStart keeps the start of a spare from slowing the first command of the one that it replaces.
	headStart = 25 * time.Millisecond
)

// Spare is something that was started ahead of its caller.
type Spare interface {
	// IsFresh says whether it is still as good as a new one.
	IsFresh() bool
	Discard() error
}

// Kind describes the requests that the same spares serve.
type Kind[S Spare] struct {
	Key   string
	Start func(context.Context) (S, error)
	// Model is whatever Forget is to know it by.
	Model any
}

// shelf holds the spares of one kind.
type shelf[S Spare] struct {
	Kind[S]
	ready    []S // oldest first
	starting int
	wanted   int // grows with each request that finds none
	pinned   int // what Keep asked for, which stays without requests
	lastUsed time.Time
	failure  error // of the last start; no more are tried until the next request
}

// Pool keeps a bounded number of spares. It is safe for concurrent use.
type Pool[S Spare] struct {
	size       int
	mostAtOnce int // starts, so that half the cores are left to callers
	ctx        context.Context
	cancel     context.CancelFunc
	work       sync.WaitGroup

	mu         sync.Mutex
	shelves    []*shelf[S]
	held       int // spares that are starting, ready or being discarded
	starting   int
	timer      *time.Timer
	isDue      bool          // the timer is set for a refill
	changed    chan struct{} // closed and replaced whenever the pool is tended
	discardErr error         // the last one
}

// New returns a pool that holds at most size spares, and none yet.
func New[S Spare](size int) *Pool[S] {
	p := &Pool[S]{size: size, mostAtOnce: max(1, runtime.GOMAXPROCS(0)/2), changed: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.timer = time.AfterFunc(idleLife, p.onTimer)
	return p
}

// Take returns a spare that is the caller's alone, if one is ready. Call Refill afterwards in either case.
// The first request of a kind gets it no spares, since many have no second. Each later miss doubles them.
func (p *Pool[S]) Take(kind Kind[S]) (spare S, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, isKnown := p.shelfOf(kind)
	for len(s.ready) > 0 {
		spare = s.ready[0]
		s.ready = slices.Delete(s.ready, 0, 1)
		if spare.IsFresh() {
			p.held--
			return spare, true
		}
		p.discard(spare)
	}
	if isKnown {
		s.wanted = min(max(1, 2*s.wanted), p.size)
	}
	var none S
	return none, false
}

// Refill starts the spares that are missing, in a moment.
func (p *Pool[S]) Refill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isDue && p.ctx.Err() == nil {
		p.isDue = true
		p.timer.Reset(headStart)
	}
}

// Keep has the pool hold count spares of a kind, or its share if that is less, and waits until it does.
func (p *Pool[S]) Keep(ctx context.Context, kind Kind[S], count int) error {
	p.mu.Lock()
	s, _ := p.shelfOf(kind)
	s.pinned = count
	s.wanted = count
	for _, stale := range p.takeStale(s) {
		p.discard(stale)
	}
	p.tend()
	p.mu.Unlock()
	for {
		p.mu.Lock()
		isFull := len(s.ready) >= p.shares()[s]
		err := s.failure
		changed := p.changed
		p.mu.Unlock()
		if isFull || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *Pool[S]) takeStale(s *shelf[S]) (stale []S) {
	s.ready = slices.DeleteFunc(s.ready, func(spare S) bool {
		if spare.IsFresh() {
			return false
		}
		stale = append(stale, spare)
		return true
	})
	return stale
}

// Forget drops the kinds whose Model matches, and begins to discard their spares.
func (p *Pool[S]) Forget(matches func(model any) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(func(s *shelf[S]) bool { return matches(s.Model) })
	p.tend()
}

// Close discards all spares, and waits until they are gone. The pool has none from then on.
func (p *Pool[S]) Close() error {
	p.cancel()
	p.Forget(func(any) bool { return true })
	p.work.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer.Stop()
	return p.discardErr
}

// shelfOf notes a request. Like all that follow, it needs the lock.
func (p *Pool[S]) shelfOf(kind Kind[S]) (s *shelf[S], isKnown bool) {
	index := slices.IndexFunc(p.shelves, func(s *shelf[S]) bool { return s.Key == kind.Key })
	if index >= 0 {
		s = p.shelves[index]
	} else {
		s = &shelf[S]{}
		p.add(s)
	}
	s.Kind = kind // later spares start with the latest limits, which the next request most likely has too
	s.lastUsed = time.Now()
	s.failure = nil
	return s, index >= 0
}

// add makes room by dropping the kind that is least in demand. A closed pool adds nothing.
func (p *Pool[S]) add(s *shelf[S]) {
	if p.ctx.Err() != nil {
		return
	}
	if len(p.shelves) == maxKinds {
		least := slices.MinFunc(p.shelves, byDemand)
		p.drop(func(other *shelf[S]) bool { return other == least })
	}
	p.shelves = append(p.shelves, s)
}

func byDemand[S Spare](a, b *shelf[S]) int {
	return cmp.Or(a.pinned-b.pinned, min(a.wanted, 1)-min(b.wanted, 1), a.lastUsed.Compare(b.lastUsed))
}

func (p *Pool[S]) drop(matches func(*shelf[S]) bool) {
	p.shelves = slices.DeleteFunc(p.shelves, func(s *shelf[S]) bool {
		if !matches(s) {
			return false
		}
		p.trim(s, 0)
		return true
	})
}

func (p *Pool[S]) trim(s *shelf[S], most int) {
	for len(s.ready) > most {
		p.discard(s.ready[0])
		s.ready = slices.Delete(s.ready, 0, 1)
	}
}

// shares deals the pool out to the kinds, one spare at a time.
func (p *Pool[S]) shares() map[*shelf[S]]int {
	shares := map[*shelf[S]]int{}
	left := p.size
	for round := range p.size {
		for _, s := range p.shelves {
			if left > 0 && round < s.wanted {
				shares[s]++
				left--
			}
		}
	}
	return shares
}

func (p *Pool[S]) onTimer() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isDue = false
	for _, s := range p.shelves {
		if time.Since(s.lastUsed) >= idleLife {
			s.wanted = s.pinned
		}
	}
	p.drop(func(s *shelf[S]) bool { return time.Since(s.lastUsed) >= idleLife && s.pinned == 0 })
	p.tend()
	if p.ctx.Err() == nil {
		p.timer.Reset(idleLife)
	}
}

// tend brings each kind towards its share.
func (p *Pool[S]) tend() {
	shares := p.shares()
	for _, s := range p.shelves {
		p.trim(s, shares[s])
	}
	for p.starting < p.mostAtOnce && p.held < p.size {
		lacking := slices.DeleteFunc(slices.Clone(p.shelves), func(s *shelf[S]) bool {
			return s.failure != nil || s.stock() >= shares[s]
		})
		if len(lacking) == 0 {
			break
		}
		p.start(slices.MinFunc(lacking, func(a, b *shelf[S]) int { return a.stock() - b.stock() }))
	}
	close(p.changed)
	p.changed = make(chan struct{})
}

func (s *shelf[S]) stock() int { return len(s.ready) + s.starting }

func (p *Pool[S]) start(s *shelf[S]) {
	p.held++
	p.starting++
	s.starting++
	start := s.Start
	p.work.Go(func() {
		spare, err := start(p.ctx)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.starting--
		s.starting--
		switch {
		case err != nil:
			p.held--
			s.failure = err
		case slices.Contains(p.shelves, s):
			s.ready = append(s.ready, spare)
		default:
			p.discard(spare)
		}
		p.tend()
	})
}

// discard frees the spare's place only once it is gone.
func (p *Pool[S]) discard(spare S) {
	p.work.Go(func() {
		err := spare.Discard()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.held--
		p.discardErr = cmp.Or(err, p.discardErr)
		p.tend()
	})
}
