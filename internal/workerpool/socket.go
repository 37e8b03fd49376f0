package workerpool

import (
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// A request with a SocketBody may be answered as Upgraded. It then lasts for as long as its WebSocket: the pieces of
// package wsrelay go in through its Call and come out as its chunks, and its limits hold for each message.

var errTooManySockets = &jshost.Failure{
	Code:    jsproto.CodeCapacity,
	Message: "the function has as many WebSockets as it may; raise --max-websockets",
}

// upgrade trades the request's slot for that of a WebSocket, so that open ones leave requests their room.
func (r *Response) upgrade() error {
	p := r.program
	select {
	case p.sockets <- struct{}{}:
	default:
		return errTooManySockets
	}
	<-r.slots
	r.slots = p.sockets
	r.task.StopClock()
	return nil
}

// Call returns the call that the response is to.
func (r *Response) Call() Call { return Call{r.task} }

// RenewBudget gives a WebSocket the outbound calls of a new request.
func (c Call) RenewBudget() { c.task.RenewCalls() }

// Retired is closed once the program takes no more requests. Its WebSockets should then close.
func (p *Program) Retired() <-chan struct{} { return p.retirement }
