package router

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/host/hangup"
)

// politeNode is lost in the middle of an answer, which it then ends as if it were whole.
type politeNode struct {
	lose      func()
	sendsHead bool
}

func (n politeNode) RoundTrip(request *http.Request) (*http.Response, error) {
	end := readerFunc(func([]byte) (int, error) {
		n.lose()
		<-request.Context().Done()
		return 0, io.EOF
	})
	body := io.NopCloser(io.MultiReader(strings.NewReader("begun"), end))
	if !n.sendsHead {
		_, _ = end(nil)
		body = http.NoBody
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, ContentLength: -1, Body: body}, nil
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(into []byte) (int, error) { return read(into) }

// callPoliteNode returns what a client gets from a router that passes its call on so.
func callPoliteNode(t *testing.T, sendsHead bool, pass func(*Router, *call, peer) error) (status int, readErr error) {
	reach, lose := context.WithCancel(t.Context())
	defer lose()
	rt := New(Options{Log: slog.New(slog.DiscardHandler)})
	transport := rt.transport.(hangup.Transport)
	transport.Next = politeNode{lose, sendsHead}
	rt.transport = transport
	p := peer{node: &node{url: "http://node.invalid"}, reach: reach}
	server := httptest.NewServer(rt.serve("test", func(c *call) error { return pass(rt, c, p) }))
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.ReadAll(response.Body)
	return response.StatusCode, err
}

func TestAnAnswerThatEndsOnlyAtANodesLossIsThatLoss(t *testing.T) {
	relay := func(rt *Router, c *call, p peer) error { return rt.relay(c, p, nil) }
	for _, sendsHead := range []bool{true, false} {
		if status, err := callPoliteNode(t, sendsHead, relay); status != http.StatusServiceUnavailable {
			t.Errorf("with sendsHead %v, got %d, %v; want 503", sendsHead, status, err)
		}
	}
}

func TestAStreamThatEndsOnlyAtANodesLossIsBroken(t *testing.T) {
	if status, err := callPoliteNode(t, true, (*Router).forward); err == nil {
		t.Errorf("got a whole answer of status %d", status)
	}
	if status, err := callPoliteNode(t, false, (*Router).forward); status != http.StatusServiceUnavailable {
		t.Errorf("with no head, got %d, %v; want 503", status, err)
	}
}
