package agent

import (
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/headroom"
)

// account follows the free bytes or the free inodes of the host's disk, and how far this sandbox may
// have dug into their reserve. The kernel keeps no such count, so a drop is charged to whoever was running.
type account struct {
	free int64
	// line is where the reserve begins. On a disk that was always nearly full, it is half of what was free.
	line int64
	// debt is how much has gone from beneath the line while the sandbox ran.
	debt int64
	// offender says that the sandbox was stopped since the disk last had room.
	offender bool
}

// These are shares of what is free. A sandbox that is seen to write is stopped early,
// so that a neighbour which only happened to run meanwhile never reaches its own limit.
const (
	writerShare   = 16 // the debt at which a sandbox that is seen to write is stopped
	evidenceShare = 64 // how much it must be seen to have written
	suspectShare  = 4  // the debt at which any sandbox is stopped
)

// record takes a new measure, and reports whether the debt grew.
func (a *account) record(now headroom.Supply, ran bool) (grew bool) {
	drop := a.free - now.Free
	a.free = now.Free
	a.line = min(now.Reserve, max(a.line, now.Free/2))
	depth := a.line - a.free
	switch {
	case depth <= 0:
		a.debt = 0
		a.offender = false
	case drop < 0:
		a.debt = max(a.debt+drop, 0)
	case ran && drop > 0:
		a.debt += min(drop, depth)
		return true
	}
	return false
}

// overdrawn says whether to stop a sandbox whose debt has just grown, and that was seen to write so many bytes.
func (a *account) overdrawn(written int64) bool {
	if a.offender || written > a.free/evidenceShare {
		return a.debt > a.free/writerShare
	}
	return a.debt > a.free/suspectShare
}

// noteStop forgives the debt, so that the next command can clean up.
func (a *account) noteStop() {
	a.debt = 0
	a.offender = a.isLow()
}

func (a *account) isLow() bool { return a.free < a.line }

// room is what is left above the floor, which is half of the reserve.
func (a *account) room() int64 { return a.free - a.line/2 }

// timeToFloor is how long the room lasts at a rate per second.
func (a *account) timeToFloor(rate float64) time.Duration {
	const longest = time.Second
	if a.line == 0 { // a file system with no fixed number of inodes
		return longest
	}
	seconds := min(float64(a.room())/rate, longest.Seconds())
	return time.Duration(seconds * float64(time.Second))
}
