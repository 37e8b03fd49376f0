package mcpserver

import (
	"fmt"
	"strings"
)

// excerpt keeps the start and the end of a stream, since a failure is usually explained last.
type excerpt struct {
	limit      int
	head, tail []byte
	total      int64
}

func (e *excerpt) Write(data []byte) (int, error) {
	e.total += int64(len(data))
	toHead := min(len(data), e.limit/2-len(e.head))
	e.head, e.tail = append(e.head, data[:toHead]...), append(e.tail, data[toHead:]...)
	e.tail = e.tail[max(0, len(e.head)+len(e.tail)-e.limit):]
	return len(data), nil
}

func (e *excerpt) truncated() bool { return e.total > int64(e.limit) }

func (e *excerpt) String() string {
	gap := ""
	if e.truncated() {
		gap = fmt.Sprintf("\n[%d bytes left out]\n", e.total-int64(e.limit))
	}
	// JSON would make three bytes of each one that is not UTF-8.
	return strings.ToValidUTF8(string(e.head)+gap+string(e.tail), "?")
}
