// Package server is `nativesandbox workflow serve`: an HTTP API that stores invocations and their
// messages, and a dispatcher that runs those that are due. handler.go lists the API's calls.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// Server accepts invocations over HTTP and runs those that are due. The store is
// its only queue, so servers that share one share the work: an invocation is due
// until it ends or suspends, and whoever holds its lease runs it.
type Server struct {
	Runner *workflow.Runner
	Store  journal.Store
	Dir    workflow.Folder
	// Workers is how many invocations run at once.
	Workers int
	// Key, if set, is what each request but the health check must bear.
	Key string
	// Retention, if set, is how long an invocation is kept after it has ended.
	Retention time.Duration
	// MayStart, if set, says whether a workflow may start another as its child.
	MayStart func(parent, child string) bool
	Log      *slog.Logger

	library    *workflow.Library
	served     *servedNames
	dispatcher *dispatcher
}

const shutdownGrace = 5 * time.Second

// CheckAddress refuses an address that other hosts can reach, unless the server has a key.
func (s *Server) CheckAddress(address net.Addr) error {
	tcp, isTCP := address.(*net.TCPAddr)
	onLoopback := isTCP && tcp.IP.IsLoopback()
	if s.Key == "" && !onLoopback {
		return fmt.Errorf("%s is not on loopback, so the server needs a key", address)
	}
	return nil
}

// Serve serves until ctx ends. Invocations that are running then stay due, for the next server.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if err := s.CheckAddress(listener.Addr()); err != nil {
		listener.Close()
		return err
	}
	s.library = &workflow.Library{Runner: s.Runner, Store: s.Store}
	s.served = &servedNames{dir: s.Dir, store: s.Store}
	s.dispatcher = newDispatcher(s)
	server := &http.Server{
		Handler:           s.handler(),
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
		MaxHeaderBytes:    64 << 10,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       time.Minute,
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		stop(nil)
	}()
	var chores sync.WaitGroup
	chores.Go(func() { s.fireSchedules(ctx) })
	chores.Go(func() { s.keepHouse(ctx) })
	s.dispatcher.dispatch(ctx)
	chores.Wait()
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
