package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// call is a request that the agent has answered.
type call struct {
	conn   *agentproto.Conn
	status *os.File // of the start that the agent belongs to
	reply  agentproto.Reply
	files  []*os.File // that came with the reply; close does not close them
}

func (c *call) close() {
	c.conn.Close()
	c.status.Close()
}

var (
	// errUnheard means that the agent never read a request, so it may be sent again.
	errUnheard = errors.New("the agent is gone")
	// errCutOff means that the agent ended before it answered.
	errCutOff = errors.New("the agent ended")
)

// cutOff is errCutOff with the agent's last status.
type cutOff struct{ status agentproto.Status }

func (c cutOff) Error() string {
	return "the sandbox ended during the call; `nativesandbox ls` shows its state"
}
func (c cutOff) Unwrap() error { return ErrNotRunning }

// call sends a request, and wakes the sandbox if it has stopped. A running one needs no lock.
// The handle must be current.
func (s *Sandbox) call(ctx context.Context, request agentproto.Request, files []*os.File) (*call, error) {
	c, err := s.tryCall(ctx, request, files)
	if !errors.Is(err, errUnheard) {
		return c, err
	}
	held, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer held.release()
	c, err = s.callLocked(ctx, held, request, files)
	return c, classify(err)
}

func (s *Sandbox) callLocked(ctx context.Context, held lock, request agentproto.Request, files []*os.File) (*call, error) {
	s = s.refreshed()  // a start must have the settings of the last update
	const attempts = 3 // a short idle timeout can stop it again before the request arrives
	for range attempts {
		c, err := s.tryCall(ctx, request, files)
		if !errors.Is(err, errUnheard) {
			return c, err
		}
		if state := s.state(); state != StateStopped {
			return nil, s.notRunning(state)
		}
		if s.record.Temporary && s.m.ownershipOf(s.ID()) == nil {
			return nil, errorOf(ErrNotRunning, "throwaway sandbox %q has stopped, and only the process that made it can start it", s.Name())
		}
		if err := s.wake(ctx, held); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("sandbox %q stops as soon as it starts; "+
		"give it a longer idle timeout with `nativesandbox update`", s.Name())
}

func (s *Sandbox) tryCall(ctx context.Context, request agentproto.Request, files []*os.File) (*call, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	status, err := os.Open(s.build.path(statusFile))
	if err != nil {
		return nil, unheardIfGone(err)
	}
	if readStatus(status) != agentproto.StatusRunning || s.expired() {
		status.Close()
		return nil, errUnheard
	}
	conn, err := s.build.dial()
	if err != nil {
		status.Close()
		return nil, unheardIfGone(err)
	}
	c := &call{conn: conn, status: status}
	request.Version = agentproto.Version
	if c.reply, c.files, err = exchange(ctx, conn, request, files); err == nil {
		return c, nil
	}
	defer c.close()
	switch {
	case errors.Is(err, ErrVersion):
		return nil, errorOf(ErrVersion, "sandbox %q runs the agent of another release; run `nativesandbox stop %[1]s`, and the next command starts it with all its files", s.Name())
	case !errors.Is(err, errCutOff):
		return nil, err
	case readStatus(status) == agentproto.StatusIdle:
		return nil, errUnheard
	}
	return nil, cutOff{readStatus(status)}
}

func unheardIfGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return errUnheard
	}
	return err
}

// exchange sends the first message of a connection and reads the reply. The failures of a command are not errors here.
func exchange(ctx context.Context, conn *agentproto.Conn, message any, files []*os.File) (reply agentproto.Reply, received []*os.File, err error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	if err = conn.Send(message, files...); err == nil {
		received, err = conn.Receive(&reply)
	}
	switch {
	case !stop():
		err = ctx.Err()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.ECONNRESET):
		err = errCutOff
	case errors.Is(err, syscall.E2BIG):
		err = errorOf(ErrInvalid, "the command's arguments and environment are too long; pass large values in files")
	case err != nil:
	case reply.Version != agentproto.Version || reply.Failure == agentproto.FailedVersion:
		err = ErrVersion
	case reply.Failure == agentproto.FailedInternal:
		err = fmt.Errorf("the agent failed: %.500s", reply.Message)
	}
	if err != nil {
		agentproto.CloseAll(received)
		received = nil
	}
	return reply, received, err
}

// openRoot returns the sandbox's root folder, opened with O_PATH. It wakes a
// stopped sandbox, which then does not idle until release, which closes root.
func (s *Sandbox) openRoot(ctx context.Context) (root *os.File, release func(), err error) {
	if s, err = s.current(ctx); err != nil {
		return nil, nil, err
	}
	c, err := s.call(ctx, agentproto.Request{Op: agentproto.OpHold}, nil)
	if err != nil {
		return nil, nil, err
	}
	hold, err := holdOf(c)
	if err != nil {
		return nil, nil, err
	}
	return hold.root, hold.release, nil
}

// rootHold is an OpHold that the agent has answered.
type rootHold struct {
	call *call
	root *os.File
}

func holdOf(c *call) (*rootHold, error) {
	if len(c.files) != 1 {
		agentproto.CloseAll(c.files)
		c.close()
		return nil, errors.New("the agent did not send the sandbox's root")
	}
	return &rootHold{call: c, root: c.files[0]}, nil
}

func (h *rootHold) release() {
	h.root.Close()
	h.call.close()
}

// agentHas reports whether the running agent, which an earlier release may have started, has a feature.
func (s *Sandbox) agentHas(feature agentproto.Feature) bool {
	var agent agentInfo
	s.build.load(agentFile, &agent)
	return slices.Contains(agent.Features, feature)
}

// hasAllFeatures reports whether an agent that is starting can do all that this release asks of one.
func hasAllFeatures(reply agentproto.Reply) bool {
	lacks := func(feature agentproto.Feature) bool { return !slices.Contains(reply.Features, feature) }
	return !slices.ContainsFunc(agentproto.Features(), lacks)
}

func (s *Sandbox) agentTooOld(toDo string) error {
	return errorOf(ErrVersion, "sandbox %q runs the agent of an earlier release, which cannot %s; "+
		"run `nativesandbox stop %[1]s`, and the next command starts it with all its files", s.Name(), toDo)
}
