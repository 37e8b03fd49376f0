package netservice

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// politeServer falls silent, and ends its response as if it were whole once the client hangs up.
type politeServer struct{ sendsHead bool }

func (s politeServer) RoundTrip(request *http.Request) (*http.Response, error) {
	hangUp := request.Context().Done()
	if !s.sendsHead {
		<-hangUp
	}
	body := io.MultiReader(strings.NewReader("begun"), endsAt(hangUp))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
}

type endsAt <-chan struct{}

func (e endsAt) Read([]byte) (int, error) {
	<-e
	return 0, io.EOF
}

func askImpatiently(server politeServer) (*http.Response, error) {
	return impatientTransport{server, time.Minute}.RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil))
}

func TestABodyThatEndsOnlyAtTheHangUpIsATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		response, err := askImpatiently(politeServer{sendsHead: true})
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if string(body) != "begun" || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("got %q, %v; want the first piece and a timeout", body, err)
		}
	})
}

func TestAHeadThatComesOnlyAtTheHangUpIsATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		response, err := askImpatiently(politeServer{})
		if err == nil {
			response.Body.Close()
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("got %v, want a timeout", err)
		}
	})
}
