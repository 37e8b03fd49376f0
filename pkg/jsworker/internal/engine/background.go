//go:build v8

package engine

import (
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// An isolate's root task loads the program, and then runs its background work: what the module's top level began,
// and what requests left pending when they finished. So a pool or a queue that one request starts serves the next.

// maxInherited is how many of the files and codecs that finished requests left open stay so.
const maxInherited = 16

// possession is something in Go that a task must release when it ends.
type possession struct {
	owner   *task // nil once it is released
	release func()
}

// Own implements op.Task.
func (t *task) Own(release func()) (disown func()) {
	owned := &possession{release: release}
	t.take(owned)
	return owned.disown
}

func (t *task) take(owned *possession) {
	if t.possessions == nil {
		t.possessions = map[*possession]struct{}{}
	}
	t.possessions[owned] = struct{}{}
	owned.owner = t
}

func (p *possession) disown() {
	if p.owner != nil {
		delete(p.owner.possessions, p)
		p.owner = nil
	}
}

// newRoot makes the task that loads the program. Limits meant for a quick request would leave no time for that.
func (iso *isolate) newRoot() *task {
	const timeForEachMiB = 200 * time.Millisecond
	leastCPUTime := time.Second + time.Duration(iso.program.sourceBytes>>20)*timeForEachMiB
	leastWallClock := 3 * leastCPUTime
	root := iso.program.newTask()
	root.isolate = iso
	root.cpu = min(0, iso.program.Limits.CPUTime-leastCPUTime)
	if root.deadline != 0 {
		root.deadline = max(root.deadline, root.arrived+leastWallClock)
	}
	return root
}

// renewBudget gives background work the CPU time of one request. Hold iso.guard.
func (iso *isolate) renewBudget(at time.Duration) {
	iso.root.cpu = 0
	iso.renewAt = at + jsproto.BackgroundPeriod
}

// handOver gives all that a finishing task has pending to the root task, and reports whether it could.
func (t *task) handOver() bool {
	iso := t.isolate
	root := iso.root
	servesRequests := t.program.Profile == jsproto.ProfileFunction && !t.program.Pool.SingleUse
	if !servesRequests || root.ended || t.overdue(now()) {
		return false
	}
	iso.guard.Lock()
	t.handedOver = true
	iso.guard.Unlock()
	if t.pending > len(t.timers) {
		t.cancel = nil // its ops run on
	}
	root.pending += t.pending
	t.pending = 0
	for timer := range t.timers {
		root.addTimer(timer)
	}
	t.timers = nil
	for id, channel := range t.channels {
		root.addChannel(id, channel)
	}
	t.channels = nil
	if len(t.possessions) > 0 {
		iso.inherit(t.possessions)
		t.possessions = nil
	}
	return true
}

// inherit keeps the latest possessions, since most that are left open have only been forgotten.
func (iso *isolate) inherit(possessions map[*possession]struct{}) {
	iso.inherited = slices.DeleteFunc(iso.inherited, func(p *possession) bool { return p.owner == nil })
	for owned := range possessions {
		iso.root.take(owned)
		iso.inherited = append(iso.inherited, owned)
	}
	for len(iso.inherited) > maxInherited {
		oldest := iso.inherited[0]
		iso.inherited = iso.inherited[1:]
		oldest.disown()
		oldest.release()
	}
}

// stopBackground ends background work that broke a limit. The module's state may be waiting for that work for
// good, so the isolate takes no more tasks, and ends after those that it has.
func (iso *isolate) stopBackground(why *failure) {
	if iso.root.end() {
		iso.program.logs.add(jsproto.LevelDropped, nil, []byte(why.message))
		iso.program.remove(iso, why)
	}
}

// isSpent says whether the isolate has lost its background work and finished its last task.
func (iso *isolate) isSpent() bool { return iso.root.ended && len(iso.tasks) == 0 }
