package workflow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/host/plainjson"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const (
	maxChildren   = 10_000
	maxChildDepth = 16
)

// family starts an invocation's children, and carries endings and cancels between the generations.
// Each thing that it does may be done twice, so a run first does again what a crash may have cut short.
type family struct {
	claim   *Claim
	options Options
	begun   int
	// open are the children with no outcome in the journal, by the positions of their entries.
	open map[int]child
}

type child struct {
	id, workflow string
	ordinal      int
	input        json.RawMessage
	isCancelled  bool
}

// childEnding is the value of a message from a child.
type childEnding struct {
	Result json.RawMessage `json:"result"`
	Error  *childError     `json:"error,omitempty"`
}

// childError is the prelude's StoredError.
type childError struct {
	Name       string            `json:"name"`
	Message    string            `json:"message"`
	Properties map[string]string `json:"properties"`
}

func newFamily(claim *Claim, options Options) *family {
	f := &family{claim: claim, options: options, open: map[int]child{}}
	for i, entry := range claim.entries {
		f.recall(placedEntry{entry, i + 1})
	}
	return f
}

func (f *family) recall(entry placedEntry) {
	switch entry.Op {
	case opChild:
		var args struct{ Input json.RawMessage }
		_ = json.Unmarshal(entry.Args, &args) // a malformed one gives no input
		// The id is not taken from the entry, or a worker could name any invocation.
		id := fmt.Sprintf("child-%s-%d", digestOf(f.claim.Record), f.begun)
		f.open[entry.Position] = child{id: id, workflow: entry.Name, ordinal: f.begun, input: args.Input}
		f.begun++
	case opChildComplete:
		delete(f.open, entry.Ref)
	case opCancel:
		for position, cancelled := range f.open {
			cancelled.isCancelled = true
			f.open[position] = cancelled
		}
	}
}

// note acts on an entry that has become durable.
func (f *family) note(ctx context.Context, entry placedEntry) error {
	f.recall(entry)
	switch entry.Op {
	case opChild:
		return f.start(ctx, f.open[entry.Position])
	case opCancel:
		return f.tellChildren(ctx, journal.KindCancel)
	}
	return nil
}

// catchUp starts and cancels the children as the journal says.
func (f *family) catchUp(ctx context.Context) error {
	started := map[string]bool{}
	for _, message := range f.claim.messages {
		if message.Kind == journal.KindChild {
			started[message.Name] = true
		}
	}
	// A run that suspended has started all that it waits for.
	for _, id := range f.claim.Record.Children {
		started[id] = true
	}
	for _, position := range slices.Sorted(maps.Keys(f.open)) {
		var err error
		switch open := f.open[position]; {
		case open.isCancelled:
			err = f.post(ctx, open.id, cancelMessage(journal.KindCancel))
		case !started[open.id]:
			err = f.start(ctx, open)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *family) start(ctx context.Context, asked child) error {
	parent := f.claim.Record
	if f.options.NewChild == nil {
		return nil
	}
	_, err := f.claim.store.Get(ctx, asked.id)
	if err == nil {
		f.noteDue(asked.id) // a crash may have cut its run short too
	}
	if !errors.Is(err, journal.ErrNotFound) {
		return err
	}
	record, err := f.recordOf(ctx, asked)
	if failure, ok := errors.AsType[*journal.Failure](err); ok {
		return f.post(ctx, parent.ID, endingMessage(asked.id, failedChild(asked.id, failure)))
	}
	if err != nil {
		return err
	}
	record.ID = asked.id
	record.GivenInput = asked.input
	record.Parent = parent.ID
	record.Depth = parent.Depth + 1
	if err := f.claim.store.Create(ctx, record); err != nil {
		return err
	}
	f.noteDue(record.ID)
	return nil
}

func (f *family) recordOf(ctx context.Context, asked child) (journal.Invocation, error) {
	var problem string
	switch {
	case f.claim.Record.Depth >= maxChildDepth:
		problem = fmt.Sprintf("children may be nested only %d deep", maxChildDepth)
	case asked.ordinal >= maxChildren:
		problem = fmt.Sprintf("an invocation may have only %d children", maxChildren)
	case len(asked.input) > MaxInputBytes:
		problem = fmt.Sprintf("the input of a child is over the limit of %d MiB", MaxInputBytes>>20)
	default:
		return f.options.NewChild(ctx, asked.workflow)
	}
	return journal.Invocation{}, &journal.Failure{Code: CodeRefused, Message: problem}
}

// among returns those of some ids that are of open children. A worker could name any invocation.
func (f *family) among(ids []string) []string {
	isOpen := map[string]bool{}
	for _, open := range f.open {
		isOpen[open.id] = true
	}
	return slices.DeleteFunc(ids, func(id string) bool { return !isOpen[id] })
}

func (f *family) tellChildren(ctx context.Context, kind journal.MessageKind) error {
	for _, open := range f.open {
		if err := f.post(ctx, open.id, cancelMessage(kind)); err != nil {
			return err
		}
	}
	return nil
}

// tellParent does nothing unless the state is that of a child which has ended.
func (f *family) tellParent(ctx context.Context, state journal.State) error {
	record := f.claim.Record
	if record.Parent == "" || !state.Status.Ended() {
		return nil
	}
	ending := childEnding{Result: state.Result}
	if state.Status != journal.StatusCompleted {
		cancelled := &journal.Failure{Code: string(state.Status), Message: "the child was cancelled"}
		ending = failedChild(record.ID, cmp.Or(state.Error, cancelled))
	}
	return f.post(ctx, record.Parent, endingMessage(record.ID, ending))
}

// post takes a message that was sent before, or whose invocation has been removed, as delivered.
func (f *family) post(ctx context.Context, id string, message journal.Message) error {
	err := f.claim.store.Post(ctx, id, message)
	if errors.Is(err, journal.ErrExists) || errors.Is(err, journal.ErrNotFound) {
		return nil
	}
	if err == nil {
		f.noteDue(id)
	}
	return err
}

func (f *family) noteDue(id string) {
	if f.options.OnDue != nil {
		f.options.OnDue(id)
	}
}

func failedChild(id string, failure *journal.Failure) childEnding {
	properties := map[string]string{"code": failure.Code, "invocationId": id}
	return childEnding{Error: &childError{Name: "ChildError", Message: failure.Message, Properties: properties}}
}

func endingMessage(id string, ending childEnding) journal.Message {
	value, _ := plainjson.Marshal(ending) // its JSON has been decoded before
	return journal.Message{Kind: journal.KindChild, Name: id, Value: value, At: now(), Key: "child " + id}
}
