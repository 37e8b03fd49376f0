package compiler

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// Linking renames: the second Foo becomes Foo2, and a class that refers to itself _Foo. Programs see
// that in error names and logs. esbuild's KeepNames would name every closure each time it is made,
// which makes Hono's routing five times slower, so only what was renamed is named again, here.
var (
	classLine = regexp.MustCompile(
		`^ *(?:(?:var |let |const )?([\w$]+) = )?class(?: ([\w$]+))??(?: extends [\w$.]+(?:\([\w$., "]*\))?)? \{$`,
	)
	functionLine = regexp.MustCompile(`^(?:async )?function\*? ([\w$]+\d)\(`)
)

const (
	nameClass = ` static { if (Object.getOwnPropertyDescriptor(this, "name").value === %q) ` +
		`Object.defineProperty(this, "name", { value: %q }); }`
	nameFunction = `Object.defineProperty(%s, "name", { value: %q }); `
)

// restoreNames adds no line, so the source map still holds.
func restoreNames(code []byte, files map[string][]byte) []byte {
	out := make([]byte, 0, len(code))
	var source []byte
	for line := range strings.Lines(string(code)) {
		text := strings.TrimSuffix(line, "\n")
		if strings.HasPrefix(text, "// "+sourceSpace+":") {
			source = files[sourceName(text[3:])]
		} else if match := functionLine.FindStringSubmatch(text); match != nil {
			if name := originalName(match[1], source); name != "" {
				line = fmt.Sprintf(nameFunction, match[1], name) + line
			}
		} else if strings.HasSuffix(text, "{") && strings.Contains(text, "class ") {
			line = nameClassOn(text, source) + line[len(text):]
		}
		out = append(out, line...)
	}
	return out
}

func nameClassOn(line string, source []byte) string {
	match := classLine.FindStringSubmatch(line)
	if match == nil {
		return line
	}
	given := cmp.Or(match[2], match[1])
	if name := originalName(given, source); name != "" {
		return line + fmt.Sprintf(nameClass, given, name)
	}
	return line
}

// originalName returns what a module called a thing, or "" if it was not renamed. So a line
// that only looks like code, in a template string, is left alone: its names are in the source.
func originalName(given string, source []byte) string {
	if given == "" || given[0] != '_' && !isDigit(given[len(given)-1]) || hasWord(source, given) {
		return ""
	}
	for name := given; name != ""; name = name[:len(name)-1] {
		for _, candidate := range []string{name, strings.TrimPrefix(name, "_")} {
			if candidate != "" && hasWord(source, candidate) {
				return candidate
			}
		}
		if !isDigit(name[len(name)-1]) {
			break
		}
	}
	return ""
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isNameByte(c byte) bool {
	return c == '_' || c == '$' || isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z'
}

func hasWord(source []byte, word string) bool {
	for at := 0; ; at++ {
		next := bytes.Index(source[at:], []byte(word))
		if next < 0 {
			return false
		}
		at += next
		end := at + len(word)
		if (at == 0 || !isNameByte(source[at-1])) && (end == len(source) || !isNameByte(source[end])) {
			return true
		}
	}
}
