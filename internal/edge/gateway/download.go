package gateway

import (
	"errors"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
)

// A batch is what goes to the client in one write.
const (
	batchBytes  = 256 << 10
	batchChunks = 512
)

var errCutOff = errors.New("the response was cut off")

// download writes a streamed response's body. After an error, the client must be told that the body is incomplete.
func (x *exchange) download(write func(batch [][]byte) error) error {
	for {
		batch, ended, r := x.nextBatch()
		if len(batch) > 0 && write(batch) != nil {
			r = refusal.ClientLeft()
		}
		for _, chunk := range batch {
			x.sent += len(chunk)
			wire.Recycle(chunk)
		}
		if r != nil {
			x.response.Reject()
			x.status = r.Status
			r.Cause = errCutOff.Error() + ": " + r.Cause
			x.version.Recorder.Refused(x.id, r)
			return errCutOff
		}
		if ended {
			return nil
		}
	}
}

// nextBatch waits for one chunk, and adds those that have arrived behind it. The chunk that completes
// a declared length waits for the stream's end, or a body that goes on would pass for a whole one.
func (x *exchange) nextBatch() (batch [][]byte, ended bool, r *refusal.Refusal) {
	limit := x.gateway.options.MaxResponseBody
	size := 0
	for {
		chunk, err := x.response.NextChunk()
		size += len(chunk)
		total := x.sent + size
		switch {
		case err != nil && total == x.response.Length:
			return nil, false, x.explain(err)
		case err != nil:
			return batch, false, x.explain(err)
		case x.response.Length != unknownLength && total > x.response.Length:
			return nil, false, wrongLength("longer", x.response.Length)
		case len(chunk) == 0 && total < x.response.Length:
			return batch, false, wrongLength("shorter", x.response.Length)
		case len(chunk) == 0:
			return batch, true, nil
		case limit > 0 && int64(total) > limit:
			return batch, false, refusal.ResponseTooLarge(limit)
		}
		batch = append(batch, chunk)
		full := size >= batchBytes || len(batch) >= batchChunks
		if total != x.response.Length && (full || !x.response.ChunkIsReady()) {
			return batch, false, nil
		}
	}
}

func wrongLength(how string, declared int) *refusal.Refusal {
	const cause = "its body is %s than its Content-Length of %d; delete that header when you change a body"
	return refusal.New(500, fmt.Sprintf(cause, how, declared))
}
