package fsstore

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

func FuzzDecodeLog(f *testing.F) {
	fixture, err := os.ReadFile("../../testdata/v1/fs/invocations/fixture/journal.log")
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
				if !errors.Is(err, journal.ErrDamaged) {
					t.Fatal(err)
				}
				continue
			}
			line, err := encodeLine(len(entries)+1, []journal.Entry{{Op: "next"}})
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
