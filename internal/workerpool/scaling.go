package workerpool

import (
	"context"
	"slices"
	"time"
)

// A cold start that has no room looks again every roomPoll, for up to maxRoomWait.
const (
	roomPoll    = 20 * time.Millisecond
	maxRoomWait = 10 * time.Second
)

// scale shrinks idle programs to nothing, and shares out the isolates that the pool may have.
func (pool *Pool) scale() {
	interval := min(max(pool.options.IdleTimeout/4, 10*time.Millisecond), time.Second)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-pool.ctx.Done():
			return
		case now := <-ticker.C:
			programs := pool.programs()
			for _, p := range programs {
				p.scaleIfIdle(now)
			}
			pool.sharing.Lock()
			spare := pool.room().spare
			pool.short.Store(spare <= 0)
			evictForRoom(programs, -spare, now.Add(-interval))
			pool.sharing.Unlock()
			pool.limitGrowth(programs)
		}
	}
}

// scaleIfIdle stops an idle worker, or starts one that the program's minimum asks for.
func (p *Program) scaleIfIdle(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	size := p.config.Settings.Pool
	switch {
	case p.retired || p.active > 0:
	case p.instance == nil && size.Min > 0:
		p.launchLocked(false)
	case size.Min == 0 && now.Sub(p.lastUsed) >= size.IdleTimeout:
		p.stopLocked()
	}
}

// IsAbandoned says whether the program has no worker, and has been idle for too long to be worth its memory.
func (p *Program) IsAbandoned() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	size := p.config.Settings.Pool
	patience := size.IdleTimeout
	if p.pool.short.Load() {
		patience = min(patience, maxBackoff) // any sooner, and a crash loop could shed its delay
	}
	return p.instance == nil && p.active == 0 && size.Min == 0 && time.Since(p.lastUsed) >= patience
}

func countIsolates(programs []*Program) (total int) {
	for _, p := range programs {
		if s := p.State(); s.instance != nil {
			total += max(s.Stats.Isolates, 1)
		}
	}
	return total
}

func (pool *Pool) limitGrowth(programs []*Program) {
	free := MaxIsolates
	if pool.short.Load() {
		free = 0
	} else if limit := pool.options.GlobalMax; limit > 0 {
		free = max(limit-countIsolates(programs), 0)
	}
	for _, p := range programs {
		s := p.State()
		if s.instance != nil && !s.Loading && s.instance.err == nil {
			p.allowGrowth(s.instance, free)
		}
	}
}

// allowGrowth lets an instance that has loaded start some more isolates than it has.
func (p *Program) allowGrowth(in *instance, more int) {
	size := p.config.Settings.Pool
	size.Max = min(size.Max, max(in.stats.Load().Isolates, size.Min, 1)+more)
	if size.Max != in.allowed {
		in.allowed = size.Max
		// A worker that has stopped reading must not stall the scaling of the others.
		go func() { _ = in.loaded.SetPool(size) }()
	}
}

// admit makes room for a program's worker, and counts that as starting if it may start.
// Without evenIfFull, it waits a little for other programs to become idle, and then refuses.
func (pool *Pool) admit(ctx context.Context, starting *Program, evenIfFull bool) error {
	if !pool.fitsGlobalLimit(starting) && !evenIfFull {
		return errTooManyIsolates
	}
	began := time.Now()
	lastChange := began
	for !pool.reserveRoom(evenIfFull) {
		// In a burst of cold starts, those that are on their way will soon be idle, or gone.
		if pool.starting.Load()+pool.leaving.Load() > 0 {
			lastChange = time.Now()
		}
		givesUp := time.Since(lastChange) > pool.options.WaitTimeout || time.Since(began) > maxRoomWait
		if givesUp || !sleep(ctx.Done(), roomPoll) {
			return errNoRoom
		}
	}
	return nil
}

// reserveRoom stops idle workers to keep the reserve. Where none is idle, the new one may take from the reserve.
func (pool *Pool) reserveRoom(evenIfFull bool) bool {
	pool.sharing.Lock()
	defer pool.sharing.Unlock()
	room := pool.room()
	pool.short.Store(room.spare <= 0)
	if room.spare < 1 {
		evictForRoom(pool.programs(), 1-room.spare, time.Now())
	}
	const leastToStart = 2 // the worker, and the launcher of its sandbox
	if room.absolute < leastToStart && !evenIfFull {
		return false
	}
	pool.starting.Add(1)
	return true
}

// fitsGlobalLimit stops the longest idle workers until the pool is within its limit
// of isolates, that of the starting program included, and reports whether it is.
func (pool *Pool) fitsGlobalLimit(starting *Program) bool {
	limit := pool.options.GlobalMax
	if limit == 0 {
		return true
	}
	others := slices.DeleteFunc(pool.programs(), func(p *Program) bool { return p.name() == starting.name() })
	excess := countIsolates(others) + 1 - limit
	for _, idle := range idlest(others, time.Now()) {
		if excess > 0 && idle.evict() > 0 {
			excess -= max(idle.isolates, 1)
		}
	}
	return excess <= 0
}

// evictForRoom stops workers that have been idle since a time, until there is room for some more.
func evictForRoom(programs []*Program, needed int64, since time.Time) {
	if needed <= 0 {
		return
	}
	for _, idle := range idlest(programs, since) {
		needed -= idle.evict()
		if needed <= 0 {
			return
		}
	}
}

// idleProgram has a worker that could go at no loss but a cold start.
type idleProgram struct {
	*Program
	since    time.Time
	isolates int
}

// idlest returns the programs that have been idle since a time, the longest idle first.
func idlest(programs []*Program, since time.Time) (idle []idleProgram) {
	for _, p := range programs {
		if s := p.State(); s.evictable && !s.lastUsed.After(since) {
			idle = append(idle, idleProgram{p, s.lastUsed, s.Stats.Isolates})
		}
	}
	slices.SortFunc(idle, func(a, b idleProgram) int { return a.since.Compare(b.since) })
	return idle
}

// evict stops the program's worker unless a request has come since. It returns for how many that makes room.
func (p *Program) evict() (room int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	in := p.instance
	if p.active > 0 || in == nil {
		return 0
	}
	// The worker's own figure is hostile, so it counts only up to the worker's limit.
	heap := min(max(in.stats.Load().HeapBytes, 0), p.shape.Memory.Bytes())
	room = 1 + heap/workerBytes
	p.pool.leaving.Add(room)
	go func() {
		<-in.ended
		p.pool.leaving.Add(-room)
	}()
	p.stopLocked()
	return room
}
