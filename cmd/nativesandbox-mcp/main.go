// Command nativesandbox-mcp is the server that `nativesandbox mcp` becomes.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/api/mcpconfig"
	"github.com/nativesandbox/nativesandbox/internal/api/mcpserver"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("nativesandbox: ")
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var config mcpconfig.Config
	decoder := json.NewDecoder(strings.NewReader(os.Getenv(mcpconfig.Variable)))
	decoder.DisallowUnknownFields() // one may be a limit
	if err := decoder.Decode(&config); err != nil {
		return fmt.Errorf("%s is a helper; run `nativesandbox mcp` of the same release (%w)", mcpconfig.Helper, err)
	}
	if err := os.Unsetenv(mcpconfig.Variable); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // outlive the client, to remove the sandbox
	return mcpserver.Serve(ctx, config)
}
