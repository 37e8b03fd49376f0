package envd

import (
	"context"
	"io"
	"sync"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/lookup"
)

// maxMessageBytes bounds one message of a call, each way.
const maxMessageBytes = 16 << 20

const (
	maxCalls   = 8192
	maxTraffic = 6144
	// MaxRequests is how many are served at once. Each may hold a connection.
	MaxRequests = maxCalls + maxTraffic
)

// budgets bound what clients can make the server hold. Traffic to ports has
// its own, so that strangers at a public port cannot keep the owner out.
type budgets struct {
	calls, traffic, streams, compressors, bytes *budget
	// Calls wait their turn for these. Each holds threads or a process, and reads what a sandbox can make large.
	uploads, fileCalls, lookups *budget
}

func newBudgets() budgets {
	return budgets{
		calls:       newBudget("calls at once", 2048, maxCalls),
		traffic:     newBudget("requests to ports at once", 1024, maxTraffic),
		streams:     newBudget("attached clients and watches", 256, 6144),
		uploads:     newBudget("uploads at once", 16, 256),
		fileCalls:   newBudget("file calls at once", 8, 64),
		lookups:     newBudget("lookups at once", 4, 32),
		compressors: newBudget("compressed downloads", 8, 64),
		bytes:       newBudget("bytes of messages at once", 2*maxMessageBytes, 8*maxMessageBytes),
	}
}

// holder is who takes from a budget.
type holder struct{ tenant, sandbox string }

func holderOf(sb lookup.Sandbox) holder { return holder{tenant: sb.Who.TenantName(), sandbox: sb.ID} }

// budget is an amount of something, of which one sandbox may have only a share.
// A tenant gets no more once it holds as much as is left, so that its sandboxes together leave room for others.
type budget struct {
	what         string
	share, total int

	mutex     sync.Mutex
	bySandbox map[string]int
	byTenant  map[string]int
	taken     int
	returned  chan struct{} // closed when some is given back; nil if nobody waits
}

func newBudget(what string, share, total int) *budget {
	return &budget{what: what, share: share, total: total, bySandbox: map[string]int{}, byTenant: map[string]int{}}
}

// take refuses at once if there is not enough.
func (b *budget) take(who holder, amount int) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.bySandbox[who.sandbox]+amount > b.share {
		return failf(connect.CodeResourceExhausted, "the sandbox is at its limit of %d %s", b.share, b.what)
	}
	if b.taken+amount > b.total {
		return failf(connect.CodeResourceExhausted, "the server is at its limit of %d %s", b.total, b.what)
	}
	if b.byTenant[who.tenant] >= b.total-b.taken {
		return failf(connect.CodeResourceExhausted, "this key's sandboxes have their share of the server's %s", b.what)
	}
	b.byTenant[who.tenant] += amount
	b.bySandbox[who.sandbox] += amount
	b.taken += amount
	return nil
}

// await takes one, and waits until there is one.
func (b *budget) await(ctx context.Context, who holder) error {
	for {
		returned := b.nextReturn()
		if b.take(who, 1) == nil {
			return nil
		}
		select {
		case <-returned:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// inTurn runs a step of a request with one from a budget.
func inTurn[Result any](ctx context.Context, b *budget, do func() (Result, error)) (result Result, err error) {
	who := holderOf(visitOf(ctx).Sandbox)
	if err := b.await(ctx, who); err != nil {
		return result, err
	}
	defer b.giveBack(who, 1)
	return do()
}

// queue has each call that is no stream wait its turn.
func (b *budget) queue() connect.UnaryInterceptorFunc {
	return func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
			return inTurn(ctx, b, func() (connect.AnyResponse, error) { return next(ctx, request) })
		}
	}
}

func (b *budget) nextReturn() <-chan struct{} {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.returned == nil {
		b.returned = make(chan struct{})
	}
	return b.returned
}

func (b *budget) giveBack(who holder, amount int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.taken -= amount
	b.byTenant[who.tenant] -= amount
	b.bySandbox[who.sandbox] -= amount
	if b.bySandbox[who.sandbox] == 0 {
		delete(b.bySandbox, who.sandbox)
	}
	if b.returned != nil {
		close(b.returned)
		b.returned = nil
	}
}

// freeBytes of each call are not charged, so that small calls go on while large ones use up the budget.
const freeBytes = 16 << 10

// tab is what one call has taken from a budget of bytes.
type tab struct {
	budget      *budget
	who         holder
	used, taken int
}

func (b *budget) tab(who holder) *tab { return &tab{budget: b, who: who} }

func (t *tab) add(bytes int) error {
	t.used += bytes
	owed := t.used - freeBytes - t.taken
	if owed <= 0 {
		return nil
	}
	if err := t.budget.take(t.who, owed); err != nil {
		return err
	}
	t.taken += owed
	return nil
}

// settle gives all back, and starts again from nothing.
func (t *tab) settle() {
	t.budget.giveBack(t.who, t.taken)
	t.used, t.taken = 0, 0
}

// chargedBody is the body of a call, which pays for what is read of it.
type chargedBody struct {
	io.ReadCloser
	charge *tab
}

func (b *chargedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if refusal := b.charge.add(n); refusal != nil {
		return 0, refusal
	}
	return n, err
}
