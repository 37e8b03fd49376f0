package journal

import (
	"encoding/json"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/host/plainjson"
)

// FormatVersion is that of everything stored, the meaning of entries included.
// Version 2 added messages, definitions and more kinds of entry. All of version 1 reads as it is.
const FormatVersion = 2

var errDamagedRecord = fmt.Errorf("reading the record: %w", ErrDamaged)

type record struct {
	Version int `json:"version"`
	Invocation
}

// EncodeRecord returns the stored form of a record.
func EncodeRecord(invocation Invocation) ([]byte, error) {
	return plainjson.Marshal(record{FormatVersion, invocation})
}

// DecodeRecord reads a stored record, or fails with ErrNewer or ErrDamaged.
func DecodeRecord(encoded []byte) (Invocation, error) {
	// The version is read alone first, since a newer record may have any shape.
	var header struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal(encoded, &header)
	if err != nil || header.Version < 1 {
		return Invocation{}, errDamagedRecord
	}
	if header.Version > FormatVersion {
		return Invocation{}, fmt.Errorf("the record has format %d: %w", header.Version, ErrNewer)
	}
	var stored record
	if err := json.Unmarshal(encoded, &stored); err != nil {
		return Invocation{}, errDamagedRecord
	}
	return stored.Invocation, nil
}

// EncodeCommit returns the stored form of the entries of one Append.
func EncodeCommit(entries []Entry) ([]byte, error) { return plainjson.Marshal(entries) }

// AppendCommit adds the entries of a stored commit, which claims to start at position first.
func AppendCommit(entries []Entry, first int, encoded []byte) ([]Entry, error) {
	var commit []Entry
	err := json.Unmarshal(encoded, &commit)
	if err != nil || first != len(entries)+1 || len(commit) == 0 {
		return nil, DamagedAt(len(entries) + 1)
	}
	return append(entries, commit...), nil
}

// DamagedAt is the error of a journal that cannot be read from a position on.
func DamagedAt(position int) error {
	return fmt.Errorf("reading the journal at position %d: %w", position, ErrDamaged)
}
