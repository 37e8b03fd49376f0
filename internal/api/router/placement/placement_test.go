package placement

import (
	"slices"
	"strconv"
	"testing"
	"time"
)

// order lists the nodes that are asked when each refuses. A node is the number of its ten places that are taken.
func order(nodes ...int) (asked []int) {
	loadOf := func(taken int) Load { return Load{Sandboxes: taken, MaxSandboxes: 10, MaxMemoryBytes: 1} }
	picker := Picker[int]{Draw: InOrder(nodes), LoadOf: loadOf}
	for node, ok := picker.Next(); ok; node, ok = picker.Next() {
		asked = append(asked, node)
	}
	return asked
}

func TestTheBetterOfTwoIsAskedFirstAndTheFullLast(t *testing.T) {
	if got := order(10, 7, 3, 9, 1); !slices.Equal(got, []int{3, 7, 1, 9, 10}) {
		t.Errorf("asked %v", got)
	}
	if got := order(make([]int, 100)...); len(got) != MaxTries {
		t.Errorf("asked %d nodes", len(got))
	}
}

func TestAClaimCountsUntilAReportThatWasAskedForAfterItsGrant(t *testing.T) {
	var gauge Gauge
	check := func(when string, want int) {
		t.Helper()
		if got := gauge.Load().Sandboxes; got != want {
			t.Errorf("%s: %d sandboxes, want %d", when, got, want)
		}
	}
	claim := gauge.Claim("acme")
	gauge.Withdraw(gauge.Claim("acme"))
	check("claimed", 1)
	gauge.Report(Load{Sandboxes: 1}, 0, time.Unix(1, 0))
	check("reported as starting", 1)
	claim.Grant(time.Unix(3, 0))
	gauge.Report(Load{}, 0, time.Unix(2, 0))
	check("after an older report", 1)
	gauge.Report(Load{}, 0, time.Unix(4, 0))
	check("after a later one", 0)
}

func TestANodeThatLeavesDoesNotChangeTheRankOfOthers(t *testing.T) {
	all := []int{1, 2, 3, 4, 5, 6}
	fewer := []int{6, 5, 4, 2, 1}
	Rank(all, "key", strconv.Itoa)
	Rank(fewer, "key", strconv.Itoa)
	if rest := slices.DeleteFunc(all, func(node int) bool { return node == 3 }); !slices.Equal(rest, fewer) {
		t.Errorf("%v became %v", rest, fewer)
	}
}
