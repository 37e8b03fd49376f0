// Command nativesandbox-kubernetes tells a router where its nodes are. Users need not run it: `router --service` does.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/api/router/kubernetes"
	"github.com/nativesandbox/nativesandbox/internal/api/router/membership"
)

func main() {
	if err := watch(); err != nil {
		fmt.Fprintln(os.Stderr, "nativesandbox-kubernetes:", err)
		os.Exit(1)
	}
}

func watch() error {
	var service membership.Service
	if err := json.NewDecoder(os.Stdin).Decode(&service); err != nil {
		return fmt.Errorf("read the service: %w; use `nativesandbox router --service`", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // until the router ends, however it does
		stop()
	}()
	return kubernetes.Watch(ctx, service, func(endpoints []membership.Endpoint) {
		_ = json.NewEncoder(os.Stdout).Encode(endpoints) // it fails only if the router has ended
	})
}
