package journal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"testing"
)

func FuzzDecodeLog(f *testing.F) {
	fixture, err := os.ReadFile("testdata/v1/fs/invocations/fixture/journal.log")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(fixture, []byte(`4 [{"op":"x"}]`))
	f.Add(fixture[:len(fixture)-3], []byte(`2 [null]`))
	f.Fuzz(func(t *testing.T, text, body []byte) {
		// No fuzzer finds a checksum, so one line gets the right one.
		sealed := fmt.Appendf(text[:len(text):len(text)], "%08x %s\n", crc32.ChecksumIEEE(body), body)
		for _, text := range [][]byte{text, sealed} {
			entries, length, err := decodeLog(text)
			if err != nil {
				if !errors.Is(err, ErrDamaged) {
					t.Fatal(err)
				}
				continue
			}
			line, err := encodeLine(len(entries)+1, []Entry{{Op: "next"}})
			if err != nil {
				t.Fatal(err)
			}
			after, _, err := decodeLog(append(text[:length:length], line...))
			if err != nil || len(after) != len(entries)+1 {
				t.Fatalf("appending to %d entries gave %d, %v", len(entries), len(after), err)
			}
		}
	})
}

func FuzzDecodeRecord(f *testing.F) {
	fixture, err := os.ReadFile("testdata/v1/fs/invocations/fixture/invocation.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(fixture)
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := decodeRecord(text); err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) {
			t.Fatal(err)
		}
	})
}
