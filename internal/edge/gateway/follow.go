package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/schedule"
)

// syncInterval is how often a gateway looks for what others that share its store have changed.
const syncInterval = 500 * time.Millisecond

// Restore serves the functions and the table of hosts that the admin API was given earlier.
// From then on, the gateway keeps up with the store, and fires cron lines.
func (g *Gateway) Restore() error {
	stamps, err := g.options.Store.Stamps(g.running)
	if err == nil {
		err = g.Functions.Restore(g.running, stamps.Functions)
	}
	if err != nil {
		return fmt.Errorf("reading the store of deployed functions: %w", err)
	}
	if err := g.Router.Sync(g.running, stamps.Routing); err != nil {
		return err
	}
	g.Functions.Rest()
	g.background.Go(g.followStore)
	g.background.Go(func() { g.scheduler().Run(g.running) })
	return nil
}

func (g *Gateway) scheduler() schedule.Scheduler {
	return schedule.Scheduler{Functions: g.Functions, Store: g.options.Store}
}

// followStore logs only when the store begins to fail, and when it stops.
func (g *Gateway) followStore() {
	ticker := time.NewTicker(syncInterval)
	defer ticker.Stop()
	failing := false
	for {
		select {
		case <-g.running.Done():
			return
		case <-ticker.C:
		}
		err := g.sync(g.running)
		switch {
		case g.running.Err() != nil:
		case err != nil && !failing:
			g.log.Error("cannot keep up with the store; what is in memory goes on serving", "error", err)
		case err == nil && failing:
			g.log.Info("caught up with the store")
		}
		failing = err != nil
	}
}

func (g *Gateway) sync(ctx context.Context) error {
	stamps, err := g.options.Store.Stamps(ctx)
	if err != nil {
		return err
	}
	// A route is installed after the function that it leads to.
	err = g.Functions.Sync(ctx, stamps.Functions)
	if err == nil {
		g.Functions.Rest()
	}
	return errors.Join(err, g.Router.Sync(ctx, stamps.Routing))
}
