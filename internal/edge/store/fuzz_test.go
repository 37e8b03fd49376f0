package store

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"
)

// A function's record is refused for a named reason, or can be served, stored again, and names only plain files.
func FuzzFunctionRecord(f *testing.F) {
	f.Add([]byte(`{"version":2,"revision":"r","serving":2,"secrets":{"A":{"value":"b"}},` +
		`"versions":[{"number":2,"replaced":1,"sha256":"` + strings.Repeat("0f", 32) + `"}]}`))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		record, err := decodeRecord(encoded)
		if err != nil {
			if !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) && !errors.Is(err, errFirstFormat) {
				t.Error(err)
			}
			return
		}
		for _, digest := range record.digests() {
			if filepath.Base(digest) != digest || !filepath.IsLocal(digest) || record.Find(record.Serving) == nil {
				t.Errorf("%s was accepted", encoded)
			}
		}
		stored, err := json.Marshal(record)
		if err != nil {
			return // a time whose zone has no RFC 3339 form
		}
		if _, err := decodeRecord(stored); err != nil {
			t.Errorf("%s: %v", stored, err)
		}
	})
}
