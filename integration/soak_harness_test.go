//go:build integration

package integration

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

// retryPause is how long a client waits before it asks again.
const retryPause = 50 * time.Millisecond

func newSoak(h *host) *soak { return &soak{host: h, counts: map[string]int{}} }

func (s *soak) counted(what string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[what]
}

// crowd has each client take turns until stop, which waits for the turns in hand.
func (s *soak) crowd(turns ...func()) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var clients sync.WaitGroup
	for _, turn := range turns {
		clients.Go(func() {
			for ctx.Err() == nil && !s.t.Failed() {
				turn()
			}
		})
	}
	return func() {
		cancel()
		clients.Wait()
	}
}

// disturb repeats something for the duration, and on a slow machine until all that is wanted has been counted.
func (s *soak) disturb(duration time.Duration, wanted []string, once func()) {
	for began := time.Now(); !s.t.Failed() && (time.Since(began) < duration || !s.hasSeen(wanted...)); once() {
		if time.Since(began) > duration+patience {
			s.t.Errorf("not all of %q happened", wanted)
		}
	}
}

// awaitMore waits until something has been counted so many more times. That is how a soak sees service recover.
func (s *soak) awaitMore(what string, times int) {
	wanted := s.counted(what) + times
	s.persist("counting more "+what, func() bool { return s.counted(what) >= wanted })
}

// persist is eventually for any goroutine. It also gives up once the test has failed.
func (s *soak) persist(what string, done func() bool) bool {
	for deadline := time.Now().Add(patience); !s.t.Failed(); time.Sleep(retryPause) {
		if done() {
			return true
		}
		if time.Now().After(deadline) {
			s.t.Errorf("gave up %s", what)
		}
	}
	return false
}

// report logs the soak's row of docs/performance.md, if it has passed.
func (s *soak) report(format string, args ...any) {
	s.t.Helper()
	s.t.Logf("counted: %v", s.counts)
	if !s.t.Failed() {
		s.t.Logf(format, args...)
	}
}

func clientRandom(number int) *rand.Rand { return rand.New(rand.NewPCG(1, uint64(number))) }

// newSoakClient keeps a connection for each of many goroutines.
func (s *soak) newSoakClient() *http.Client {
	client := &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	s.t.Cleanup(client.CloseIdleConnections)
	return client
}

// askOverHTTP returns a status and a body, or else 0 and the error.
func askOverHTTP(client *http.Client, method, url, body string, header http.Header) (status int, text string) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(answer)
}
