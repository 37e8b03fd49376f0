package workerpool

import (
	"errors"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// A thread that wakes behind one that loops waits for the scheduler's next tick, which is milliseconds away.
// So a program that has just run into a limit gives way: any other thread takes its core at once.
const (
	givesWayFor = 10 * time.Second
	// A program that wants a core, and gets less than leastCPUTime in a turn, has its usual share in the next.
	turnLength   = 100 * time.Millisecond
	leastCPUTime = 10 * time.Millisecond
	// Passing on a body is the host's work, so meanwhile that is paced too, in steps that hold a core only briefly.
	pacedBytesPerSecond = 64 << 20
	// The spare that replaces its worker gives way for about as long as it takes to start.
	spareGivesWayFor = 300 * time.Millisecond
)

// noteFailure has the program give way, if it was a limit on its work that failed a request.
func (p *Program) noteFailure(err error) {
	failure, ok := errors.AsType[*jshost.Failure](err)
	if !ok {
		return
	}
	switch failure.Code {
	case jsproto.CodeCPULimit, jsproto.CodeTimeout, jsproto.CodeHeapLimit:
		p.giveWay()
	}
}

func (p *Program) giveWay() {
	p.givesWayUntil.Store(new(time.Now().Add(givesWayFor)))
	select {
	case p.overran <- struct{}{}:
	default:
	}
}

func (p *Program) mustGiveWay() bool {
	until := p.givesWayUntil.Load()
	return until != nil && time.Now().Before(*until)
}

// paceBody waits for as long as a chunk of this size is worth, if the program must give way.
func (r *Response) paceBody(size int) {
	if !r.program.mustGiveWay() {
		return
	}
	r.owedPause += time.Duration(size) * time.Second / pacedBytesPerSecond
	if r.owedPause >= time.Millisecond {
		time.Sleep(r.owedPause)
		r.owedPause = 0
	}
}

// giveWayWhileStarting is for a spare, which nothing waits for until it is taken.
func (w *worker) giveWayWhileStarting() {
	<-w.started
	if w.err == nil && w.Cores != nil {
		end := time.Now().Add(spareGivesWayFor)
		takeTurns(w.Cores, w.taken, func() bool { return time.Now().Before(end) })
	}
}

// governPriority returns when the worker has ended.
func (p *Program) governPriority(cores jshost.Cores, ended <-chan struct{}) {
	for {
		for p.mustGiveWay() {
			if !takeTurns(cores, ended, p.mustGiveWay) {
				return
			}
		}
		select {
		case <-p.overran:
		case <-ended:
			return
		}
	}
}

// takeTurns has a worker give way for as long as it must, but not starve. It reports whether it can do so again.
func takeTurns(cores jshost.Cores, ended <-chan struct{}, must func() bool) bool {
	defer func() { _ = cores.GiveWay(false) }() // if this fails, the worker is gone
	for starved := false; must(); {
		// On a kernel that cannot do this, the worker still has its limits.
		if err := cores.GiveWay(!starved); err != nil {
			return false
		}
		before := cores.CPUTime()
		if !sleep(ended, turnLength) {
			return false
		}
		starved = cores.CPUTime()-before < leastCPUTime && cores.WantsCPU()
	}
	return true
}
