package journal

import (
	"errors"
	"os"
	"testing"
)

func FuzzDecodeRecord(f *testing.F) {
	fixture, err := os.ReadFile("testdata/v1/fs/invocations/fixture/invocation.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(fixture)
	f.Fuzz(func(t *testing.T, text []byte) {
		_, err := DecodeRecord(text)
		if err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) {
			t.Fatal(err)
		}
	})
}
