package userns

import "testing"

func TestTheFirstRangeThatIsLargeEnoughIsTaken(t *testing.T) {
	const table = "# note\nother:100000:65536\ndev:200000:1000\ndev:x:65536\n1000:300000:65536\r\ndev:400000:65536"
	if got := firstRange(table, []string{"1000", "dev"}); got != 300000 {
		t.Errorf("got %d, want 300000", got)
	}
	if got := firstRange(table, []string{"de"}); got != 0 {
		t.Errorf("a user with no range got %d", got)
	}
}

func TestHostIDsAreNumberedAsInTheSandbox(t *testing.T) {
	ids := Range{Root: 1000, Rest: 300000}
	for host, want := range map[int]int{1000: 0, 300000: 1, 365534: 65535, 365535: Overflow, 0: Overflow} {
		if got, ok := ids.Inside(host); got != want || ok != (want != Overflow) {
			t.Errorf("%d is %d, %v; want %d", host, got, ok, want)
		}
	}
	if _, ok := (Range{Root: 1000}).Inside(0); ok {
		t.Error("the host's root counts as an id of a sandbox that has only one")
	}
}
