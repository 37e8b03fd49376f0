// Package web is the Go side of the prelude's Web APIs: URLs, text encodings,
// base64, multipart forms, compression, cryptography and the clock. Importing it
// registers its ops. Only the URL ops need libnode, and so the v8 build tag.
package web

import "github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"

// maxInput bounds the data of one op, whose work cannot be interrupted and whose
// memory is outside the heap limit.
const maxInput = 256 << 20

// register adds an op that refuses arguments over maxInput.
func register(name string, f op.Func) {
	op.Register(name, func(c *op.Call) (any, error) {
		for i := range c.Args {
			if size := len(c.Bytes(i)); size > maxInput {
				return nil, op.Errorf(
					"RangeError",
					"%d bytes are over the limit of %d MiB for one call; pass the data in pieces",
					size,
					maxInput>>20,
				)
			}
		}
		return f(c)
	})
}
