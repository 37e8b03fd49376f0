package workflow

import (
	"fmt"
)

const maxTranscriptBytes = 64 << 20

// Transcript collects console lines, up to a limit.
type Transcript struct {
	lines         []Line
	size, dropped int
}

// Add is an Options.OnOutput.
func (t *Transcript) Add(line Line) {
	t.size += 32 + len(line.Level) + len(line.Message)
	if t.size > maxTranscriptBytes {
		t.dropped++
	} else {
		t.lines = append(t.lines, line)
	}
}

// Lines returns the lines, and a last one that counts any that were left out. It is never nil.
func (t *Transcript) Lines() []Line {
	lines := append([]Line{}, t.lines...)
	if t.dropped > 0 {
		note := fmt.Sprintf("%d more lines are over the limit of %d MiB", t.dropped, maxTranscriptBytes>>20)
		lines = append(lines, Line{Level: "error", Message: note})
	}
	return lines
}
