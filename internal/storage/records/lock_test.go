package records

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestLockWaitEndsWithItsContext(t *testing.T) {
	e := Store{Root: t.TempDir()}.Entry("job")
	held, err := e.Lock(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := e.Lock(ctx, false); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	held.Release()
	held, err = e.Lock(t.Context(), false)
	if err != nil { // the abandoned wait must not keep it
		t.Fatal(err)
	}
	held.Release()
}
