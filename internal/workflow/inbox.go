package workflow

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// messagePoll is how often a run looks for what other processes have posted.
const messagePoll = 250 * time.Millisecond

var errStopped = errors.New("the invocation was cancelled by force")

func isStop(message journal.Message) bool { return message.Kind == journal.KindStop }

// inbox is what one run knows of its invocation's messages.
type inbox struct {
	store journal.Store
	id    string
	// unread are those from before the run that its worker needs. The first `earlier` messages are from then.
	unread  []delivery
	earlier int
	count   atomic.Int64
	// askedUpTo is the time of the worker's last request for messages, and asked tells of a new one.
	askedUpTo atomic.Int64
	asked     chan struct{}
}

func newInbox(claim *Claim) *inbox {
	taken := map[int]bool{}
	for _, entry := range claim.entries {
		taken[entry.Message] = true
	}
	unread := slices.DeleteFunc(deliveries(claim.messages, 0), func(d delivery) bool { return taken[d.Number] })
	in := &inbox{store: claim.store, id: claim.Record.ID, unread: unread, earlier: len(claim.messages)}
	in.count.Store(int64(in.earlier))
	in.asked = make(chan struct{}, 1)
	return in
}

// look has the store read at once, because a deadline has come.
func (in *inbox) look(upTo int64) {
	in.askedUpTo.Store(upTo)
	select {
	case in.asked <- struct{}{}:
	default:
	}
}

// deliveries numbers messages that follow so many others.
func deliveries(messages []journal.Message, before int) []delivery {
	numbered := make([]delivery, len(messages))
	for i, message := range messages {
		numbered[i] = delivery{before + i + 1, message.Kind, message.Name, message.Value, message.At.UnixMilli()}
	}
	return numbered
}

// seenBy returns how many messages can give no reason for another run.
func (in *inbox) seenBy(ending *end) int {
	count := int(in.count.Load())
	if ending.Status.Ended() {
		return count
	}
	return min(max(in.earlier, ending.Heard), count)
}

// relayNews tells the worker of each message, and of a wish for its place, until the run is over.
func (r *run) relayNews(ctx context.Context, link *link, over <-chan struct{}) {
	ticker := time.NewTicker(messagePoll)
	defer ticker.Stop()
	link.deliver(r.inbox.unread)
	read := r.inbox.earlier
	var lookedUpTo int64
	for {
		select {
		case <-over:
			return
		case <-r.options.Nudge:
		case <-r.inbox.asked:
		case <-ticker.C:
			if r.options.IsCrowded != nil && r.options.IsCrowded() {
				link.send(news{Crowded: true})
			}
		}
		askedUpTo := r.inbox.askedUpTo.Load()
		// A look that fails is made again at the next poll. The lease tells of a store that has gone.
		messages, err := r.inbox.store.Messages(ctx, r.inbox.id, read)
		if err != nil {
			continue
		}
		if slices.ContainsFunc(messages, isStop) {
			r.abort(errStopped)
			return
		}
		fresh := deliveries(messages, read)
		read += len(messages)
		r.inbox.count.Store(int64(read))
		link.deliver(fresh)
		if askedUpTo != lookedUpTo {
			lookedUpTo = askedUpTo
			link.send(news{Looked: lookedUpTo})
		}
	}
}

// deliver sends one message at a time, since each may be large.
func (l *link) deliver(messages []delivery) {
	for i := range messages {
		l.send(news{Messages: messages[i : i+1]})
	}
}
