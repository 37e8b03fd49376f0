package wire

import (
	"math/bits"
	"sync"
)

// Left to the collector, the buffers of a fast stream cost several times what copying into them does.
// They are pooled in powers of two, so that a peer's frames never hold more than twice their size.
const (
	leastPooledBits = 11
	mostPooledBits  = 22
)

var pools [mostPooledBits + 1]sync.Pool

// Buffer returns an empty slice with room for size bytes, which Recycle can take back.
func Buffer(size int) []byte {
	class := bits.Len(uint(size - 1))
	if class < leastPooledBits || class > mostPooledBits {
		return make([]byte, 0, size)
	}
	if pooled, ok := pools[class].Get().(*[]byte); ok {
		return (*pooled)[:0]
	}
	return make([]byte, 0, 1<<class)
}

// Recycle takes back a message or a Buffer that nothing refers to any more. Calling it is optional.
func Recycle(buffer []byte) {
	class := bits.Len(uint(cap(buffer) - 1))
	if class >= leastPooledBits && class <= mostPooledBits && cap(buffer) == 1<<class {
		pools[class].Put(new(buffer))
	}
}

// Append is append, for a buffer that may be recycled if it is outgrown.
func Append(buffer, more []byte) []byte {
	if size := len(buffer) + len(more); size > cap(buffer) {
		defer Recycle(buffer)
		buffer = append(Buffer(max(size, 2*len(buffer), min(4*len(buffer), window))), buffer...)
	}
	return append(buffer, more...)
}
