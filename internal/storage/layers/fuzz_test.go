package layers

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"testing"
)

// A listing that is read can be written, in no more bytes, and read as the same tree.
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
		back, err := readListing(bytes.NewReader(again.Bytes()))
		if err != nil || again.Len() > len(content) || !reflect.DeepEqual(back, root) {
			t.Errorf("%q came back as %q, %v", content, &again, err)
		}
	})
}
