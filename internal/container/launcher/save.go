package launcher

import (
	"context"
	"errors"
	"runtime/debug"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/launch"
)

// Save serves launch.Save.
func Save() {
	debug.SetGCPercent(100) // the host turns it off, for the jobs that take milliseconds
	host := agentproto.NewConn(launch.ControlFD)
	var request launch.SaveRequest
	files, err := host.Receive(&request)
	if err != nil {
		return
	}
	ctx, hostDied := context.WithCancel(context.Background())
	defer hostDied()
	go func() {
		_, _ = host.Receive(&struct{}{})
		hostDied()
	}()
	var reply launch.SaveReply
	err = errors.New("nativesandbox-launcher is of another release; install all of nativesandbox again")
	if request.Version == launch.Version {
		reply.Stacks, err = request.Job.Run(ctx, files, func() { _ = host.Send(launch.SaveReply{}) })
	}
	if err != nil {
		reply.Error = err.Error()
	}
	// This process still has the name's lock, so no other call can have paused the sandbox since.
	if host.Send(reply) != nil && request.Thaw != "" {
		_, _ = files[len(files)-1].WriteString(request.Thaw)
	}
}
