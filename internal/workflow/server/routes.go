package server

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const (
	maxWaitMs = 30_000
	usualPage = 100
	maxPage   = 1000
)

type accepted struct {
	InvocationID string         `json:"invocationId"`
	Status       journal.Status `json:"status"`
}

func (s *Server) health(*http.Request) (int, any, error) {
	if s.dispatcher.pollFailed.Load() {
		const message = "the server cannot look for invocations to run; its log has the cause"
		return 0, nil, refuse(http.StatusServiceUnavailable, "store_unavailable", message)
	}
	return http.StatusOK, map[string]string{"status": "ok"}, nil
}

func (s *Server) checkWorkflow(name string) error {
	if s.Dir.FileOf(name) == "" {
		return refuse(http.StatusNotFound, "workflow_not_found", "there is no workflow %.200q", name)
	}
	return nil
}

func (s *Server) invoke(r *http.Request) (int, any, error) {
	name := r.PathValue("workflow")
	if err := s.checkWorkflow(name); err != nil {
		return 0, nil, err
	}
	var body struct {
		Input        json.RawMessage `json:"input"`
		InvocationID string          `json:"invocationId"`
	}
	if err := readBody(r, &body, `{"input": …}`); err != nil {
		return 0, nil, err
	}
	if err := journal.CheckID(body.InvocationID); err != nil && body.InvocationID != "" {
		return 0, nil, refuse(http.StatusBadRequest, "bad_request", "%v", err)
	}
	id, err := s.start(r.Context(), name, body.InvocationID, body.Input)
	return http.StatusAccepted, accepted{id, journal.StatusPending}, explain(err)
}

// start stores an invocation of a workflow's present code, and returns its id. An empty one asks for a random one.
func (s *Server) start(ctx context.Context, name, id string, input json.RawMessage) (string, error) {
	record, err := s.library.NewInvocation(ctx, name, s.Dir.FileOf(name))
	if err != nil {
		return "", err
	}
	record.ID = cmp.Or(id, record.ID)
	if string(input) != "null" {
		record.GivenInput = input
	}
	if err := s.Store.Create(ctx, record); err != nil {
		return "", err
	}
	s.dispatcher.offer(record.ID)
	return record.ID, nil
}

func (s *Server) find(r *http.Request) (journal.Invocation, error) {
	id := r.PathValue("id")
	if err := journal.CheckID(id); err != nil {
		return journal.Invocation{}, refuse(http.StatusNotFound, "invocation_not_found", "%v", err)
	}
	record, err := workflow.Inspect(r.Context(), s.Store, id)
	return record, explain(err)
}

func summarize(record journal.Invocation) workflow.Summary {
	record.File = "" // the host's paths are not for clients
	return workflow.Summarize(record)
}

// numberIn reads a number from a query.
func numberIn(query url.Values, name string, usual, least, most int) (int, error) {
	if !query.Has(name) {
		return usual, nil
	}
	number, err := strconv.Atoi(query.Get(name))
	if err != nil || number < least || number > most {
		return 0, refuse(http.StatusBadRequest, "bad_request", "%s must be from %d to %d", name, least, most)
	}
	return number, nil
}

// inspect answers at once, or with waitMs as soon as the invocation has ended or waits for its caller.
func (s *Server) inspect(r *http.Request) (int, any, error) {
	waitMs, err := numberIn(r.URL.Query(), "waitMs", 0, 0, maxWaitMs)
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(waitMs)*time.Millisecond)
	defer cancel()
	s.dispatcher.awaitRun(ctx, r.PathValue("id"), false)
	for {
		record, err := s.find(r)
		if err != nil || !isBusy(record.State) || ctx.Err() != nil {
			return http.StatusOK, summarize(record), err
		}
		s.dispatcher.awaitRun(ctx, record.ID, true)
	}
}

// isBusy reports whether an invocation goes on by itself, as one does that waits only for its children.
func isBusy(state journal.State) bool {
	if state.Status == journal.StatusWaiting {
		return len(state.Signals) == 0
	}
	return state.Status == journal.StatusPending || state.Status == journal.StatusRunning
}

func (s *Server) list(r *http.Request) (int, any, error) {
	values := r.URL.Query()
	limit, err := numberIn(values, "limit", usualPage, 1, maxPage)
	if err != nil {
		return 0, nil, err
	}
	query, err := workflow.ParseQuery(values.Get("status"), values.Get("workflow"), values.Get("cursor"), limit)
	if err != nil {
		return 0, nil, refuse(http.StatusBadRequest, "bad_request", "%v", err)
	}
	records, next, err := workflow.Page(r.Context(), s.Store, query)
	page := struct {
		Invocations []workflow.Summary `json:"invocations"`
		NextCursor  *string            `json:"nextCursor"`
	}{Invocations: []workflow.Summary{}}
	for _, record := range records {
		page.Invocations = append(page.Invocations, summarize(record))
	}
	if next != "" {
		page.NextCursor = &next
	}
	return http.StatusOK, page, err
}

// post reads a request's body into a value, and has send turn that into a message for the request's invocation.
func (s *Server) post(r *http.Request, body any, shape string, send func(id string) error) (int, any, error) {
	record, err := s.find(r)
	if err != nil {
		return 0, nil, err
	}
	if err := readBody(r, body, shape); err != nil {
		return 0, nil, err
	}
	if record.Workflow == "" {
		const message = "invocation %s was not started through a server; use `nativesandbox workflow`"
		return 0, nil, refuse(http.StatusConflict, "not_served", message, record.ID)
	}
	if err := send(record.ID); err != nil {
		return 0, nil, explain(err)
	}
	s.dispatcher.offer(record.ID)
	return http.StatusAccepted, accepted{record.ID, journal.StatusPending}, nil
}

func (s *Server) resume(r *http.Request) (int, any, error) {
	var body struct {
		TaskID     string          `json:"taskId"`
		Action     string          `json:"action"`
		Payload    json.RawMessage `json:"payload"`
		Comment    *string         `json:"comment"`
		ResolvedBy *string         `json:"resolvedBy"`
	}
	return s.post(r, &body, `{"action", "payload", "comment", "resolvedBy", "taskId"}`, func(id string) error {
		if body.Action == "" {
			return refuse(http.StatusBadRequest, "bad_request", `the body needs an "action", such as "approved"`)
		}
		return workflow.PostAnswer(r.Context(), s.Store, id, body.TaskID, journal.Answer{
			Action:     body.Action,
			Payload:    body.Payload,
			Comment:    body.Comment,
			ResolvedBy: body.ResolvedBy,
		})
	})
}

func (s *Server) signal(r *http.Request) (int, any, error) {
	var body struct {
		Name    string          `json:"name"`
		Payload json.RawMessage `json:"payload"`
	}
	return s.post(r, &body, `{"name", "payload"}`, func(id string) error {
		return workflow.Signal(r.Context(), s.Store, id, body.Name, body.Payload)
	})
}

func (s *Server) cancel(r *http.Request) (int, any, error) {
	var body struct {
		Force bool `json:"force"`
	}
	return s.post(r, &body, `{"force"}`, func(id string) error {
		return workflow.Cancel(r.Context(), s.Store, id, body.Force)
	})
}
