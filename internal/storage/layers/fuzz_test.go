package layers

import (
	"bytes"
	"encoding/binary"
	"testing"
)

// A listing that is read is written again as the same bytes.
func FuzzListing(f *testing.F) {
	var seed bytes.Buffer
	writeListing(&seed, &node{children: []*node{{name: "a", redirect: "/b", children: []*node{{name: "c"}}}}})
	f.Add(seed.Bytes())
	overflows, _ := binary.Append(nil, binary.LittleEndian, listed{NameBytes: 1<<32 - 1, RedirectBytes: 1})
	f.Add(overflows)
	f.Fuzz(func(t *testing.T, content []byte) {
		root, err := readListing(bytes.NewReader(content))
		if err != nil {
			return
		}
		var again bytes.Buffer
		writeListing(&again, root)
		if !bytes.HasPrefix(content, again.Bytes()) {
			t.Errorf("%q came back as %q", content, &again)
		}
	})
}
