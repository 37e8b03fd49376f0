package agent

import (
	"sync"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/headroom"
)

const (
	// The guard looks often enough for a sandbox that writes this much in a second.
	fastestBytes  = 8 << 30
	fastestInodes = 1 << 20

	shortestLook = time.Millisecond
	// sleepersLook keeps sandboxes whose processes sleep from taking the host's CPU for as long as its disk is full.
	sleepersLook = 20 * time.Millisecond
	// cpuCounterLag is more than the kernel's slowest tick, by which its CPU counters move.
	cpuCounterLag = 20 * time.Millisecond
	// allocationLag is how long an approved fallocate may take to show in the free space.
	allocationLag = 250 * time.Millisecond
)

// diskGuard keeps a sandbox with no disk of its own from filling the host's. While the sandbox has
// processes it watches the free space, and kills them if they dig into the reserve. A nil one does nothing.
type diskGuard struct {
	cgroups  *cgroups
	supplies func() (bytes, inodes headroom.Supply, err error) // measures the disk
	busy     func() bool                                       // whether the sandbox has a process
	killAll  func()
	started  chan struct{}

	mutex         sync.Mutex
	bytes, inodes account
	stops         int // how many times it has killed the processes
	cpuTime       int64
	lastRan       time.Time
	sharedBefore  int64 // the sandbox's shared memory when the disk became low
	promised      int64 // to fallocate, since promisedAt
	promisedAt    time.Time
}

// startDiskGuard guards the disk that holds an open file. Only PID 1 may call it.
func startDiskGuard(file int, cgroups *cgroups, busy func() bool) (*diskGuard, error) {
	g := &diskGuard{
		cgroups:  cgroups,
		supplies: func() (bytes, inodes headroom.Supply, err error) { return headroom.Of(file) },
		busy:     busy,
		killAll:  func() { _ = syscall.Kill(-1, syscall.SIGKILL) },
		started:  make(chan struct{}, 1),
	}
	if _, _, err := g.measure(false); err != nil {
		return nil, err
	}
	go g.watch()
	return g, nil
}

// diskState is what a command needs to know of the guard as it starts.
type diskState struct {
	stops int
	// noGrowth is for a sandbox that was stopped and went on digging. Each command would take
	// a little more before the guard saw it, so the kernel is told to let it grow no file.
	noGrowth bool
}

// beforeCommand charges nobody for what went while the sandbox had no process.
func (g *diskGuard) beforeCommand() diskState {
	if g == nil {
		return diskState{}
	}
	wasBusy := g.busy()
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if !wasBusy {
		_, _, _ = g.measure(false) // the watch meets the same error
	}
	return diskState{stops: g.stops, noGrowth: g.bytes.offender && g.bytes.room() < 0}
}

// afterFork begins the watch, unless it is under way.
func (g *diskGuard) afterFork() {
	if g == nil {
		return
	}
	select {
	case g.started <- struct{}{}:
	default:
	}
}

// ended says whether the guard is why a command that began in a state has ended with a status.
func (g *diskGuard) ended(began diskState, status syscall.WaitStatus) bool {
	if g == nil {
		return false
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	const signalBase = 128 // a shell passes its child's signal on as a status
	tooLarge := status.Signal() == syscall.SIGXFSZ || status.ExitStatus() == signalBase+int(syscall.SIGXFSZ)
	killed := g.stops > began.stops && status.Signal() == syscall.SIGKILL
	return killed || (began.noGrowth && tooLarge)
}

func (g *diskGuard) watch() {
	for range g.started {
		for busy := true; busy; {
			time.Sleep(g.timeToNextLook())
			busy = g.busy()
			g.look() // also once after the last process has gone
		}
	}
}

func (g *diskGuard) timeToNextLook() time.Duration {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	shortest := shortestLook
	if g.bytes.room() <= 0 && time.Since(g.lastRan) > time.Second {
		shortest = sleepersLook
	}
	return max(shortest, min(g.bytes.timeToFloor(fastestBytes), g.inodes.timeToFloor(fastestInodes)))
}

// look kills the sandbox's processes if they have taken too much.
func (g *diskGuard) look() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if cpuTime := g.cgroups.cpuTime(); cpuTime != g.cpuTime {
		g.cpuTime = cpuTime
		g.lastRan = time.Now()
	}
	tookBytes, tookInodes, err := g.measure(time.Since(g.lastRan) < cpuCounterLag)
	if err != nil {
		return // a disk that cannot be measured cannot be written either
	}
	tooManyBytes := tookBytes && g.bytes.overdrawn(g.written())
	tooManyInodes := tookInodes && g.inodes.overdrawn(0)
	if tooManyBytes || tooManyInodes {
		g.killAll()
		g.stops++
		g.bytes.noteStop()
		g.inodes.noteStop()
	}
}

// measure needs the mutex. It reports which debts grew.
func (g *diskGuard) measure(ran bool) (tookBytes, tookInodes bool, err error) {
	bytes, inodes, err := g.supplies()
	if err != nil {
		return false, false, err
	}
	wasLow := g.bytes.isLow()
	tookBytes = g.bytes.record(bytes, ran)
	tookInodes = g.inodes.record(inodes, ran)
	if g.bytes.isLow() && !wasLow {
		_, g.sharedBefore = g.cgroups.pagesWritten()
	}
	return tookBytes, tookInodes, nil
}

// written is how much the sandbox is seen to have written lately. On a tmpfs, that shows as shared memory.
func (g *diskGuard) written() int64 {
	unsynced, shared := g.cgroups.pagesWritten()
	return unsynced + max(shared-g.sharedBefore, 0)
}

// approve says whether an fallocate of so many bytes leaves the reserve alone.
func (g *diskGuard) approve(bytes int64) bool {
	for {
		approved, wait := g.promise(bytes)
		if wait <= 0 {
			return approved
		}
		time.Sleep(wait)
	}
}

// promise asks for a wait if the answer depends on whether earlier promises have been used.
func (g *diskGuard) promise(bytes int64) (approved bool, wait time.Duration) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	supply, _, err := g.supplies()
	// In the reserve a small one passes, as a write would, and counts towards the debt.
	small := min(g.bytes.line/evidenceShare, supply.Free-g.bytes.line/2)
	room := max(supply.Free-g.bytes.line, small)
	if err != nil || bytes > room {
		return false, 0
	}
	unsettled := allocationLag - time.Since(g.promisedAt)
	if unsettled <= 0 {
		g.promised = 0
	}
	if g.promised > 0 && g.promised+bytes > room {
		return false, unsettled
	}
	g.promised += bytes
	g.promisedAt = time.Now()
	return true, 0
}
