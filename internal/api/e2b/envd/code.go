package envd

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api/interpreter"
)

// codeRoute returns an error only in place of an answer.
type codeRoute func(w http.ResponseWriter, r *http.Request, in codeInterpreter) error

// codeInterpreter is that of a request's sandbox, for the template's user.
type codeInterpreter struct {
	interpreter.Interpreter
	as user
}

// newCodeRoutes serves the code interpreter's port.
func (h *Handler) newCodeRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	for pattern, route := range map[string]codeRoute{
		"POST /execute":               h.runCode,
		"GET /contexts":               listContexts,
		"POST /contexts":              createContext,
		"POST /contexts/{id}/restart": restartContext,
		"DELETE /contexts/{id}":       removeContext,
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := h.serveCode(w, r, route); err != nil {
				h.answerError(w, r, err)
			}
		})
	}
	return routes
}

func (h *Handler) serveCode(w http.ResponseWriter, r *http.Request, route codeRoute) error {
	sb := visitOf(r.Context())
	as, err := h.lookUpUser(r.Context(), "")
	if err != nil {
		return err
	}
	env, err := variablesOf(as, sb.Env, nil)
	if err != nil {
		return err
	}
	in := interpreter.Interpreter{
		Service: h.service, Who: sb.Who, Target: sb.Target, User: as.name, Dir: as.resolve(""), Env: env,
	}
	return route(w, r, codeInterpreter{Interpreter: in, as: as})
}

func decodeCodeRequest(w http.ResponseWriter, r *http.Request, into any) error {
	charged := &chargedBody{ReadCloser: r.Body, charge: visitOf(r.Context()).memory}
	// It is read to its end, since only then does net/http notice a client that leaves.
	body, err := io.ReadAll(http.MaxBytesReader(w, charged, maxMessageBytes))
	if _, isRefusal := errors.AsType[*failure](err); isRefusal {
		return err
	}
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return invalidf("the request is over its limit of %d MiB", maxMessageBytes>>20)
	}
	if err == nil && len(body) > 0 {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return invalidf("the body is not JSON that this route takes: %.200v", err)
	}
	return nil
}

func readRun(w http.ResponseWriter, r *http.Request) (interpreter.Request, error) {
	var asked struct {
		Code      *string           `json:"code"`
		ContextID string            `json:"context_id"`
		Language  string            `json:"language"`
		Env       map[string]string `json:"env_vars"`
	}
	err := decodeCodeRequest(w, r, &asked)
	switch {
	case err != nil:
		return interpreter.Request{}, err
	case asked.Code == nil:
		return interpreter.Request{}, invalidf("code is missing")
	case asked.ContextID == "":
		asked.ContextID, err = interpreter.DefaultContext(asked.Language)
	case asked.Language != "":
		err = invalidf("give context_id or language, not both")
	}
	return interpreter.Request{ContextID: asked.ContextID, Code: *asked.Code, Env: asked.Env}, err
}

// runCode answers with an event a line.
func (h *Handler) runCode(w http.ResponseWriter, r *http.Request, in codeInterpreter) error {
	ctx := r.Context()
	sb := visitOf(ctx)
	request, err := readRun(w, r)
	if err != nil {
		return err
	}
	if err := h.budgets.streams.take(holderOf(sb.Sandbox), 1); err != nil {
		return err
	}
	defer h.budgets.streams.giveBack(holderOf(sb.Sandbox), 1)
	control := http.NewResponseController(w)
	isAnswering := false
	request.Meter = eventMeter{h.budgets.bytes.tab(holderOf(sb.Sandbox))}
	request.Accepted = func() {
		isAnswering = true
		w.Header().Set("Content-Type", "application/x-ndjson")
		w.Header().Set("X-Accel-Buffering", "no") // for a proxy in front of the server
		_ = control.Flush()                       // the SDK's clock for the code starts at the headers
	}
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	send := func(event interpreter.Event) error {
		if lines.Encode(event) != nil {
			return context.Canceled // the client has gone
		}
		return control.Flush()
	}
	err = in.Run(ctx, request, send)
	if !isAnswering {
		return err
	}
	if err != nil {
		h.cutAnswer(ctx, err, send)
	}
	_ = send(interpreter.End())
	return nil
}

// cutAnswer keeps a run that did not end from passing for one that did.
func (h *Handler) cutAnswer(ctx context.Context, err error, send func(interpreter.Event) error) {
	known := h.explain(ctx, err)
	if known.code == connect.CodeUnavailable {
		panic(http.ErrAbortHandler) // the SDKs then ask /health, and report a death in flight
	}
	cause := &interpreter.Error{Name: "SandboxError", Value: known.message}
	_ = send(interpreter.Event{Type: interpreter.Failure, Error: cause})
}

// eventMeter charges a kernel's events to its sandbox's budget of bytes.
type eventMeter struct{ tab *tab }

func (m eventMeter) Add(bytes int) error { return m.tab.add(bytes) }
func (m eventMeter) Settle()             { m.tab.settle() }

func listContexts(w http.ResponseWriter, r *http.Request, in codeInterpreter) error {
	contexts, err := in.List(r.Context())
	return answerUnless(err, w, contexts)
}

func createContext(w http.ResponseWriter, r *http.Request, in codeInterpreter) error {
	var asked interpreter.Context
	if err := decodeCodeRequest(w, r, &asked); err != nil {
		return err
	}
	made, err := in.Create(r.Context(), asked.Language, in.as.resolve(asked.Dir))
	return answerUnless(err, w, made)
}

func restartContext(w http.ResponseWriter, r *http.Request, in codeInterpreter) error {
	return answerUnless(in.Restart(r.Context(), r.PathValue("id")), w, nil)
}

func removeContext(w http.ResponseWriter, r *http.Request, in codeInterpreter) error {
	return answerUnless(in.Remove(r.Context(), r.PathValue("id")), w, nil)
}

func answerUnless(err error, w http.ResponseWriter, body any) error {
	if err == nil {
		answerJSON(w, http.StatusOK, body)
	}
	return err
}
