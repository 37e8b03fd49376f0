package interpreter

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
)

// Whatever a kernel says, a client gets one line of JSON of a known type, with only that type's fields.
func FuzzParseEvent(f *testing.F) {
	f.Add([]byte(`{"type":"result","text":"1","json":{"a": [1]},"is_main_result":true,"name":"x"}`))
	f.Add([]byte(`{"type":"error","name":"E","value":"v","traceback":"t","png":"x"}`))
	f.Add([]byte(`{"type":"stdout","text":null,"timestamp":1}`))
	f.Add([]byte(`{"type":"number_of_executions","execution_count":-1}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		event := parseEvent(line)
		sent, err := json.Marshal(event)
		isOutput := event.Type == Stdout || event.Type == Stderr
		isKnown := isOutput || slices.Contains([]string{Count, Result, Failure, end}, event.Type)
		hasItsFields := (event.Formats != nil) == (event.Type == Result) &&
			(event.Error != nil) == (event.Type == Failure) &&
			(event.ExecutionCount > 0) == (event.Type == Count) &&
			(event.Text != nil && event.Timestamp > 0) == isOutput
		if err != nil || bytes.ContainsAny(sent, "\r\n") || !isKnown || !hasItsFields {
			t.Errorf("%q became %q, %v", line, sent, err)
		}
	})
}
