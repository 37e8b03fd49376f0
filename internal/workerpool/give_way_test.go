package workerpool

import (
	"slices"
	"testing"
	"time"
)

// scriptedCores gets no CPU time while it gives way, as on a busy host.
type scriptedCores struct {
	wants    bool
	settings []bool
	used     time.Duration
}

func (c *scriptedCores) GiveWay(yes bool) error {
	c.settings = append(c.settings, yes)
	return nil
}

func (c *scriptedCores) CPUTime() time.Duration {
	if !c.settings[len(c.settings)-1] {
		c.used += turnLength
	}
	return c.used
}

func (c *scriptedCores) WantsCPU() bool { return c.wants }

func TestAWorkerThatGivesWayIsNotStarved(t *testing.T) {
	for wantsCPU, want := range map[bool][]bool{true: {true, false, true, false}, false: {true, true, true, false}} {
		cores := &scriptedCores{wants: wantsCPU}
		takeTurns(cores, nil, func() bool { return len(cores.settings) < 3 })
		if !slices.Equal(cores.settings, want) {
			t.Errorf("wanting a core is %v, and it gave way like this: %v", wantsCPU, cores.settings)
		}
	}
}
