package agent

import (
	"strconv"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/headroom"
)

// guardedDisk is a guard over a disk whose free space the test sets. Its reserve begins at 1600.
type guardedDisk struct {
	*diskGuard
	folder cgroupFolder
	free   int64
	kills  int
}

func newGuardedDisk(t *testing.T) *guardedDisk {
	disk := &guardedDisk{folder: newCgroupFolder(t, v2), free: 10_000}
	disk.diskGuard = &diskGuard{
		cgroups: disk.folder.cgroups,
		supplies: func() (bytes, inodes headroom.Supply, err error) {
			return headroom.Supply{Free: disk.free, Reserve: 1600}, headroom.Supply{}, nil
		},
		busy:    func() bool { return false },
		killAll: func() { disk.kills++ },
	}
	disk.beforeCommand()
	return disk
}

// runUntil has the sandbox use the CPU while the free space falls.
func (d *guardedDisk) runUntil(free int64) {
	d.folder.write("cpu.stat", "usage_usec "+strconv.FormatInt(d.cpuTime+1, 10))
	d.free = free
	d.look()
}

func TestTheGuardKillsASandboxThatDigsIntoTheReserveAndSaysSo(t *testing.T) {
	disk := newGuardedDisk(t)
	began := disk.beforeCommand()
	killed := syscall.WaitStatus(syscall.SIGKILL)
	disk.runUntil(1600)
	expect(t, "kills above the reserve", disk.kills, 0)
	expect(t, "blamed for another's kill", disk.ended(began, killed), false)
	disk.runUntil(1000)
	expect(t, "kills within the reserve", disk.kills, 1)
	expect(t, "blamed for its kill", disk.ended(began, killed), true)
	expect(t, "blamed for a plain exit", disk.ended(began, 0), false)
}

func TestASandboxThatSleepsIsNotChargedForAFillingDisk(t *testing.T) {
	disk := newGuardedDisk(t)
	disk.free = 100
	disk.look()
	expect(t, "kills", disk.kills, 0)
}

func TestBeneathTheFloorAStoppedSandboxMayGrowNoFileUntilThereIsRoom(t *testing.T) {
	disk := newGuardedDisk(t)
	disk.runUntil(700)
	began := disk.beforeCommand()
	expect(t, "no growth", began.noGrowth, true)
	expect(t, "blamed for SIGXFSZ", disk.ended(began, syscall.WaitStatus(syscall.SIGXFSZ)), true)
	disk.free = 5000
	expect(t, "no growth once there is room", disk.beforeCommand().noGrowth, false)
}

func TestAllocationsShareTheRoomAboveTheReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := newGuardedDisk(t)
		expect(t, "more than the room", disk.approve(8401), false)
		expect(t, "most of the room", disk.approve(8000), true)
		// The second is asked for before the first shows in the free space.
		_, wait := disk.promise(8000)
		expect(t, "wait", wait, allocationLag)
		time.Sleep(wait)
		disk.free -= 8000
		expect(t, "as much again", disk.approve(8000), false)
		expect(t, "the rest", disk.approve(400), true)
	})
}
