package server

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// resumePatience lets a run that is about to suspend do so.
const resumePatience = 10 * time.Second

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

func (s *Server) invoke(r *http.Request) (int, any, error) {
	name := r.PathValue("workflow")
	file := s.fileOf(name)
	if file == "" {
		return 0, nil, refuse(http.StatusNotFound, "workflow_not_found", "there is no workflow %.200q", name)
	}
	var body struct {
		Input        json.RawMessage `json:"input"`
		InvocationID string          `json:"invocationId"`
	}
	if err := readBody(r, &body, `{"input": …}`); err != nil {
		return 0, nil, err
	}
	if string(body.Input) == "null" {
		body.Input = nil
	}
	record := workflow.NewInvocation(body.InvocationID, file, body.Input)
	record.Workflow = name
	record.DueAt = record.StartedAt
	if err := journal.CheckID(record.ID); err != nil {
		return 0, nil, refuse(http.StatusBadRequest, "bad_request", "%v", err)
	}
	if err := s.Store.Create(r.Context(), record); err != nil {
		return 0, nil, explain(err)
	}
	s.dispatcher.pollNow()
	return http.StatusAccepted, accepted{record.ID, record.Status}, nil
}

func (s *Server) find(r *http.Request) (journal.Invocation, error) {
	id := r.PathValue("id")
	if err := journal.CheckID(id); err != nil {
		return journal.Invocation{}, refuse(http.StatusNotFound, "invocation_not_found", "%v", err)
	}
	record, err := s.Store.Get(r.Context(), id)
	return record, explain(err)
}

func (s *Server) inspect(r *http.Request) (int, any, error) {
	record, err := s.find(r)
	record.File = "" // the host's paths are not for clients
	return http.StatusOK, workflow.Summarize(record), err
}

func (s *Server) resume(r *http.Request) (int, any, error) {
	record, err := s.find(r)
	if err != nil {
		return 0, nil, err
	}
	var body struct {
		TaskID     string          `json:"taskId"`
		Action     string          `json:"action"`
		Payload    json.RawMessage `json:"payload"`
		Comment    *string         `json:"comment"`
		ResolvedBy *string         `json:"resolvedBy"`
	}
	if err := readBody(r, &body, `{"action", "payload", "comment", "resolvedBy", "taskId"}`); err != nil {
		return 0, nil, err
	}
	if body.Action == "" {
		return 0, nil, refuse(http.StatusBadRequest, "bad_request", `the body needs an "action", such as "approved"`)
	}
	if record.Workflow == "" {
		const message = "invocation %s was not started through a server; use `nativesandbox workflow resume`"
		return 0, nil, refuse(http.StatusConflict, "not_served", message, record.ID)
	}
	// This comes before the claim, so that a long run is not waited for in vain.
	if err := workflow.CheckWait(record, body.TaskID); err != nil {
		return 0, nil, explain(err)
	}

	claim, err := workflow.ClaimInvocation(r.Context(), s.Store, record.ID, resumePatience)
	if err != nil {
		return 0, nil, explain(err)
	}
	defer s.dispatcher.pollNow()
	defer claim.Release()
	answer := journal.Answer{
		Action:     body.Action,
		Payload:    body.Payload,
		Comment:    body.Comment,
		ResolvedBy: body.ResolvedBy,
	}
	if _, err := claim.Answer(r.Context(), body.TaskID, answer); err != nil {
		return 0, nil, explain(err)
	}
	return http.StatusAccepted, accepted{record.ID, journal.StatusPending}, claim.Requeue(r.Context())
}
