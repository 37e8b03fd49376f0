package mcpserver

import (
	"fmt"
	"slices"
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
	e.head = append(e.head, data[:toHead]...)
	e.tail = append(e.tail, data[toHead:]...)
	e.tail = e.tail[max(0, len(e.head)+len(e.tail)-e.limit):]
	return len(data), nil
}

// ends returns what is shown of the stream. That is less than is kept if it is mostly bytes that JSON escapes.
func (e *excerpt) ends() (head, tail []byte) {
	room := escapeAllowance * e.limit
	kept := slices.Concat(e.head, e.tail)
	if len(startWithin(kept, room)) == len(kept) {
		return e.head, e.tail
	}
	head = startWithin(e.head, room/2)
	tail = e.tail
	if e.total == int64(len(kept)) { // nothing lies between the two
		tail = kept[len(head):]
	}
	return head, endWithin(tail, room/2)
}

// text returns the excerpt, and whether some of the stream was left out.
func (e *excerpt) text() (text string, truncated bool) {
	head, tail := e.ends()
	gap := ""
	if missing := e.total - int64(len(head)+len(tail)); missing > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out]\n", missing)
	}
	// JSON would make three bytes of each one that is not UTF-8.
	return strings.ToValidUTF8(string(head)+gap+string(tail), "?"), gap != ""
}
