package op

import (
	"encoding/json"
	"math"
)

// Kind is the type of a value that crosses between JavaScript and Go.
type Kind int32

// The kinds, in the order of ns_kind in the shim.
const (
	KindUndefined Kind = iota
	KindNull
	KindBool
	KindNumber
	KindString
	KindBytes // any ArrayBuffer or view of one
	KindJSON  // only from Go
	KindError // only from Go: an Error as JSON
)

// Value is an argument or a result.
type Value struct {
	Kind   Kind
	Number float64
	Data   []byte
}

// Call is one call of an op. It is reused, so do not keep it. A missing or
// mistyped argument reads as the zero value.
type Call struct {
	Args  []Value // at most 12
	Task  Task
	Realm *Realm
}

func (c *Call) arg(i int) Value {
	if i < len(c.Args) {
		return c.Args[i]
	}
	return Value{}
}

// Has reports whether argument i is neither undefined nor null.
func (c *Call) Has(i int) bool { return c.arg(i).Kind > KindNull }

// Bool returns argument i.
func (c *Call) Bool(i int) bool { return c.arg(i).Number != 0 }

// Float returns argument i.
func (c *Call) Float(i int) float64 { return c.arg(i).Number }

// Int returns argument i, truncated and clamped to ±2⁵³. NaN is 0.
func (c *Call) Int(i int) int {
	number := c.arg(i).Number
	if math.IsNaN(number) {
		return 0
	}
	return int(max(-1<<53, min(number, 1<<53)))
}

// String returns a copy of argument i. Lone surrogates have become U+FFFD.
func (c *Call) String(i int) string { return string(c.arg(i).Data) }

// Bytes returns argument i, a buffer or a string as UTF-8, without a copy.
// It is valid only until the op returns, and must not be written to.
func (c *Call) Bytes(i int) []byte { return c.arg(i).Data }

// JSON decodes argument i, a string from JSON.stringify.
func (c *Call) JSON(i int, into any) error { return json.Unmarshal(c.Bytes(i), into) }
