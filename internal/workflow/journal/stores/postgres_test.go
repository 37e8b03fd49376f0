package stores_test

import (
	"errors"
	"io"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores"
)

type gatedWriter struct {
	io.Writer
	gate *sync.RWMutex
}

func (w gatedWriter) Write(p []byte) (int, error) {
	w.gate.RLock()
	defer w.gate.RUnlock()
	return w.Writer.Write(p)
}

// behindGate returns a URL of the same database, on which nothing reaches the server while the gate is locked.
func behindGate(t *testing.T, database string, gate *sync.RWMutex) string {
	parsed, err := url.Parse(database)
	must(t, err)
	socket := filepath.Join(parsed.Query().Get("host"), ".s.PGSQL.")
	listener, err := net.Listen("unix", socket+"5433")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("unix", socket+"5432")
			if err != nil {
				client.Close()
				continue
			}
			go func() { _, _ = io.Copy(gatedWriter{server, gate}, client); server.Close() }()
			go func() { _, _ = io.Copy(client, server); client.Close() }()
		}
	}()
	return strings.Replace(database, "port=5432", "port=5433", 1)
}

func TestPostgresTakesTheLeaseFromASilentHolder(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	var gate sync.RWMutex
	options := journaltest.Options(t, "postgres")
	other := journaltest.Open(t, options)
	silent := start(
		t,
		journaltest.Open(
			t,
			stores.Options{Kind: "postgres", URL: behindGate(t, options.URL, &gate), LeaseTimeout: timeout},
		),
		"a",
	)

	time.Sleep(timeout * 5 / 4) // heartbeats keep an idle lease
	must(t, silent.Append(t.Context(), numbered(0, 1)))

	gate.Lock()
	late := make(chan error)
	go func() { late <- silent.Append(t.Context(), numbered(99, 1)) }()
	lease, err := other.Acquire(t.Context(), "a")
	for deadline := time.Now().Add(time.Minute); errors.Is(err, journal.ErrBusy) && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
		lease, err = other.Acquire(t.Context(), "a")
	}
	gate.Unlock()
	must(t, err)
	defer lease.Release()
	if <-late == nil {
		t.Error("the old holder appended")
	}
	<-silent.Lost()
	must(t, lease.Append(t.Context(), numbered(1, 1)))
	wantEntries(t, other, "a", numbered(0, 2))
}

func TestBadOptionsNameTheRemedy(t *testing.T) {
	for want, options := range map[string]stores.Options{
		"use fs, sqlite or postgres": {Kind: "mysql"},
		"DATABASE_URL is not set":    {Kind: "postgres"},
		"DATABASE_URL is not valid":  {Kind: "Postgres", URL: "postgres://me:hunter2@localhost:port/db"},
	} {
		_, err := stores.Open(t.Context(), options)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
