// Package refusal holds the answers that the gateway gives in a function's place, for any transport to write.
package refusal

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

// The gateway's own limits, named in logs and metrics as jsproto's codes are.
const (
	LimitRequestBody  = "request-body"
	LimitResponseBody = "response-body"
	LimitRate         = "rate"
	LimitConnections  = "connections"
)

// statusClientLeft is nginx's status for a request whose client did not wait.
const statusClientLeft = 499

// Refusal is an answer of the gateway's own.
type Refusal struct {
	Status    int
	Body      []byte // JSON
	Limit     string // the one that fired, if any
	Retry     bool   // a second later may do
	Allow     string
	Challenge string // for WWW-Authenticate
	ShowsID   bool   // the body has the request's id
	Cause     string // for the log; the client never sees it
}

// New returns a refusal that tells the client the text.
func New(status int, text string) *Refusal {
	body, _ := json.Marshal(map[string]string{"error": text})
	return &Refusal{Status: status, Body: body, Cause: text}
}

// Overloaded is a refusal at a limit that a later request may not meet.
func Overloaded(status int, text, limit string) *Refusal {
	r := New(status, text)
	r.Limit = limit
	r.Retry = true
	return r
}

// ClientLeft stands for the answer that a client did not wait for.
func ClientLeft() *Refusal { return New(statusClientLeft, "the client left") }

// RequestTooLarge refuses a request's body of more bytes than the limit.
func RequestTooLarge(limit int64) *Refusal { return tooLarge(413, "request", LimitRequestBody, limit) }

// ResponseTooLarge refuses a response's body of more bytes than the limit.
func ResponseTooLarge(limit int64) *Refusal {
	return tooLarge(500, "response", LimitResponseBody, limit)
}

func tooLarge(status int, side, name string, limit int64) *Refusal {
	const body = `{"error":"%s body too large","max_size_bytes":%d,"max_size_mib":%.2f}`
	const cause = "the %s's body is over the limit of %d bytes; raise it with --max-%[1]s-body-size"
	return &Refusal{
		Status: status,
		Limit:  name,
		Body:   fmt.Appendf(nil, body, side, limit, float64(limit)/(1<<20)),
		Cause:  fmt.Sprintf(cause, side, limit),
	}
}

// internalError tells the client nothing but the id by which the cause is found in the log.
func internalError(status int, id workerpool.RequestID, cause error) *Refusal {
	body := fmt.Appendf(nil, `{"error":"internal_error","request_id":"%s"}`, id.UUID())
	return &Refusal{Status: status, Body: body, Cause: cause.Error(), ShowsID: true}
}

// For answers for an invocation that failed.
func For(err error, id workerpool.RequestID) *Refusal {
	if _, threw := errors.AsType[workerpool.Thrown](err); threw {
		return internalError(500, id, err)
	}
	var code string
	if failure, ok := errors.AsType[*jshost.Failure](err); ok {
		code = failure.Code
	}
	var r *Refusal
	switch code {
	case jsproto.CodeTimeout:
		r = New(504, "request timeout")
	case jsproto.CodeCPULimit:
		r = New(504, "CPU time limit exceeded")
	case jsproto.CodeHeapLimit:
		r = New(503, "heap limit exceeded")
	case jsproto.CodeOOM:
		r = New(503, "memory limit exceeded")
	case jsproto.CodeInterrupted:
		r = Overloaded(503, "interrupted by a limit that another request exceeded", code)
	case jsproto.CodeCapacity:
		r = Overloaded(503, "capacity exhausted", code)
	default:
		return internalError(502, id, err)
	}
	r.Limit = code
	r.Cause = err.Error()
	return r
}
