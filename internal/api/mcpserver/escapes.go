package mcpserver

// escapeAllowance is how many times the limit on output a text may take as JSON. A reply holds its
// text twice, and the MCP library copies it many times more, so six bytes for each NUL add up.
const escapeAllowance = 2

// sizeInJSON is the most that encoding/json writes for a byte of valid UTF-8.
func sizeInJSON(b byte) int {
	switch {
	case b == '"', b == '\\', b == '\n', b == '\r', b == '\t':
		return len(`\n`)
	case b < ' ', b == '<', b == '>', b == '&':
		return len(`\u0000`)
	}
	return 1
}

// startWithin returns the longest start of text that takes at most room bytes as JSON.
func startWithin(text []byte, room int) []byte {
	for i, b := range text {
		room -= sizeInJSON(b)
		if room < 0 {
			return text[:i]
		}
	}
	return text
}

// endWithin is startWithin for the end of text.
func endWithin(text []byte, room int) []byte {
	for i := len(text) - 1; i >= 0; i-- {
		room -= sizeInJSON(text[i])
		if room < 0 {
			return text[i+1:]
		}
	}
	return text
}
