// Package workflowbinding is a function's env.WORKFLOWS: it starts, signals and queries the workflows that the operator
// has granted, through a workflow server whose key the function never holds. The other side is the prelude's
// serve/workflows.ts.
package workflowbinding

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/host/plainjson"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const (
	maxRequestBytes = 4 << 20
	maxAnswerBytes  = 32 << 20
	callTimeout     = time.Minute
)

// Server is a workflow server.
type Server struct {
	base, key string
	client    *http.Client
}

// NewServer does no I/O. The key may be empty.
func NewServer(address, key string) (*Server, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("write it as a URL such as http://127.0.0.1:4100")
	}
	client := &http.Client{
		Transport:     egress.OperatorTransport(),
		Timeout:       callTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Server{base: parsed.JoinPath("v1").String(), key: key, client: client}, nil
}

// request is the one message of a call. The reply is the server's JSON.
type request struct {
	Call     string          `json:"call"`
	Workflow string          `json:"workflow"`
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Value    json.RawMessage `json:"value"`
	WaitMs   int             `json:"waitMs"`
}

// Service answers a function that has been granted these workflows.
func (s *Server) Service(granted []string) jshost.Service {
	return func(ctx context.Context, call *jshost.Call) error {
		call.LimitMessages(maxRequestBytes)
		encoded, err := call.Receive()
		if err != nil {
			return err
		}
		var asked request
		if err := json.Unmarshal(encoded, &asked); err != nil {
			return &jshost.Failure{Code: "bad_request", Message: fmt.Sprintf("the call is not valid: %.200s", err)}
		}
		reply, err := s.answer(ctx, granted, asked)
		if err != nil {
			return err
		}
		return call.Send(reply)
	}
}

func (s *Server) answer(ctx context.Context, granted []string, asked request) ([]byte, error) {
	if asked.Call == "start" {
		if !slices.Contains(granted, asked.Workflow) {
			const problem = "the workflow %.200q is not granted; the operator can grant it with --allow-workflow"
			return nil, &jshost.Failure{Code: "forbidden", Message: fmt.Sprintf(problem, asked.Workflow)}
		}
		body := map[string]any{"input": asked.Value, "invocationId": asked.ID}
		return s.ask(ctx, http.MethodPost, "/workflows/"+url.PathEscape(asked.Workflow)+"/invocations", body)
	}
	found, err := s.find(ctx, granted, asked.ID)
	switch {
	case err != nil:
		return nil, err
	case asked.Call == "signal":
		body := map[string]any{"name": asked.Name}
		if asked.Value != nil {
			body["payload"] = asked.Value
		}
		return s.ask(ctx, http.MethodPost, "/invocations/"+asked.ID+"/signal", body)
	case asked.WaitMs != 0:
		return s.ask(ctx, http.MethodGet, fmt.Sprintf("/invocations/%s?waitMs=%d", asked.ID, asked.WaitMs), nil)
	}
	return found, nil
}

// find returns an invocation. That of a workflow which is not granted looks the same as none.
func (s *Server) find(ctx context.Context, granted []string, id string) ([]byte, error) {
	missing := &jshost.Failure{Code: "invocation_not_found", Message: fmt.Sprintf("there is no invocation %.200q", id)}
	if journal.CheckID(id) != nil {
		return nil, missing
	}
	reply, err := s.ask(ctx, http.MethodGet, "/invocations/"+id, nil)
	if failure, ok := errors.AsType[*jshost.Failure](err); ok && failure.Code != missing.Code {
		return nil, err
	}
	var found struct{ Workflow string }
	if json.Unmarshal(reply, &found) != nil || !slices.Contains(granted, found.Workflow) {
		return nil, missing
	}
	return reply, nil
}

// ask makes a request. Its error is a *jshost.Failure, which does not tell the function where the server is.
func (s *Server) ask(ctx context.Context, method, path string, body any) ([]byte, error) {
	status, reply, err := s.exchange(ctx, method, path, body)
	if err == nil && status < http.StatusMultipleChoices {
		return reply, nil
	}
	var refusal struct{ Error *jshost.Failure }
	if err == nil && json.Unmarshal(reply, &refusal) == nil && refusal.Error != nil {
		return nil, refusal.Error
	}
	const message = "the workflow server gave no answer; the operator names it with --workflow-url"
	return nil, &jshost.Failure{Code: "unavailable", Message: message}
}

func (s *Server) exchange(ctx context.Context, method, path string, body any) (status int, reply []byte, err error) {
	var encoded []byte
	if body != nil {
		encoded, _ = plainjson.Marshal(body) // its parts have been decoded from JSON
	}
	request, err := http.NewRequestWithContext(ctx, method, s.base+path, bytes.NewReader(encoded))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("X-API-Key", s.key)
	response, err := s.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswerBytes))
	return response.StatusCode, reply, err
}
