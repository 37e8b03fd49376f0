package interpreter

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// maxEventBytes bounds one result or error, in JSON. Kernels send output in small parts.
const maxEventBytes = 16 << 20

// The types of an Event.
const (
	Count   = "number_of_executions"
	Stdout  = "stdout"
	Stderr  = "stderr"
	Result  = "result"
	Failure = "error"
	end     = "end_of_execution"
)

// Event is one thing that a run did, in E2B's form. All of it but Type and Timestamp is the sandbox's word.
type Event struct {
	Type           string `json:"type"`
	ExecutionCount int    `json:"execution_count,omitempty"`
	// Text is that of output, or the plain form of a result.
	Text      *string `json:"text,omitempty"`
	Timestamp int64   `json:"timestamp,omitempty"` // of output, in Unix nanoseconds
	*Formats
	*Error
}

// Formats are the rich forms of a result. PNG, JPEG and PDF are in base64.
type Formats struct {
	// IsMain marks the value of the last expression, as against what the code displayed.
	IsMain     bool            `json:"is_main_result"`
	HTML       string          `json:"html,omitempty"`
	Markdown   string          `json:"markdown,omitempty"`
	LaTeX      string          `json:"latex,omitempty"`
	SVG        string          `json:"svg,omitempty"`
	PNG        string          `json:"png,omitempty"`
	JPEG       string          `json:"jpeg,omitempty"`
	PDF        string          `json:"pdf,omitempty"`
	JavaScript string          `json:"javascript,omitempty"`
	JSON       json.RawMessage `json:"json,omitempty"`
	Data       json.RawMessage `json:"data,omitempty"`  // a table's columns
	Chart      json.RawMessage `json:"chart,omitempty"` // what a figure plots
	Extra      json.RawMessage `json:"extra,omitempty"` // by media type
}

// Error is what the code threw, or why its kernel died.
type Error struct {
	Name      string `json:"name"`
	Value     string `json:"value"`
	Traceback string `json:"traceback"`
}

// End is the event that E2B's clients get last.
func End() Event { return Event{Type: end} }

// Meter is told of the memory that each event takes while it is read and passed on.
type Meter interface {
	// Add fails if there is no room, and the event is then left out.
	Add(bytes int) error
	// Settle gives all back.
	Settle()
}

type unmetered struct{}

func (unmetered) Add(int) error { return nil }
func (unmetered) Settle()       {}

func notice(format string, args ...any) Event {
	return Event{Type: Stderr, Text: new("[" + fmt.Sprintf(format, args...) + "]\n"), Timestamp: time.Now().UnixNano()}
}

// readEvent fails only with the connection. A notice stands in for an event that cannot be passed on.
func readEvent(lines *bufio.Reader, meter Meter) (Event, error) {
	var line []byte
	var refusal error
	for {
		part, err := lines.ReadSlice('\n')
		if refusal == nil {
			refusal = meter.Add(len(part))
			line = append(line, part...)
		}
		if len(line) > maxEventBytes {
			refusal = fmt.Errorf("it is over the limit of %d MiB; write it to a file", maxEventBytes>>20)
		}
		if refusal != nil {
			line = nil
			meter.Settle()
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil:
			return Event{}, err
		case refusal != nil:
			return notice("a result was left out: %v", refusal), nil
		}
		return parseEvent(line), nil
	}
}

// parseEvent keeps only the fields of the event's type, and gives it all that a client expects of that type.
func parseEvent(line []byte) Event {
	said := Event{Formats: &Formats{}, Error: &Error{}}
	if json.Unmarshal(line, &said) != nil {
		said.Type = ""
	}
	event := Event{Type: said.Type}
	switch {
	case said.Type == Count:
		event.ExecutionCount = max(said.ExecutionCount, 1)
	case (said.Type == Stdout || said.Type == Stderr) && said.Text != nil:
		event.Text = said.Text
		event.Timestamp = time.Now().UnixNano()
	case said.Type == Result:
		event.Text = said.Text
		event.Formats = said.Formats
	case said.Type == Failure:
		event.Error = said.Error
	case said.Type != end:
		return notice("a result was left out: it is not in a form that can be passed on")
	}
	return event
}
