package printer

import (
	"bytes"
	"regexp"
	"testing"
)

// However output is cut, a terminal gets the same, and nothing that commands it.
func FuzzTerminalFilter(f *testing.F) {
	f.Add([]byte("\x1b[1;31mred\x1b[?25l\x1b]52;c;x\x07\u009d\x05"), uint8(3))
	f.Add([]byte("\xc2\x1b[0m\x9b\xc2\xc2\x9b"), uint8(0))
	draws, commands := regexp.MustCompile(drawing), regexp.MustCompile(commanding)
	compiled := terminalFilter{terminal: &bytes.Buffer{}}
	_, _ = compiled.Write(nil)
	show := func(data []byte, size int) []byte {
		var shown bytes.Buffer
		filter := compiled
		filter.terminal = &shown
		for ; len(data) > 0; data = data[min(size, len(data)):] {
			_, _ = filter.Write(data[:min(size, len(data))])
		}
		return shown.Bytes()
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		whole, inParts := show(data, len(data)), show(data, int(size)+1)
		if !bytes.Equal(whole, inParts) || commands.Match(draws.ReplaceAll(inParts, []byte(" "))) {
			t.Errorf("%q shows as %q, and in parts as %q", data, whole, inParts)
		}
	})
}
