package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
	"github.com/nativesandbox/nativesandbox/internal/js/wsrelay"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

const (
	// pingInterval keeps a quiet connection open through proxies, and has a live client speak within keepAliveTime.
	pingInterval = 30 * time.Second
	// closingTime is how long a function that is told to close a WebSocket has to finish the messages in hand.
	closingTime = 5 * time.Second
)

// relay passes messages between a client and a function. Each way waits while its receiver is behind.
type relay struct {
	*exchange
	socket  *websocket.Conn
	call    workerpool.Call
	sending sync.Mutex                      // to the function
	closure atomic.Pointer[wsrelay.Closure] // set if this side began to close
}

// relay returns when the WebSocket has closed, and the function has been told so.
func (x *exchange) relay(socket *websocket.Conn) {
	metrics := &x.version.Recorder.Metrics
	metrics.WebSockets.Add(1)
	defer metrics.WebSockets.Add(-1)
	options := &x.gateway.options
	socket.SetReadLimit(cmp.Or(options.MaxRequestBody, -1))
	r := &relay{exchange: x, socket: socket, call: x.response.Call()}

	open, closed := context.WithCancel(context.Background())
	go r.tend(open)
	var downloading sync.WaitGroup
	downloading.Go(r.passToClient)
	closure := r.passToFunction()
	closed()

	defer time.AfterFunc(max(options.ClientTimeout, closingTime), r.call.Cancel).Stop()
	_ = socket.CloseNow() // it may be closed already
	_ = r.send(closure.Encode(wsrelay.Close))
	downloading.Wait()
}

func (r *relay) send(message []byte) error {
	r.sending.Lock()
	defer r.sending.Unlock()
	return r.call.SendBody(message)
}

// close tells the client why the connection ends, and waits a little for it to agree.
func (r *relay) close(closure wsrelay.Closure) {
	if r.closure.CompareAndSwap(nil, &closure) {
		_ = r.socket.Close(closure.Code, closure.Reason) // it is closed whatever the result
	}
}

// passToFunction returns how the connection ended.
func (r *relay) passToFunction() wsrelay.Closure {
	err := wsrelay.Forward(context.Background(), r.socket, func(piece []byte) error {
		if wsrelay.IsLast(piece) {
			r.call.RenewBudget()
		}
		// If the function has failed, passToClient closes the connection with the reason.
		_ = r.send(piece)
		return nil
	})
	if answer, ok := errors.AsType[websocket.CloseError](err); ok {
		return wsrelay.Closure{Code: answer.Code, Reason: answer.Reason}
	}
	if errors.Is(err, websocket.ErrMessageTooBig) {
		r.record(refusal.RequestTooLarge(r.gateway.options.MaxRequestBody))
		r.close(wsrelay.Closure{Code: websocket.StatusMessageTooBig, Reason: "message too large"})
	}
	return *cmp.Or(r.closure.Load(), &wsrelay.Closure{Code: websocket.StatusAbnormalClosure})
}

// passToClient returns at the end of the function's side, which follows the connection's.
func (r *relay) passToClient() {
	writer := wsrelay.Writer{Conn: r.socket}
	limit := r.gateway.options.MaxResponseBody
	var size int64 // of the message in progress
	for {
		piece, err := r.response.NextChunk()
		if err != nil || len(piece) == 0 {
			r.fail(cmp.Or(err, io.ErrUnexpectedEOF))
			return
		}
		size += int64(len(piece) - 1)
		closure, isClose := wsrelay.ParseClosure(piece)
		switch {
		case r.closure.Load() != nil:
		case isClose:
			r.close(closure)
		case limit > 0 && size > limit:
			r.record(refusal.ResponseTooLarge(limit))
			r.close(wsrelay.Closure{Code: websocket.StatusInternalError, Reason: "message too large"})
		case writer.Write(context.Background(), piece) != nil && r.closure.Load() == nil:
			_ = r.socket.CloseNow() // passToFunction reports it
		}
		if wsrelay.IsLast(piece) {
			size = 0
		}
		wire.Recycle(piece)
	}
}

// fail closes the connection, if it is still open when the function's side ends.
func (r *relay) fail(err error) {
	closure := wsrelay.Closure{Code: websocket.StatusInternalError, Reason: "internal_error"}
	if !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, workerpool.ErrCancelled) {
		refused := refusal.For(err, r.id)
		closure.Reason = cmp.Or(refused.Limit, closure.Reason)
		r.record(refused)
	}
	r.close(closure)
}

func (r *relay) record(refused *refusal.Refusal) {
	refused.Cause = "its WebSocket was closed: " + refused.Cause
	r.version.Recorder.Refused(r.id, refused)
}

// tend pings the client and renews the function's budget while the connection is open.
// It ends the connection when the version is replaced, or the gateway stops.
func (r *relay) tend(open context.Context) {
	pings := time.NewTicker(pingInterval)
	defer pings.Stop()
	renewals := time.NewTicker(jsproto.BackgroundPeriod)
	defer renewals.Stop()
	for {
		select {
		case <-open.Done():
			return
		case <-pings.C:
			go r.ping(open)
		case <-renewals.C:
			r.call.RenewBudget()
		case <-r.version.Program.Retired():
			r.goAway(open, websocket.StatusServiceRestart, "the function was replaced or removed")
			return
		case <-r.gateway.running.Done():
			r.goAway(open, websocket.StatusGoingAway, "the gateway is shutting down")
			return
		}
	}
}

// ping does not mind a missing answer, which may be behind messages that the function has not yet taken.
func (r *relay) ping(open context.Context) {
	ctx, cancel := context.WithTimeout(open, pingInterval)
	defer cancel()
	_ = r.socket.Ping(ctx)
}

// goAway asks the function to close the connection after the messages in hand, and does so itself if that takes long.
func (r *relay) goAway(open context.Context, code websocket.StatusCode, reason string) {
	closure := wsrelay.Closure{Code: code, Reason: reason}
	go func() { _ = r.send(closure.Encode(wsrelay.GoAway)) }()
	select {
	case <-open.Done():
	case <-time.After(closingTime):
		r.close(closure)
	}
}
