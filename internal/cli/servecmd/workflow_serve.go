package servecmd

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	workflowserver "github.com/nativesandbox/nativesandbox/internal/workflow/server"
	"github.com/urfave/cli/v2"
)

const (
	workflowKeyVariable = "NATIVESANDBOX_WORKFLOW_KEY"
	maxWorkflowWorkers  = 1024
)

func workflowServeCommand() *cli.Command {
	return &cli.Command{
		Name:        "serve",
		Usage:       "accept invocations over HTTP, and run them",
		Description: "Servers that share a store share its work, and take over from one that dies.",
		Flags: runnerFlags(
			&cli.StringFlag{
				Name:      "workflows",
				Value:     "workflows",
				TakesFile: true,
				Usage:     "serve `DIR`/NAME/main.ts as the workflow NAME",
			},
			&cli.StringFlag{
				Name:  "host",
				Value: "127.0.0.1",
				Usage: "listen on `ADDRESS`; any but loopback needs --api-key",
			},
			&cli.IntFlag{Name: "port", Value: 4100, Base: 10, Usage: "listen on `PORT`; 0 picks a free one"},
			&cli.StringFlag{
				Name:    "api-key",
				EnvVars: []string{workflowKeyVariable},
				Usage:   "require `KEY`, as Authorization: Bearer KEY or X-API-Key",
			},
			&cli.IntFlag{Name: "workers", Value: 1, Base: 10, Usage: "run `N` invocations at once"},
			storeFlag(),
		),
		Action: serveWorkflows,
	}
}

func serveWorkflows(c *cli.Context) (err error) {
	if err := workflowArgs(c, 0, 0); err != nil {
		return err
	}
	server := &workflowserver.Server{
		Workers: c.Int("workers"),
		Key:     strings.TrimSpace(c.String("api-key")),
		Log:     slog.New(slog.NewTextHandler(os.Stderr, nil)),
	}
	if server.Workers < 1 || server.Workers > maxWorkflowWorkers {
		return exit.Usagef("--workers is %d; use 1 to %d", server.Workers, maxWorkflowWorkers)
	}
	host := strings.Trim(c.String("host"), "[]")
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, strconv.Itoa(c.Int("port"))))
	if err != nil {
		return exit.Usagef("%v; check --host and --port", err)
	}
	if err := server.CheckAddress(address); err != nil {
		return exit.Usagef("%v; pass --api-key or set %s", err, workflowKeyVariable)
	}
	server.Dir, err = filepath.Abs(c.String("workflows"))
	if err != nil {
		return err
	}
	names, err := server.Workflows()
	if err != nil {
		return fmt.Errorf("%w; name the folder that holds NAME/main.ts with --workflows", err)
	}

	ctx, stop := exit.SignalContext(c)
	defer stop()
	server.Runner, err = newWorkflowRunner(c)
	if err != nil {
		return err
	}
	// A host that cannot make a sandbox should accept no invocation.
	worker, err := server.Runner.StartWorker(ctx)
	if err != nil {
		return err
	}
	worker.Close()
	server.Store, err = openStore(ctx, c)
	if err != nil {
		return err
	}
	defer server.Store.Close()
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another with --port", err)
	}
	const note = "listening on http://%s, with %d workflows in %s\n"
	fmt.Fprintf(os.Stderr, note, listener.Addr(), len(names), printer.Escape(server.Dir))
	return server.Serve(ctx, listener)
}
