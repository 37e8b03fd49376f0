package envd

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd/wire"
)

// Call describes a call of the data plane as its answer begins, which for a stream is long before its end.
// It holds no content, command line, variable or token.
type Call struct {
	Route string
	// Action is empty for a call that changes nothing.
	Action string
	// Tenant and SandboxID are empty if the call showed no token or signature of a sandbox.
	Tenant, SandboxID string
	// Path is that of a file call, as the client wrote it.
	Path   string
	Status int
	Took   time.Duration
	Client string
}

// actions has every route that is observed. What is typed to a process is no change of its own, or each key would be.
var actions = map[string]string{
	"GET /files":  "",
	"POST /files": "file.write",

	"POST " + wire.ProcessStartProcedure:       "process.start",
	"POST " + wire.ProcessSendSignalProcedure:  "process.signal",
	"POST " + wire.ProcessConnectProcedure:     "",
	"POST " + wire.ProcessListProcedure:        "",
	"POST " + wire.ProcessUpdateProcedure:      "",
	"POST " + wire.ProcessSendInputProcedure:   "",
	"POST " + wire.ProcessStreamInputProcedure: "",
	"POST " + wire.ProcessCloseStdinProcedure:  "",

	"POST " + wire.FilesystemMakeDirProcedure:          "file.mkdir",
	"POST " + wire.FilesystemMoveProcedure:             "file.move",
	"POST " + wire.FilesystemRemoveProcedure:           "file.remove",
	"POST " + wire.FilesystemStatProcedure:             "",
	"POST " + wire.FilesystemListDirProcedure:          "",
	"POST " + wire.FilesystemWatchDirProcedure:         "",
	"POST " + wire.FilesystemCreateWatcherProcedure:    "",
	"POST " + wire.FilesystemGetWatcherEventsProcedure: "",
	"POST " + wire.FilesystemRemoveWatcherProcedure:    "",

	"POST /execute":               "code.run",
	"GET /contexts":               "",
	"POST /contexts":              "context.create",
	"POST /contexts/{id}/restart": "context.restart",
	"DELETE /contexts/{id}":       "context.remove",
}

type callKey struct{}

// callOf returns the description that a request fills in as it goes. Nobody reads that of one which is not observed.
func callOf(ctx context.Context) *Call {
	call, _ := ctx.Value(callKey{}).(*Call)
	return cmp.Or(call, &Call{})
}

// watchCall has a call observed once. Call done when it is answered. Traffic to a sandbox's own ports is no call.
func (h *Handler) watchCall(
	w http.ResponseWriter, r *http.Request, port int,
) (_ http.ResponseWriter, _ *http.Request, done func()) {
	route := ""
	switch port {
	case envdPort:
		route = r.Method + " " + r.URL.Path
	case interpreterPort:
		_, route = h.code.Handler(r)
	}
	action, isKnown := actions[route]
	if !isKnown {
		return w, r, func() {}
	}
	watched := &watchedAnswer{ResponseWriter: w, observe: h.observe, started: time.Now()}
	watched.call = Call{Route: route, Action: action, Path: r.URL.Query().Get("path"), Client: r.RemoteAddr}
	r = r.WithContext(context.WithValue(r.Context(), callKey{}, &watched.call))
	return watched, r, func() { watched.begin(http.StatusOK) }
}

// pathIn returns the path that a call's message is about, if any.
func pathIn(message any) string {
	switch message := message.(type) {
	case interface{ GetPath() string }:
		return message.GetPath()
	case interface{ GetSource() string }:
		return message.GetSource()
	}
	return ""
}

type watchedAnswer struct {
	http.ResponseWriter
	call       Call
	observe    func(Call)
	started    time.Time
	isObserved bool
}

func (a *watchedAnswer) begin(status int) {
	if a.isObserved {
		return
	}
	a.isObserved = true
	a.call.Status = cmp.Or(a.call.Status, status) // a stream that fails still answers 200
	a.call.Took = time.Since(a.started)
	a.observe(a.call)
}

func (a *watchedAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *watchedAnswer) WriteHeader(status int) {
	a.begin(status)
	a.ResponseWriter.WriteHeader(status)
}

func (a *watchedAnswer) Write(data []byte) (int, error) {
	a.begin(http.StatusOK)
	return a.ResponseWriter.Write(data)
}

func (a *watchedAnswer) Flush() {
	a.begin(http.StatusOK)
	_ = http.NewResponseController(a.ResponseWriter).Flush() // the next write fails too
}
