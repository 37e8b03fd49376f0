package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"testing"
)

// A reference gives a copy of the start of one slot and clears that slot's mark, or is refused and changes nothing.
func FuzzReference(f *testing.F) {
	for _, seed := range [][2]int{{0, 1}, {regionSlots - 1, maxFragment}, {regionSlots, 1}, {1 << 30, -1}} {
		f.Add(appendReference(nil, 2, 0, uint32(seed[0]), seed[1])[headerSize:])
	}
	memory := make(region, regionSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(memory)
	marks := bytes.Clone(memory[:marksSize])
	f.Fuzz(func(t *testing.T, reference []byte) {
		copy(memory, marks)
		wantMarks := bytes.Clone(marks)
		fragment, err := memory.take(reference, true)
		if err == nil {
			slot := int(binary.LittleEndian.Uint32(reference))
			size := int(binary.LittleEndian.Uint32(reference[4:]))
			clear(wantMarks[4*slot:][:4])
			content := memory[marksSize+slot*maxFragment:][:size]
			if size > maxFragment || !bytes.Equal(fragment, content) || size > 0 && &fragment[0] == &content[0] {
				t.Errorf("%x gave %d bytes that are no copy of its slot", reference, len(fragment))
			}
			Recycle(fragment)
		} else if !errors.Is(err, ErrProtocol) {
			t.Errorf("%x: %v", reference, err)
		}
		if !bytes.Equal(memory[:marksSize], wantMarks) {
			t.Errorf("%x left the wrong marks", reference)
		}
	})
}
