package wsrelay

import (
	"bytes"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// The pieces of a message add up to it, and only the last says that it is. A closure reads back as itself.
func FuzzPieces(f *testing.F) {
	f.Add([]byte("ab"), uint16(pieceSize/2), 1000)
	f.Add([]byte(`{"code":4000,"reason":"é"}`), uint16(0), -1)
	f.Fuzz(func(t *testing.T, data []byte, repeats uint16, code int) {
		message := bytes.Repeat(data, min(int(repeats), 3*pieceSize/max(len(data), 1)))
		var joined []byte
		ended := false
		err := forwardMessage(Text, iotest.HalfReader(bytes.NewReader(message)), func(piece []byte) error {
			if ended || len(piece) > pieceSize || piece[0]&^moreFollows != Text {
				t.Fatalf("a piece of kind %q and %d bytes, after %d", piece[0], len(piece), len(joined))
			}
			ended = IsLast(piece)
			joined = append(joined, piece[1:]...)
			return nil
		})
		if err != nil || !ended || !bytes.Equal(joined, message) {
			t.Errorf("%d bytes came as %d, %v", len(message), len(joined), err)
		}
		if _, isClose := ParseClosure(append([]byte{Close}, data...)); !isClose {
			t.Errorf("%q did not close", data)
		}
		closure := Closure{Code: websocket.StatusCode(code), Reason: string(data)}
		if back, _ := ParseClosure(closure.Encode(Close)); back != closure && utf8.Valid(data) {
			t.Errorf("%v came back as %v", closure, back)
		}
	})
}
