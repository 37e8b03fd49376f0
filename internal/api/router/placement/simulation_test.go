package placement

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	simulatedNodes     = 1000
	simulatedSandboxes = 100_000
	simulatedRouters   = 8
	// The routers get a sandbox each step, and a node's report once in as many steps as take a second.
	stepsASecond = 2000
	gibibyte     = 1 << 30
)

// simulation runs the routers' Picker and Gauge against nodes that only count.
type simulation struct {
	random  *rand.Rand
	nodes   []Load
	indexes []int
	gauges  [simulatedRouters][simulatedNodes]Gauge

	askedAgain, refused int
}

// mixedSize has a mean of 1.25 GiB.
func (s *simulation) mixedSize() int64 {
	halves := []int64{1, 1, 1, 1, 1, 1, 1, 4, 4, 10}
	return halves[s.random.IntN(len(halves))] * gibibyte / 2
}

// simulate gives the nodes so much memory that the sandboxes ask for that share of it.
func simulate(share float64) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(1, 2))}
	memory := int64(1.25 * gibibyte * simulatedSandboxes / simulatedNodes / share)
	for node := range simulatedNodes {
		s.nodes = append(s.nodes, Load{MaxSandboxes: 1000, MaxMemoryBytes: memory})
		s.indexes = append(s.indexes, node)
		s.report(node, time.Time{})
	}
	for step := range simulatedSandboxes {
		now := time.Unix(1, 0).Add(time.Duration(step) * time.Second / stepsASecond)
		if node := step % stepsASecond; node < simulatedNodes {
			s.report(node, now)
		}
		s.place(&s.gauges[s.random.IntN(simulatedRouters)], s.mixedSize(), now)
	}
	return s
}

func (s *simulation) report(node int, now time.Time) {
	for router := range s.gauges {
		s.gauges[router][node].Report(s.nodes[node], s.nodes[node].Sandboxes, now)
	}
}

func (s *simulation) place(gauges *[simulatedNodes]Gauge, size int64, now time.Time) {
	picker := Picker[int]{Draw: AtRandom(s.indexes, s.random), LoadOf: func(i int) Load { return gauges[i].Load() }}
	for tries := 0; ; tries++ {
		node, ok := picker.Next()
		if !ok {
			s.refused++
			return
		}
		if tries == 1 {
			s.askedAgain++
		}
		claim := gauges[node].Claim("tenant")
		if load := &s.nodes[node]; load.MemoryBytes+size <= load.MaxMemoryBytes {
			load.Sandboxes++
			load.MemoryBytes += size
			claim.Grant(now)
			return
		}
		gauges[node].Withdraw(claim)
	}
}

func TestTheManualHasTheSpreadAndTheRefusalsOfAThousandNodes(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/cluster.md")
	if err != nil {
		t.Error(err)
	}
	for _, share := range []float64{0.5, 0.9, 0.99} {
		s := simulate(share)
		var percents []float64
		for _, node := range s.nodes {
			percents = append(percents, 100*node.share())
		}
		slices.Sort(percents)
		least, median, most := percents[0], percents[simulatedNodes/2], percents[simulatedNodes-1]
		row := fmt.Sprintf("| %.0f%% | %.1f%% | %.1f%% | %.1f%% | %d | %d |",
			100*share, least, median, most, s.askedAgain, s.refused)
		t.Log(row)
		if !strings.Contains(string(manual), row) {
			t.Errorf("docs/cluster.md lacks the row %s", row)
		}
		if most > 1.2*median || share <= 0.9 && s.refused > 0 {
			t.Errorf("uneven, or refused with room to spare: %s", row)
		}
	}
}
