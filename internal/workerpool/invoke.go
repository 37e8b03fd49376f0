package workerpool

import (
	"errors"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
)

// startAttempts is how many workers a request is offered to.
const startAttempts = 3

// ErrNoCapacity says that the program stayed full for as long as a request may wait.
var ErrNoCapacity = &jshost.Failure{Code: jsproto.CodeCapacity, Message: "capacity exhausted"}

// ErrCancelled is the error of a response whose Call was cancelled.
var ErrCancelled = wire.ErrClosed

// Thrown is the error of a handler that threw. It is the text of what was thrown.
type Thrown string

func (t Thrown) Error() string { return string(t) }

// Transport is the side of an invocation that faces the client.
type Transport interface {
	// Started is called once the worker has the request, and before the response is awaited.
	Started(call Call)
	HeadWriter
}

// HeadWriter takes the head of a response. If Invoke then fails, what it was given is void.
type HeadWriter interface {
	// SetStatus gets a status from 200 to 599, or a WebSocket's 101, and its text, which may be empty.
	SetStatus(status int, reason []byte)
	// AddHeader gets each header but Content-Length. The name is in lower case.
	AddHeader(name, value []byte)
}

// Response takes a program's answer. Set Transport, and Invoke fills in the rest.
type Response struct {
	Transport Transport
	Body

	program *Program      // set while the request has a slot
	slots   chan struct{} // of which it has one
	task    *jshost.Task
	id      RequestID
	whole   bool // the program has given all of it

	owedPause time.Duration
}

// Invoke passes a request to the program, and returns when the response's head has come. The caller has
// entered the program. Whatever the result, it must close the response before it leaves.
//
// The error is a Thrown, ErrCancelled, a *jshost.Failure, or else a fault of the worker or the host.
func (p *Program) Invoke(request *Request, response *Response) error {
	if !p.takeSlot() {
		return ErrNoCapacity
	}
	response.program = p
	response.slots = p.slots
	response.id = request.ID
	task, err := p.startTask(request)
	if err != nil {
		return err
	}
	response.task = task
	task.LimitMessages(maxResponseMessage)
	response.Transport.Started(Call{task})
	message, err := task.Receive()
	if err != nil {
		p.noteFailure(err)
		return err
	}
	response.Body, err = ParseResponse(message, response.Transport)
	if err != nil {
		// After a handler has thrown, its task goes on with what it gave to waitUntil.
		_, response.whole = errors.AsType[Thrown](err)
		return err
	}
	if response.Upgraded && request.BodyKind != SocketBody {
		return errBadResponse
	}
	if response.Upgraded {
		return response.upgrade()
	}
	response.whole = !response.Streamed
	return nil
}

// takeSlot waits a little for room in the program.
func (p *Program) takeSlot() bool {
	select {
	case p.slots <- struct{}{}:
		return true
	default:
	}
	options := &p.pool.options
	waiters := p.waiters.Add(1)
	defer p.waiters.Add(-1)
	if waiters > int64(options.MaxWaiters) {
		return false
	}
	select {
	case p.slots <- struct{}{}:
		return true
	case <-time.After(options.WaitTimeout):
		return false
	}
}

// startTask sends a request. One that finds the worker dead has not run, so it goes to the next.
func (p *Program) startTask(request *Request) (*jshost.Task, error) {
	head := request.encodeHead()
	sendsMore := request.BodyKind == StreamedBody || request.BodyKind == SocketBody
	for attempt := 1; ; attempt++ {
		in, err := p.running(false)
		if err != nil {
			return nil, err
		}
		task, err := in.loaded.Start(head, request.Body, !sendsMore, nil)
		if err == nil {
			return task, nil
		}
		p.forget(in, errWorkerEnded)
		if attempt == startAttempts {
			return nil, err
		}
	}
}

// NextChunk waits for more of a streamed body. An empty chunk is its end. Give each to wire.Recycle when it is sent.
func (r *Response) NextChunk() ([]byte, error) {
	chunk, err := r.task.Receive()
	r.whole = err == nil && len(chunk) == 0
	if err != nil {
		r.program.noteFailure(err)
	}
	r.paceBody(len(chunk))
	return chunk, err
}

// ChunkIsReady says whether NextChunk would return at once.
func (r *Response) ChunkIsReady() bool { return r.task.Ready() }

// Reject says that the response will not reach the client whole. Close then cancels the work that it left behind.
func (r *Response) Reject() { r.whole = false }

// Close cancels a response that is not whole. After one that is, the program may finish what it gave to waitUntil.
func (r *Response) Close() {
	p := r.program
	r.program = nil
	if r.Upgraded && r.whole {
		r.task.StartClock()
	}
	switch {
	case p == nil:
	case !r.whole:
		Call{r.task}.Cancel()
		<-r.slots
	case r.task.Ready():
		p.awaitEnd(r.task, r.id, r.slots)
	default:
		p.enterAgain()
		go p.awaitEndAndLeave(r.task, r.id, r.slots)
	}
}

func (p *Program) awaitEnd(task *jshost.Task, id RequestID, slots <-chan struct{}) {
	_, err := task.Receive()
	if failure, ok := errors.AsType[*jshost.Failure](err); ok {
		p.noteFailure(err)
		p.observer.FailedAfterResponse(id, failure)
	}
	task.Close()
	<-slots
}

func (p *Program) awaitEndAndLeave(task *jshost.Task, id RequestID, slots <-chan struct{}) {
	p.awaitEnd(task, id, slots)
	p.Leave()
}

// Call is a request that a worker has. Any goroutine may use it. The zero Call is none.
type Call struct{ task *jshost.Task }

// Cancel ends the request, as when its client has left.
func (c Call) Cancel() {
	if c.task != nil {
		c.task.Close()
	}
}

// SendBody sends more of a StreamedBody. It waits while the program is behind with reading.
func (c Call) SendBody(chunk []byte) error {
	if len(chunk) == 0 {
		return nil // an empty message would say that the rest is lost
	}
	return c.task.Send(chunk)
}

// EndBody says that all of a StreamedBody has been sent.
func (c Call) EndBody() { c.task.End() }

// AbandonBody says that the rest of a StreamedBody is lost.
func (c Call) AbandonBody() {
	_ = c.task.SendLast(nil) // if this fails, nobody waits for the rest
}
