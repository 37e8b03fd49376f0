package agent

import (
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/headroom"
)

// dig lowers the free space one unit at a time, and returns what is left when the sandbox would be stopped.
func dig(a *account, reserve int64, ran bool, written int64) (left int64) {
	for left = a.free - 1; left > 0; left-- {
		if a.record(headroom.Supply{Free: left, Reserve: reserve}, ran) && a.overdrawn(written) {
			a.noteStop()
			break
		}
	}
	return left
}

func accountWith(free, reserve int64) *account {
	a := &account{}
	a.record(headroom.Supply{Free: free, Reserve: reserve}, false)
	return a
}

func TestAWriterIsStoppedBeforeANeighbourThatOnlyRuns(t *testing.T) {
	writer := dig(accountWith(10_000, 1600), 1600, true, 1000)
	neighbour := dig(accountWith(10_000, 1600), 1600, true, 0)
	sleeper := dig(accountWith(10_000, 1600), 1600, false, 0)
	if writer != 1505 || neighbour != 1279 || sleeper != 0 {
		t.Errorf("stopped at %d, %d and %d", writer, neighbour, sleeper)
	}
}

func TestADiskThatWasAlwaysNearlyFullCanBeHalfUsed(t *testing.T) {
	if left := dig(accountWith(800, 1600), 1600, true, 0); left != 319 {
		t.Errorf("stopped at %d", left)
	}
}

func TestAStoppedSandboxGetsLittleMoreUntilItFreesSpace(t *testing.T) {
	a := accountWith(10_000, 1600)
	first := dig(a, 1600, true, 0)
	if second := dig(a, 1600, true, 0); first-second != 76 {
		t.Errorf("stopped at %d, and again at %d", first, second)
	}
	a.record(headroom.Supply{Free: 5000, Reserve: 1600}, true)
	if again := dig(a, 1600, true, 0); again != first {
		t.Errorf("after freeing space, stopped at %d and not %d", again, first)
	}
}

func TestTheGuardLooksMoreOftenAsTheDiskFills(t *testing.T) {
	for free, want := range map[int64]time.Duration{1 << 60: time.Second, 5800: 500 * time.Millisecond} {
		if got := accountWith(free, 1600).timeToFloor(10_000); got != want {
			t.Errorf("with %d free: %v, want %v", free, got, want)
		}
	}
}
