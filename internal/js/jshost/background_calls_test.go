package jshost

import (
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

func TestTheCountOfBackgroundCallsStartsAgainEachPeriod(t *testing.T) {
	var calls backgroundCalls
	began := time.Now()
	for _, step := range []struct {
		after time.Duration
		want  int64
	}{{0, 1}, {jsproto.BackgroundPeriod - 1, 2}, {jsproto.BackgroundPeriod, 1}, {jsproto.BackgroundPeriod + 1, 2}} {
		if got := calls.current(began.Add(step.after)).Add(1); got != step.want {
			t.Errorf("after %v the count is %d, want %d", step.after, got, step.want)
		}
	}
}
