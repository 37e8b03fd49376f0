//go:build v8

package engine

import (
	"slices"
	"testing"
	"time"
)

func TestAlarmsComeByTimeAndThenInTheOrderSet(t *testing.T) {
	var a alarms
	var items []*alarm
	for i, at := range []time.Duration{30, 10, 20, 10, 5, 10} {
		items = append(items, &alarm{waiter: i})
		a.set(items[i], at)
	}
	a.cancel(items[4])
	a.cancel(items[4]) // must not remove the alarm that took its place
	if at, ok := a.next(); at != 10 {
		t.Errorf("the next is at %d, %v", at, ok)
	}
	var order []int
	for a.Len() > 0 {
		order = append(order, a.pending[0].waiter)
		a.cancel(a.pending[0])
	}
	if want := []int{1, 3, 5, 2, 0}; !slices.Equal(order, want) {
		t.Errorf("got %v, want %v", order, want)
	}
	if _, ok := a.next(); ok {
		t.Error("an empty heap has a next alarm")
	}
}
