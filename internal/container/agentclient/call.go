// Package agentclient is the host's side of the agent's protocol: its socket, one request and the reply,
// and the streams of a command. It knows nothing of records, locks or how an agent is started.
package agentclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
)

// Call is a request that the agent has answered.
type Call struct {
	Conn   *agentproto.Conn
	Reply  agentproto.Reply
	Files  []*os.File // that came with the reply; Close does not close them
	status *os.File   // of the start that the agent belongs to
}

// Status returns the present status of the start that answered, even after a later one.
func (c *Call) Status() agentproto.Status { return ReadStatus(c.status) }

// Close ends the call.
func (c *Call) Close() {
	c.Conn.Close()
	c.status.Close()
}

var (
	// ErrUnheard means that the agent never read a request, so it may be sent again.
	ErrUnheard = errors.New("the agent is gone")
	// ErrCutOff means that the agent ended before it answered.
	ErrCutOff = errors.New("the agent ended")
)

// CutOffError is ErrCutOff with the agent's last status.
type CutOffError struct{ Status agentproto.Status }

func (c CutOffError) Error() string {
	return "the sandbox ended during the call; `nativesandbox ls` shows its state"
}
func (c CutOffError) Unwrap() error { return errkind.ErrNotRunning }

// IsGone reports whether a call failed because no agent runs.
func IsGone(err error) bool {
	return errors.Is(err, ErrUnheard) || errors.Is(err, errkind.ErrNotRunning)
}

// Send makes a request of the agent whose socket and status are in folder.
func Send(ctx context.Context, folder string, request agentproto.Request, files []*os.File) (*Call, error) {
	status, err := os.Open(filepath.Join(folder, StatusFile))
	if err != nil {
		return nil, unheardIfGone(err)
	}
	if ReadStatus(status) != agentproto.StatusRunning {
		status.Close()
		return nil, ErrUnheard
	}
	conn, err := DialAt(folder, SocketFile)
	if err != nil {
		status.Close()
		return nil, unheardIfGone(err)
	}
	call := &Call{Conn: conn, status: status}
	request.Version = agentproto.Version
	call.Reply, call.Files, err = Exchange(ctx, conn, request, files)
	if err == nil {
		return call, nil
	}
	defer call.Close()
	switch {
	case !errors.Is(err, ErrCutOff):
		return nil, err
	case call.Status() == agentproto.StatusIdle:
		return nil, ErrUnheard
	}
	return nil, CutOffError{call.Status()}
}

func unheardIfGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return ErrUnheard
	}
	return err
}

// Exchange sends the first message of a connection and reads the reply. A command's failures are not errors here.
func Exchange(
	ctx context.Context, conn *agentproto.Conn, message any, files []*os.File,
) (reply agentproto.Reply, received []*os.File, err error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	err = conn.Send(message, files...)
	if err == nil {
		received, err = conn.Receive(&reply)
	}
	switch {
	case !stop():
		err = ctx.Err()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.ECONNRESET):
		err = ErrCutOff
	case errors.Is(err, syscall.E2BIG):
		err = errkind.Errorf(errkind.ErrInvalid, "the command's arguments and environment are too long; "+
			"pass large values in files")
	case err != nil:
	case reply.Version != agentproto.Version || reply.Failure == agentproto.FailedVersion:
		err = errkind.ErrVersion
	case reply.Failure == agentproto.FailedInternal:
		err = fmt.Errorf("the agent failed: %.500s", reply.Message)
	}
	if err != nil {
		agentproto.CloseAll(received)
		received = nil
	}
	return reply, received, err
}

// HasAllFeatures reports whether an agent that is starting can do all that this release asks of one.
func HasAllFeatures(reply agentproto.Reply) bool {
	lacks := func(feature agentproto.Feature) bool { return !slices.Contains(reply.Features, feature) }
	return !slices.ContainsFunc(agentproto.Features(), lacks)
}

// RootHold is an OpHold that the agent has answered. The sandbox does not idle until it is released.
type RootHold struct {
	Root *os.File // the sandbox's root folder, opened with O_PATH
	call *Call
}

// HoldOf takes over the call of an OpHold, even if it fails.
func HoldOf(call *Call) (*RootHold, error) {
	if len(call.Files) != 1 {
		agentproto.CloseAll(call.Files)
		call.Close()
		return nil, errors.New("the agent did not send the sandbox's root")
	}
	return &RootHold{Root: call.Files[0], call: call}, nil
}

// Release closes the root, and lets the sandbox idle.
func (h *RootHold) Release() {
	h.Root.Close()
	h.call.Close()
}
