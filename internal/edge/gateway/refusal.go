package gateway

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/valyala/fasthttp"
)

// The gateway's own limits, named in logs and metrics as jsproto's codes are.
const (
	limitRequestBody  = "request-body"
	limitResponseBody = "response-body"
	limitRate         = "rate"
	limitConnections  = "connections"
)

// refusal is an answer of the gateway's own.
type refusal struct {
	status    int
	body      []byte
	limit     string // the one that fired, if any
	retry     bool   // a second later may do
	allow     string
	challenge string // for WWW-Authenticate
	showsID   bool   // the body has the request's id
	cause     string // for the log; the client never sees it
}

func refuse(status int, text string) *refusal {
	body, _ := json.Marshal(map[string]string{"error": text})
	return &refusal{status: status, body: body, cause: text}
}

func overloaded(status int, text, limit string) *refusal {
	r := refuse(status, text)
	r.limit, r.retry = limit, true
	return r
}

func tooLarge(status int, side string, limit int64) *refusal {
	return &refusal{
		status: status, limit: side + "-body",
		body:  fmt.Appendf(nil, `{"error":"%s body too large","max_size_bytes":%d,"max_size_mib":%.2f}`, side, limit, float64(limit)/(1<<20)),
		cause: fmt.Sprintf("the %s's body is over the limit of %d bytes; raise it with --max-%[1]s-body-size", side, limit),
	}
}

func noCapacity() *refusal { return overloaded(503, "capacity exhausted", jsproto.CodeCapacity) }

// internalError tells the client nothing but the id by which the cause is found in the log.
func internalError(status int, id requestID, cause string) *refusal {
	body := fmt.Appendf(nil, `{"error":"internal_error","request_id":"%s"}`, id.uuid())
	return &refusal{status: status, body: body, cause: cause, showsID: true}
}

// refusalFor answers for a task or a worker that failed.
func refusalFor(err error, id requestID) *refusal {
	var code string
	if failure, ok := errors.AsType[*jshost.Failure](err); ok {
		code = failure.Code
	}
	var r *refusal
	switch code {
	case jsproto.CodeTimeout:
		r = refuse(504, "request timeout")
	case jsproto.CodeCPULimit:
		r = refuse(504, "CPU time limit exceeded")
	case jsproto.CodeHeapLimit:
		r = refuse(503, "heap limit exceeded")
	case jsproto.CodeOOM:
		r = refuse(503, "memory limit exceeded")
	case jsproto.CodeInterrupted:
		r = overloaded(503, "interrupted by a limit that another request exceeded", code)
	case jsproto.CodeCapacity:
		r = noCapacity()
	default:
		return internalError(502, id, err.Error())
	}
	r.limit, r.cause = code, err.Error()
	return r
}

func (r *refusal) write(ctx *fasthttp.RequestCtx) {
	ctx.SetStatusCode(r.status)
	ctx.SetContentType("application/json")
	if r.retry {
		ctx.Response.Header.Set("retry-after", "1")
	}
	if r.allow != "" {
		ctx.Response.Header.Set("allow", r.allow)
	}
	if r.challenge != "" {
		ctx.Response.Header.Set("www-authenticate", r.challenge)
	}
	ctx.SetBody(r.body)
}
