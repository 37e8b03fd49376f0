package printer

import (
	"bytes"
	"testing"
)

func TestATerminalGetsOnlySequencesThatDraw(t *testing.T) {
	const plain = "\x1b[1;31mred\x1b[0m\r\x1b[2K\x1b[?25l é © \xff\t\n"
	for sent, want := range map[string]string{
		plain:                    plain,
		"\x1b]52;c;ZXZpbA==\x07": "\\x1b]52;c;ZXZpbA==\x07",
		"\x1b[21t\x1b[6n\x05":    `\x1b[21t\x1b[6n\x05`,
		"\x1bP$q\x1b\\":          `\x1bP$q\x1b\`,
		"\u009d52;c;x\u009c":     `\u009d52;c;x\u009c`,
		"\x1b\x1b[0m]0;title":    "\\x1b\x1b[0m]0;title",
	} {
		for cut := range len(sent) {
			var shown bytes.Buffer
			filter := &terminalFilter{terminal: &shown}
			_, _ = filter.Write([]byte(sent[:cut]))
			_, _ = filter.Write([]byte(sent[cut:]))
			if shown.String() != want {
				t.Errorf("%q cut at %d showed %q, want %q", sent, cut, &shown, want)
			}
		}
	}
}
