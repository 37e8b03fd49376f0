package printer

import (
	"io"
	"os"
	"regexp"
	"strconv"

	"golang.org/x/term"
)

// ForHostileOutput returns a writer to file that is safe for what a sandbox prints.
// Only a terminal obeys what it is sent, so anything else gets the bytes as they are.
func ForHostileOutput(file *os.File) io.Writer {
	if !term.IsTerminal(int(file.Fd())) {
		return file
	}
	return &terminalFilter{terminal: file}
}

const (
	// drawing matches the sequences that set a colour, move or hide the cursor, or erase.
	drawing = `\x1b\[(?:[0-9;:]{0,64}[mA-HJK]|\?25[hl])`
	// commanding matches a character that starts any other sequence, or asks the terminal to answer.
	// Such sequences can write the clipboard, change keys, or type into the caller's shell.
	commanding = `[\x05\x1b\x{80}-\x{9f}]`
	// leadOfC1 is the first byte of the characters from U+0080 to U+009F.
	leadOfC1 = 0xc2
)

// terminalFilter passes on text and the sequences that only draw. It spells out the start of any other.
type terminalFilter struct {
	terminal            io.Writer
	control, unfinished *regexp.Regexp
	held                []byte // the end of the last write, which the next may complete
}

func (f *terminalFilter) Write(data []byte) (int, error) {
	if f.control == nil { // compiled late, since most calls have no terminal
		f.control = regexp.MustCompile(drawing + "|" + commanding)
		f.unfinished = regexp.MustCompile(`\x1b(?:\[(?:[0-9;:]{0,64}|\?|\?2|\?25))?$`)
	}
	text := append(f.held, data...)
	end := len(text)
	match := f.unfinished.FindIndex(text)
	if match != nil {
		end = match[0]
	} else if end > 0 && text[end-1] == leadOfC1 {
		end--
	}
	f.held = append([]byte(nil), text[end:]...)
	if _, err := f.terminal.Write(f.control.ReplaceAllFunc(text[:end], spellOutCommand)); err != nil {
		return 0, err
	}
	return len(data), nil
}

func spellOutCommand(match []byte) []byte {
	const longestCharacter = 2
	if len(match) > longestCharacter {
		return match // it only draws
	}
	quoted := strconv.QuoteToASCII(string(match))
	return []byte(quoted[1 : len(quoted)-1])
}
