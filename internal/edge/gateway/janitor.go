package gateway

import (
	"cmp"
	"slices"
	"time"
)

// tend shrinks idle functions to nothing, and shares out the isolates that the gateway may have.
func (g *Gateway) tend() {
	ticker := time.NewTicker(min(max(g.options.Pool.IdleTimeout/4, 10*time.Millisecond), time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-g.ctx.Done():
			return
		case now := <-ticker.C:
			versions := g.versions()
			for _, v := range versions {
				v.tend(now)
			}
			g.limitGrowth(versions)
		}
	}
}

func countIsolates(versions []*version) (total int) {
	for _, v := range versions {
		if s := v.state(); s.instance != nil {
			total += max(s.stats.Isolates, 1)
		}
	}
	return total
}

func (g *Gateway) limitGrowth(versions []*version) {
	free := MaxIsolates
	if g.hostIsShortOfMemory() {
		free = 0
	} else if limit := g.options.Pool.GlobalMax; limit > 0 {
		free = max(limit-countIsolates(versions), 0)
	}
	for _, v := range versions {
		s, pool := v.state(), v.config.Settings.Pool
		if s.instance == nil || !isClosed(s.instance.ready) || s.instance.err != nil {
			continue
		}
		if pool.Max = min(pool.Max, max(s.stats.Isolates, pool.Min, 1)+free); pool.Max != s.instance.allowed {
			s.instance.allowed = pool.Max
			// A worker that has stopped reading must not stall the janitor.
			go func() { _ = s.instance.program.SetPool(pool) }()
		}
	}
}

// makeRoom stops the longest idle workers until the gateway is within its
// limit of isolates, that of the starting version included, and reports whether it is.
func (g *Gateway) makeRoom(starting *version) bool {
	others := slices.DeleteFunc(g.versions(), func(v *version) bool { return v.name == starting.name })
	versions, limit := append(others, starting), g.options.Pool.GlobalMax
	if limit == 0 || countIsolates(versions) <= limit {
		return true
	}
	now, idleSince := time.Now(), map[*version]time.Time{}
	for _, v := range versions {
		idleSince[v] = cmp.Or(v.state().idleSince, now)
	}
	slices.SortFunc(versions, func(a, b *version) int { return idleSince[a].Compare(idleSince[b]) })
	for _, v := range versions {
		if v.state().spare && v.evict() && countIsolates(versions) <= limit {
			return true
		}
	}
	return false
}
