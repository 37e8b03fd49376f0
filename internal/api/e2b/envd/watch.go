package envd

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd/wire"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"google.golang.org/protobuf/proto"
)

const (
	// maxUnpolledBytes bounds the events that a watcher keeps between two polls.
	maxUnpolledBytes = 1 << 20
	// changeOverhead is about what an event takes in memory besides its texts.
	changeOverhead = 96
	// watcherPatience is how long a watcher lasts without a poll.
	watcherPatience = 10 * time.Minute
)

var eventTypes = map[sandbox.ChangeKind]wire.EventType{
	sandbox.FileCreated:           wire.EventType_EVENT_TYPE_CREATE,
	sandbox.FileWritten:           wire.EventType_EVENT_TYPE_WRITE,
	sandbox.FileRemoved:           wire.EventType_EVENT_TYPE_REMOVE,
	sandbox.FileRenamed:           wire.EventType_EVENT_TYPE_RENAME,
	sandbox.FileAttributesChanged: wire.EventType_EVENT_TYPE_CHMOD,
}

// watch calls onReady once the watch is armed, and then changed with each event, until ctx ends.
func (u user) watch(
	ctx context.Context, request *wire.WatchRequest, onReady func(), changed func(*wire.Change) error,
) error {
	options := sandbox.WatchOptions{
		Recursive: request.GetRecursive(),
		Details:   request.GetIncludeEntry(),
		OnReady:   onReady,
	}
	return u.files.Watch(ctx, u.resolve(request.GetPath()), options, func(change sandbox.FileChange) error {
		event := &wire.Change{Name: text(change.Name), Type: eventTypes[change.Kind]}
		if change.Details != nil {
			event.Entry = entryOf(*change.Details)
		}
		return changed(event)
	})
}

// WatchDir streams the changes in a folder.
func (f *filesystem) WatchDir(
	ctx context.Context, request *wire.WatchRequest, to *connect.ServerStream[wire.WatchResponse],
) error {
	as, err := f.caller(ctx)
	if err != nil {
		return err
	}
	owner := holderOf(visitOf(ctx).Sandbox)
	if err := f.budgets.streams.take(owner, 1); err != nil {
		return err
	}
	defer f.budgets.streams.giveBack(owner, 1)
	keepAlive := &wire.WatchResponse{Event: &wire.WatchResponse_Keepalive{Keepalive: &wire.Empty{}}}
	stream := newLiveStream(ctx, to, keepAlive)
	defer stream.end()
	onReady := func() { // a client that has left ends ctx
		_ = stream.send(&wire.WatchResponse{Event: &wire.WatchResponse_Start{Start: &wire.Empty{}}})
	}
	return as.watch(ctx, request, onReady, func(change *wire.Change) error {
		return stream.send(&wire.WatchResponse{Event: &wire.WatchResponse_Filesystem{Filesystem: change}})
	})
}

// polledWatcher is a watch whose events wait for the client to fetch them.
type polledWatcher struct {
	owner    holder
	cancel   context.CancelFunc
	unpolled *time.Timer

	mutex   sync.Mutex
	changes []*wire.Change
	memory  *tab
	err     error // why the watch ended
}

// CreateWatcher starts a watch that outlives the call.
func (f *filesystem) CreateWatcher(ctx context.Context, request *wire.WatchRequest) (*wire.Watcher, error) {
	as, err := f.caller(ctx)
	if err != nil {
		return nil, err
	}
	owner := holderOf(visitOf(ctx).Sandbox)
	if err := f.budgets.streams.take(owner, 1); err != nil {
		return nil, err
	}
	id := rand.Text()
	watching, cancel := context.WithCancel(context.Background())
	w := &polledWatcher{owner: owner, cancel: cancel, memory: f.budgets.bytes.tab(owner)}
	f.mutex.Lock()
	f.watchers[id] = w
	w.unpolled = time.AfterFunc(watcherPatience, func() { f.forget(id) })
	f.mutex.Unlock()

	armed := make(chan error, 2)
	go func() {
		err := as.watch(watching, request, func() { armed <- nil }, w.keep)
		w.end(err)
		armed <- err
	}()
	select {
	case err = <-armed:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		f.forget(id)
		return nil, err
	}
	return &wire.Watcher{WatcherId: id}, nil
}

func (w *polledWatcher) keep(change *wire.Change) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.err != nil {
		return w.err
	}
	if w.memory.used > maxUnpolledBytes {
		return failf(connect.CodeDataLoss, "the watcher ended, because too many events went unfetched; poll more often")
	}
	w.changes = append(w.changes, change)
	return w.memory.add(changeOverhead + proto.Size(change))
}

func (w *polledWatcher) end(why error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.err = why
}

// fetch takes the events that are kept. Once there are no more, it says why a watch has ended.
func (w *polledWatcher) fetch() ([]*wire.Change, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	changes := w.changes
	w.changes = nil
	w.memory.settle()
	if len(changes) > 0 {
		return changes, nil
	}
	return nil, w.err
}

// GetWatcherEvents gives the events since the last call.
func (f *filesystem) GetWatcherEvents(ctx context.Context, request *wire.Watcher) (*wire.Changes, error) {
	w, err := f.findWatcher(ctx, request.GetWatcherId())
	if err != nil {
		return nil, err
	}
	changes, err := w.fetch()
	return &wire.Changes{Events: changes}, err
}

// RemoveWatcher ends a watch.
func (f *filesystem) RemoveWatcher(ctx context.Context, request *wire.Watcher) (*wire.Empty, error) {
	if _, err := f.findWatcher(ctx, request.GetWatcherId()); err != nil {
		return nil, err
	}
	f.forget(request.GetWatcherId())
	return &wire.Empty{}, nil
}

// findWatcher counts as a poll.
func (f *filesystem) findWatcher(ctx context.Context, id string) (*polledWatcher, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	w := f.watchers[id]
	if w == nil || w.owner.sandbox != visitOf(ctx).ID {
		return nil, failf(connect.CodeNotFound, "watcher with id %.80q not found", id)
	}
	w.unpolled.Reset(watcherPatience)
	return w, nil
}

func (f *filesystem) forget(id string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	w := f.watchers[id]
	if w == nil {
		return
	}
	delete(f.watchers, id)
	w.unpolled.Stop()
	w.cancel()
	w.end(context.Canceled)
	_, _ = w.fetch() // to give back their memory
	f.budgets.streams.giveBack(w.owner, 1)
}
