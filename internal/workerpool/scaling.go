package workerpool

import (
	"cmp"
	"slices"
	"time"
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
	case p.instance == nil:
		if size.Min > 0 {
			p.launchLocked(false)
		}
	case size.Min > 0:
	case p.idleSince.IsZero():
		p.idleSince = now
	case now.Sub(p.idleSince) >= size.IdleTimeout:
		p.stopLocked()
	}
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
	if pool.hostIsShortOfMemory() {
		free = 0
	} else if limit := pool.options.GlobalMax; limit > 0 {
		free = max(limit-countIsolates(programs), 0)
	}
	for _, p := range programs {
		s := p.State()
		if s.instance == nil || s.Loading || s.instance.err != nil {
			continue
		}
		size := p.config.Settings.Pool
		size.Max = min(size.Max, max(s.Stats.Isolates, size.Min, 1)+free)
		if size.Max != s.instance.allowed {
			s.instance.allowed = size.Max
			// A worker that has stopped reading must not stall the scaling of the others.
			go func() { _ = s.instance.loaded.SetPool(size) }()
		}
	}
}

// makeRoom stops the longest idle workers until the pool is within its limit
// of isolates, that of the starting program included, and reports whether it is.
func (pool *Pool) makeRoom(starting *Program) bool {
	programs := slices.DeleteFunc(pool.programs(), func(p *Program) bool { return p.name() == starting.name() })
	programs = append(programs, starting)
	limit := pool.options.GlobalMax
	if limit == 0 || countIsolates(programs) <= limit {
		return true
	}
	now := time.Now()
	idleSince := map[*Program]time.Time{}
	for _, p := range programs {
		idleSince[p] = cmp.Or(p.State().idleSince, now)
	}
	slices.SortFunc(programs, func(a, b *Program) int { return idleSince[a].Compare(idleSince[b]) })
	for _, p := range programs {
		if !p.State().evictable {
			continue
		}
		evicted := p.evict()
		if evicted && countIsolates(programs) <= limit {
			return true
		}
	}
	return false
}

// evict stops the program's worker unless a request has come since.
func (p *Program) evict() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.active > 0 {
		return false
	}
	p.stopLocked()
	return true
}
