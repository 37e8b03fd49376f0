package interpreter

import (
	"context"
	"sync"
)

// turns has a channel for each key whose turn is taken, which is closed when that turn ends.
var turns sync.Map

func awaitTurn(ctx context.Context, key string) (done func(), err error) {
	mine := make(chan struct{})
	for {
		earlier, isTaken := turns.LoadOrStore(key, mine)
		if !isTaken {
			break
		}
		select {
		case <-earlier.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	done = func() {
		turns.Delete(key)
		close(mine)
	}
	return done, nil
}
