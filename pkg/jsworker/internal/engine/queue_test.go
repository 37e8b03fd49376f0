//go:build v8

package engine

import "testing"

func TestAQueueKeepsItsOrderAndReusesItsMemory(t *testing.T) {
	const held = 10
	var q queue[int]
	for i := range held {
		q.push(i)
	}
	for want := range 10_000 {
		if got := q.pop(); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
		q.push(want + held)
	}
	if q.len() != held || cap(q.items) > 8*held {
		t.Errorf("it holds %d items in room for %d", q.len(), cap(q.items))
	}
}

func TestAQueueDoesNotKeepAPoppedItemAlive(t *testing.T) {
	var q queue[*task]
	q.push(&task{})
	q.push(&task{})
	q.pop()
	if q.items[0] != nil {
		t.Error("the popped task is still referred to")
	}
}
