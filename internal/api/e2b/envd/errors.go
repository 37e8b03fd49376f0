package envd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"syscall"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/interpreter"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

var (
	// errHalted must not say "was not found". The SDKs then ask /health, and report a death in flight.
	errHalted      = failf(connect.CodeUnavailable, "the sandbox ended or was paused during the call")
	errAccessToken = failf(connect.CodeUnauthenticated, "%s is missing or wrong", accessTokenHeader)
)

// failure is an error in the words and with the code that the client gets.
type failure struct {
	code    connect.Code
	message string
}

func (f *failure) Error() string { return f.message }

func failf(code connect.Code, format string, args ...any) error {
	return &failure{code: code, message: fmt.Sprintf(format, args...)}
}

func invalidf(format string, args ...any) error {
	return failf(connect.CodeInvalidArgument, format, args...)
}

// gone are the errors of a sandbox that no longer runs.
var gone = []error{sandbox.ErrNotFound, sandbox.ErrNotRunning, sandbox.ErrRebuilt, sandbox.ErrPaused}

// codes has the errors whose own words a client may see. The first that fits counts.
var codes = []struct {
	code  connect.Code
	kinds []error
}{
	{connect.CodeDeadlineExceeded, []error{context.DeadlineExceeded}},
	{connect.CodeCanceled, []error{context.Canceled}},
	{connect.CodeNotFound, []error{sandbox.ErrNoProcess, interpreter.ErrNoContext}},
	{connect.CodeInvalidArgument, []error{sandbox.ErrInvalid}},
	{connect.CodeFailedPrecondition, []error{sandbox.ErrNoInput, sandbox.ErrVersion, sandbox.ErrUnsupported}},
	{connect.CodeResourceExhausted, []error{sandbox.ErrPidsLimit, sandbox.ErrWatchLimit, api.ErrBusy, api.ErrCeiling}},
	{connect.CodeDataLoss, []error{sandbox.ErrOutputLost}},
}

// fileCodes is codes for an api.FileError.
var fileCodes = []struct {
	code  connect.Code
	kinds []error
}{
	{connect.CodeNotFound, []error{fs.ErrNotExist}},
	{connect.CodePermissionDenied, []error{fs.ErrPermission, syscall.EROFS}},
	{connect.CodeAlreadyExists, []error{fs.ErrExist}},
	{connect.CodeResourceExhausted, noSpace},
	{connect.CodeFailedPrecondition, []error{syscall.EAGAIN}}, // a process of the sandbox has a lease on it
	{connect.CodeInvalidArgument, []error{
		syscall.EISDIR, syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL, syscall.EBUSY,
		syscall.EXDEV, syscall.ENOTSUP, syscall.ERANGE, syscall.E2BIG, syscall.ETXTBSY,
	}},
}

const noSpaceMessage = "no space left on device; remove some files, or build a template with a larger `minFreeDiskMb`"

var noSpace = []error{syscall.ENOSPC, syscall.EDQUOT}

func isAny(err error, kinds []error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// explain returns an error as a client gets it. One that is the server's own may name the host's paths, and is logged.
func (h *Handler) explain(ctx context.Context, err error) *failure {
	if errors.Is(context.Cause(ctx), errHalted) || isAny(err, gone) {
		err = errHalted
	}
	if known, ok := errors.AsType[*failure](err); ok {
		return known
	}
	if known, ok := errors.AsType[*connect.Error](err); ok {
		return &failure{code: known.Code(), message: known.Message()}
	}
	candidates := codes
	if _, ok := errors.AsType[api.FileError](err); ok {
		if errors.Is(err, syscall.ENOSPC) { // its own remedy is a command of the operator
			return &failure{code: connect.CodeResourceExhausted, message: noSpaceMessage}
		}
		candidates = slices.Concat(codes, fileCodes)
	}
	for _, candidate := range candidates {
		if isAny(err, candidate.kinds) {
			return &failure{code: candidate.code, message: text(err.Error())}
		}
	}
	h.log.Error("a call on a sandbox failed", "error", err)
	return &failure{code: connect.CodeInternal, message: "the call failed; the server's log says why"}
}

// text makes what a sandbox wrote fit for a message, which must be UTF-8.
func text(raw string) string { return strings.ToValidUTF8(raw, "\uFFFD") }

var statuses = map[connect.Code]int{
	connect.CodeCanceled:           http.StatusBadRequest,
	connect.CodeInvalidArgument:    http.StatusBadRequest,
	connect.CodeFailedPrecondition: http.StatusBadRequest,
	connect.CodeUnauthenticated:    http.StatusUnauthorized,
	connect.CodePermissionDenied:   http.StatusForbidden,
	connect.CodeNotFound:           http.StatusNotFound,
	connect.CodeUnimplemented:      http.StatusMethodNotAllowed,
	connect.CodeAlreadyExists:      http.StatusConflict,
	connect.CodeResourceExhausted:  http.StatusTooManyRequests,
	connect.CodeUnavailable:        http.StatusBadGateway,
}

// answerError answers in Connect's form if the request is a call, and otherwise in E2B's.
func (h *Handler) answerError(w http.ResponseWriter, r *http.Request, err error) {
	known := h.explain(r.Context(), err)
	if _, pattern := h.calls.Handler(r); pattern != "" {
		_ = connect.NewErrorWriter().Write(w, r, connect.NewError(known.code, known))
		return
	}
	status := cmp.Or(statuses[known.code], http.StatusInternalServerError)
	if isAny(err, noSpace) {
		status = http.StatusInsufficientStorage
	}
	answerJSON(w, status, map[string]any{"code": status, "message": known.message})
}

// answerUnreachable is the answer of E2B's proxy. The SDKs match its words.
func answerUnreachable(w http.ResponseWriter, to address, message string) {
	const status = http.StatusBadGateway
	answerJSON(w, status, map[string]any{"code": status, "message": message, "sandboxId": to.id, "port": to.port})
}

func answerJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has left
}

// explainer passes the error of every call through explain.
type explainer struct{ handler *Handler }

func (e explainer) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	known := e.handler.explain(ctx, err)
	callOf(ctx).Status = cmp.Or(statuses[known.code], http.StatusInternalServerError)
	return connect.NewError(known.code, known)
}

func (e explainer) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		callOf(ctx).Path = pathIn(request.Any())
		response, err := next(ctx, request)
		return response, e.explain(ctx, err)
	}
}

func (e explainer) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		return e.explain(ctx, next(ctx, conn))
	}
}

func (explainer) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}
