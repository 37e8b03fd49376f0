package api

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/headroom"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// roomLook is how often a long write looks at the host's disk.
const roomLook = 10 * time.Millisecond

var errNoRoom = fmt.Errorf("the host's disk is nearly full: %w", syscall.ENOSPC)

// whileThereIsRoom runs a call that can take disk space, and ends it before it has taken half of the host's reserve.
// The agent's guard cannot, since this process does the writing. The operator's own writes are not held back.
func (f Files) whileThereIsRoom(ctx context.Context, sb *sandbox.Sandbox, do func(context.Context) error) error {
	if f.who.isOperator || sb.Info().Limits.DiskBytes > 0 {
		return do(ctx)
	}
	state, err := os.Open(f.service.Root())
	if err != nil {
		return err
	}
	defer state.Close()
	if err := checkRoom(state); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	looked := make(chan struct{})
	go func() {
		defer close(looked)
		cancel(awaitNoRoom(ctx, state))
	}()
	err = do(ctx)
	cancel(nil)
	<-looked
	if errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}

func awaitNoRoom(ctx context.Context, disk *os.File) error {
	looks := time.NewTicker(roomLook)
	defer looks.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-looks.C:
		}
		if err := checkRoom(disk); err != nil {
			return err
		}
	}
}

func checkRoom(disk *os.File) error {
	bytes, inodes, err := headroom.Of(int(disk.Fd()))
	if bytes.Free < bytes.Reserve/2 || inodes.Free < inodes.Reserve/2 {
		return errNoRoom
	}
	return err
}
