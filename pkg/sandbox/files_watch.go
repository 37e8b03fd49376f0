package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"golang.org/x/sys/unix"
)

// ChangeKind says what happened to a file.
type ChangeKind string

// The kinds of change.
const (
	FileCreated           ChangeKind = "create" // or moved to this name
	FileWritten           ChangeKind = "write"
	FileRemoved           ChangeKind = "remove"
	FileRenamed           ChangeKind = "rename" // away from this name
	FileAttributesChanged ChangeKind = "attributes"
)

// FileChange is one event of a Watch.
type FileChange struct {
	Name string // relative to the watched folder
	Kind ChangeKind
	// Details describe the file as it is when the event is read. They are nil if not asked for, or if it is gone.
	Details *FileDetails
}

// WatchOptions say what a Watch reports.
type WatchOptions struct {
	// Recursive takes in the folders beneath, and new ones as they come. It follows no link.
	Recursive bool
	Details   bool
	// OnReady is called once no later change can be missed.
	OnReady func()
}

// Watch calls changed for each change in a folder. It always returns an error: that of ctx or of changed,
// ErrNotRunning when the sandbox ends, fs.ErrNotExist when the folder goes, ErrWatchLimit, or ErrOutputLost.
// The sandbox does not idle meanwhile.
func (s *Sandbox) Watch(ctx context.Context, name string, options WatchOptions, changed func(FileChange) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	err := s.onFiles(ctx, name, reading, func(root confined.Root, top string) error {
		c, err := s.borrowInotify(ctx)
		if err != nil {
			return err
		}
		defer c.Close()
		inotify := c.Files[0]
		defer inotify.Close()
		go func() {
			_, _ = c.Conn.Read(make([]byte, 1))
			cancel(agentclient.CutOffError{})
		}()
		defer context.AfterFunc(ctx, func() { _ = inotify.SetReadDeadline(time.Now()) })()
		watcher := &confined.Watcher{
			Root: root, Inotify: inotify, Top: top, Recursive: options.Recursive, Limit: maxReadDir,
		}
		err = follow(ctx, watcher, options, changed)
		if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.Canceled) {
			return cmp.Or(context.Cause(ctx), err)
		}
		return err
	})
	switch {
	case errors.Is(err, confined.ErrWatchLimit):
		return errorOf(ErrWatchLimit, "%w; watch a smaller one, or raise fs.inotify.max_user_watches", err)
	case errors.Is(err, confined.ErrOverflow):
		return errorOf(ErrOutputLost, "%w, and some are lost; watch again, and list the folder", err)
	}
	return err
}

// borrowInotify returns a call whose one file is an inotify instance, and which ends with the sandbox.
func (s *Sandbox) borrowInotify(ctx context.Context) (*agentclient.Call, error) {
	if !s.build.AgentHas(agentproto.FeatureWatcher) && s.build.State().HasProcesses() {
		return nil, s.build.AgentTooOld("watch files")
	}
	c, err := s.build.Refreshed().Call(ctx, agentproto.Request{Op: agentproto.OpWatcher}, nil)
	if err != nil {
		return nil, err
	}
	if c.Reply.Failure == "" && len(c.Files) == 1 {
		return c, nil
	}
	agentproto.CloseAll(c.Files)
	c.Close()
	if c.Reply.Failure == agentproto.FailedNoWatcher {
		return nil, errorOf(ErrWatchLimit, "sandbox %q has used up its inotify instances; "+
			"end another watch, or raise fs.inotify.max_user_instances", s.Name())
	}
	return nil, fmt.Errorf("the agent sent a wrong reply to %q", agentproto.OpWatcher)
}

func follow(
	ctx context.Context, watcher *confined.Watcher, options WatchOptions, changed func(FileChange) error,
) error {
	if err := watcher.Arm(ctx); err != nil {
		return err
	}
	var names describer
	if options.Details {
		names = newDescriber(watcher.Root)
	}
	if options.OnReady != nil {
		options.OnReady()
	}
	for {
		events, readErr := watcher.Next(ctx)
		for _, event := range events {
			change := FileChange{Name: event.Name, Kind: changeKind(event.Mask)}
			if options.Details && change.Kind != FileRemoved && change.Kind != FileRenamed {
				change.Details = names.describeIfThere(path.Join(watcher.Top, event.Name))
			}
			if err := changed(change); err != nil {
				return err
			}
		}
		if readErr != nil {
			return readErr
		}
	}
}

func (d describer) describeIfThere(name string) *FileDetails {
	found, err := d.root.Describe(name)
	if err != nil {
		return nil
	}
	return new(d.describe(name, found))
}

func changeKind(mask uint32) ChangeKind {
	switch {
	case mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0:
		return FileCreated
	case mask&unix.IN_DELETE != 0:
		return FileRemoved
	case mask&unix.IN_MOVED_FROM != 0:
		return FileRenamed
	case mask&unix.IN_MODIFY != 0:
		return FileWritten
	}
	return FileAttributesChanged
}
