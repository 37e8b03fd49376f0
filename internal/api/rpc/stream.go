package rpc

import (
	"io"
	"math"
	"slices"
)

const maxFrameBytes = 256 << 10

// stream sends what is written to it as frames, and drops what there is no room for.
type stream struct {
	call call
	kind frameKind
	room int64
}

// stream has no limit if room is nil.
func (c call) stream(kind frameKind, room *int64) io.Writer {
	if room == nil {
		return &stream{call: c, kind: kind, room: math.MaxInt64}
	}
	return &stream{call: c, kind: kind, room: max(*room, 0)}
}

func (s *stream) Write(data []byte) (int, error) {
	kept := data[:min(int64(len(data)), s.room)]
	for chunk := range slices.Chunk(kept, maxFrameBytes) {
		s.room -= int64(len(chunk))
		if err := s.call.send(reply{ID: s.call.id, Frame: &frame{Kind: s.kind, Data: chunk}}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
