package journal

import (
	"context"
	"errors"
	"time"
)

// ErrUndefined means that no definition of a kind has the name.
var ErrUndefined = errors.New("it is not in the store")

// Definitions hold what belongs to no one invocation, such as code and schedules. Each is UTF-8 text.
// A kind is a word, and a name passes CheckID.
type Definitions interface {
	// Define stores a value durably, in place of any other of its kind and name.
	Define(ctx context.Context, kind, name string, value []byte) error
	// Definition returns a value, or fails with ErrUndefined.
	Definition(ctx context.Context, kind, name string) ([]byte, error)
	// Defined says when each name of a kind was last stored.
	Defined(ctx context.Context, kind string) (map[string]time.Time, error)
	// Undefine removes a value, if it is there.
	Undefine(ctx context.Context, kind, name string) error
}
