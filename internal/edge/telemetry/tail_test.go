package telemetry

import (
	"bytes"
	"fmt"
	"testing"
)

func TestATailIsBoundedAndAFollowerIsToldWhatItMissed(t *testing.T) {
	const lineBytes = 1 << 10
	var tail Tail
	write := func(lines int) {
		for range lines {
			fmt.Fprintf(&tail, "%*s\n", lineBytes-1, "x")
		}
	}
	write(1000)
	var got [][]byte
	err := tail.Follow(t.Context(), func(lines []byte) error {
		got = append(got, lines)
		if len(got) == 1 {
			write(followedBytes/lineBytes + 7)
			tail.Close()
		}
		return nil
	})
	if err != nil || len(got) != 2 || len(got[0]) != tailBytes {
		t.Fatalf("%d batches, %v", len(got), err)
	}
	notice, rest, _ := bytes.Cut(got[1], []byte("\n"))
	if !bytes.HasSuffix(notice, []byte(`"dropped":7}`)) || len(rest) != followedBytes {
		t.Errorf("got %s and %d bytes", notice, len(rest))
	}
	if kept := len(tail.Latest()); kept != tailBytes {
		t.Errorf("%d bytes are kept with no follower", kept)
	}
}
