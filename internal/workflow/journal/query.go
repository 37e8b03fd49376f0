package journal

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Query picks invocations. Its zero value picks them all.
type Query struct {
	Status         Status
	Workflow, Code string
	After          Cursor
	Limit          int // zero means none
}

// Cursor is a place in the order of Store.List. Pages that follow one miss and repeat nothing.
type Cursor struct {
	StartedAt int64 // Unix ms
	ID        string
}

// CursorOf returns the place of an invocation.
func CursorOf(invocation Invocation) Cursor {
	return Cursor{invocation.StartedAt.UnixMilli(), invocation.ID}
}

func (c Cursor) String() string { return fmt.Sprintf("%d_%s", c.StartedAt, c.ID) }

// ParseCursor undoes String.
func ParseCursor(text string) (Cursor, error) {
	digits, id, _ := strings.Cut(text, "_")
	startedAt, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || CheckID(id) != nil {
		return Cursor{}, fmt.Errorf("%.200q is not a cursor; use the one that the last page gave", text)
	}
	return Cursor{startedAt, id}, nil
}

func (c Cursor) compare(other Cursor) int {
	return cmp.Or(cmp.Compare(c.StartedAt, other.StartedAt), cmp.Compare(c.ID, other.ID))
}

// Pick answers the query from a list of every invocation, which it reorders.
func (q Query) Pick(all []Invocation) []Invocation {
	picked := slices.DeleteFunc(all, func(invocation Invocation) bool { return !q.picks(invocation) })
	slices.SortFunc(picked, func(a, b Invocation) int { return CursorOf(a).compare(CursorOf(b)) })
	if q.Limit > 0 && len(picked) > q.Limit {
		return picked[:q.Limit]
	}
	return picked
}

func (q Query) picks(invocation Invocation) bool {
	return (q.Status == "" || q.Status == invocation.Status) &&
		(q.Workflow == "" || q.Workflow == invocation.Workflow) &&
		(q.Code == "" || q.Code == invocation.Code) &&
		(q.After.ID == "" || CursorOf(invocation).compare(q.After) > 0)
}
