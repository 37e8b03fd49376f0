//go:build v8

package engine

import (
	"slices"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// busy describes an isolate as its pool sees it.
type busy struct {
	load, queued int
	behind       bool
}

// fullGrownPool has prepared isolates whose loops do not run, and may start no more.
func fullGrownPool(pool jsproto.Pool, isolates ...busy) *program {
	pool.Max = len(isolates)
	p := &program{pool: withDefaults(pool)}
	for _, state := range isolates {
		iso := newIsolate(p)
		iso.prepared = true
		iso.load = state.load
		iso.behind = state.behind
		for range state.queued {
			iso.starts.push(&task{program: p, isolate: iso})
		}
		p.isolates = append(p.isolates, iso)
	}
	return p
}

func TestWhichIsolateGetsATask(t *testing.T) {
	const refused = -1
	for name, test := range map[string]struct {
		isolates []busy
		want     int
	}{
		"the oldest that keeps up":  {[]busy{{load: 3}, {}}, 0},
		"not one that is full":      {[]busy{{load: 4}, {load: 3}}, 1},
		"not one that is behind":    {[]busy{{behind: true}, {load: 3}}, 1},
		"the shortest queue":        {[]busy{{load: 2, queued: 2}, {load: 3, queued: 1}}, 1},
		"the least loaded if full":  {[]busy{{load: 6}, {load: 5}, {load: 7}}, 1},
		"a full one before a late":  {[]busy{{load: 1, behind: true}, {load: 9}}, 1},
		"none at the absolute most": {[]busy{{load: maxTasksPerIsolate}}, refused},
	} {
		t.Run(name, func(t *testing.T) {
			p := fullGrownPool(jsproto.Pool{TasksPerIsolate: 4}, test.isolates...)
			if got := slices.Index(p.isolates, p.choose()); got != test.want {
				t.Errorf("got isolate %d, want %d", got, test.want)
			}
		})
	}
}

func TestASingleUseIsolateIsNeverShared(t *testing.T) {
	p := fullGrownPool(jsproto.Pool{SingleUse: true, TasksPerIsolate: 4}, busy{load: 1})
	if p.choose() != nil {
		t.Error("it got a second task")
	}
}

func TestTasksLeaveABusyIsolateOnlyAfterAWait(t *testing.T) {
	p := fullGrownPool(jsproto.Pool{}, busy{load: 3, queued: 2}, busy{})
	slow := p.isolates[0]
	idle := p.isolates[1]
	p.rebalance(slow, maxStartWait-1, maxStartWait)
	if slow.starts.len() != 2 {
		t.Fatal("they left too soon")
	}
	p.rebalance(slow, maxStartWait, maxStartWait)
	if slow.load != 1 || idle.load != 2 || idle.starts.len() != 2 {
		t.Errorf("the loads are %d and %d, with %d moved", slow.load, idle.load, idle.starts.len())
	}
}

func TestShortEventsKeepToAsManyIsolatesAsThereAreCores(t *testing.T) {
	p := fullGrownPool(jsproto.Pool{Cores: 2}, busy{load: 3, queued: 3}, busy{load: 2, queued: 2}, busy{})
	if got := slices.Index(p.isolates, p.choose()); got != 1 {
		t.Errorf("a task went to isolate %d", got)
	}
	p.rebalance(p.isolates[0], maxStartWait, 0)
	if p.isolates[0].starts.len() != 3 {
		t.Error("tasks left an isolate that was only busy")
	}
	p.rebalance(p.isolates[0], maxStartWait, maxStartWait)
	if p.isolates[0].starts.len() != 0 || p.isolates[2].starts.len() == 0 {
		t.Error("the third isolate took nothing from one that was held up")
	}
}

func TestAnIdlePoolShrinksToItsMinimum(t *testing.T) {
	p := fullGrownPool(jsproto.Pool{Min: 2, IdleTimeout: time.Nanosecond}, busy{}, busy{}, busy{}, busy{load: 1})
	before := slices.Clone(p.isolates)
	p.maintain()
	if !slices.Equal(p.isolates, []*isolate{before[0], before[3]}) {
		t.Errorf("%d are left, and not just the oldest and the busy one", len(p.isolates))
	}
	if !before[1].dismissed.Load() || !before[2].dismissed.Load() {
		t.Error("an isolate left the pool and was not told to end")
	}
}

func TestIDsWrapAroundThoseInUse(t *testing.T) {
	iso := newIsolate(&program{})
	iso.lastID = maxID
	iso.tasks[1] = &task{}
	iso.channels[2] = &channel{}
	if id := iso.newID(); id != 3 {
		t.Errorf("got %d", id)
	}
}
