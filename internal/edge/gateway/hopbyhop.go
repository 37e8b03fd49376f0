package gateway

import (
	"bytes"
	"strings"
)

// connectionOptions are the headers that a Connection header names, in lower case.
// They are for one hop only (RFC 9110, section 7.6.1).
type connectionOptions map[string]bool

// add notes the names in one Connection header. The everyday ones cost no map: no hop passes those on.
func (o *connectionOptions) add(value []byte) {
	for name := range bytes.SplitSeq(value, []byte{','}) {
		name = bytes.TrimSpace(name)
		if len(name) == 0 || isNamed(name, "keep-alive") || isNamed(name, "close") || isNamed(name, "upgrade") {
			continue
		}
		if *o == nil {
			*o = connectionOptions{}
		}
		(*o)[strings.ToLower(string(name))] = true
	}
}

// hides says whether a request's header is kept from the function. Connection goes with those that it names.
// If it stayed, a function that forwards it would let the client strike out headers that the function adds.
func (o connectionOptions) hides(name []byte) bool {
	return o != nil && (isNamed(name, "connection") || o[strings.ToLower(string(name))])
}

func isNamed(name []byte, want string) bool {
	return len(name) == len(want) && bytes.EqualFold(name, []byte(want))
}
