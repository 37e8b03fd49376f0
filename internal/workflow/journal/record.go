package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

type record struct {
	Version int `json:"version"`
	Invocation
}

// marshal is json.Marshal without the escaping of HTML, so that stored text reads as it was written.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

func encodeRecord(invocation Invocation) ([]byte, error) {
	return marshal(record{formatVersion, invocation})
}

func decodeRecord(encoded []byte) (Invocation, error) {
	var stored record
	err := json.Unmarshal(encoded, &struct {
		Version *int `json:"version"`
	}{&stored.Version})
	if err == nil && stored.Version > formatVersion {
		return Invocation{}, fmt.Errorf("the record has format %d: %w", stored.Version, ErrNewer)
	}
	if err != nil || stored.Version < 1 || json.Unmarshal(encoded, &stored) != nil {
		return Invocation{}, fmt.Errorf("reading the record: %w", ErrDamaged)
	}
	return stored.Invocation, nil
}

// unreadable stands in a list for a record, so that one bad record hides no other.
func unreadable(id string, err error) Invocation {
	return Invocation{ID: id, State: State{Status: StatusDamaged, Error: &Failure{Code: "damaged", Message: err.Error()}}}
}

func sortOldestFirst(invocations []Invocation) {
	slices.SortFunc(invocations, func(a, b Invocation) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.ID, b.ID))
	})
}

// appendCommit adds the entries of a stored commit, which claims to start at position first.
func appendCommit(entries []Entry, first int, encoded []byte) ([]Entry, error) {
	var commit []Entry
	if first != len(entries)+1 || json.Unmarshal(encoded, &commit) != nil || len(commit) == 0 {
		return nil, damagedAt(len(entries) + 1)
	}
	return append(entries, commit...), nil
}

func damagedAt(position int) error {
	return fmt.Errorf("reading the journal at position %d: %w", position, ErrDamaged)
}
