package mcpserver

import (
	"context"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const progressPeriod = 2 * time.Second

// reportProgress tells a client that has asked for it how long its call has run, until stop returns.
// Many clients give up after a silent minute, which is less than a command may take.
func reportProgress(ctx context.Context, request *mcp.CallToolRequest) (stop func()) {
	token := request.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	started := time.Now()
	done := make(chan struct{})
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(progressPeriod):
			}
			elapsed := time.Since(started).Round(time.Second)
			// It fails only if the call is cancelled or the client is gone.
			_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
				ProgressToken: token,
				Progress:      elapsed.Seconds(),
				Message:       "running for " + elapsed.String(),
			})
		}
	})
	return func() {
		close(done)
		reporting.Wait() // no progress may follow the result
	}
}
