package servecmd

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	workflowserver "github.com/nativesandbox/nativesandbox/internal/workflow/server"
	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"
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
			&cli.IntFlag{
				Name:        "workers",
				Base:        10,
				Usage:       "run `N` invocations at once",
				DefaultText: "32 for each core, and at most one for each 256MiB of memory",
			},
			&cli.StringFlag{
				Name:        "retention",
				Usage:       "remove an invocation `DURATION` after it has ended, such as 720h",
				DefaultText: "never",
			},
			&cli.StringSliceFlag{
				Name:     "allow-child",
				Category: grantCategory,
				Usage:    "with `PARENT=CHILD,…`, let a workflow start those that have grants of their own",
			},
			storeFlag(),
		),
		Action: serveWorkflows,
	}
}

// usualWorkflowWorkers is far above the number of cores, because a step mostly waits for a service.
func usualWorkflowWorkers() int {
	const perCore, bytesEach = 32, 256 << 20
	var host unix.Sysinfo_t
	_ = unix.Sysinfo(&host) // it cannot fail with a valid address
	fitting := int(host.Totalram * uint64(host.Unit) / bytesEach)
	return min(perCore*runtime.GOMAXPROCS(0), max(fitting, 2), maxWorkflowWorkers)
}

// childRule keeps a workflow from using another's own grants by starting it, unless the operator allows that.
func childRule(c *cli.Context, grants *workflowGrants) func(parent, child string) bool {
	allowed := map[string][]string{}
	for _, text := range c.StringSlice("allow-child") {
		parent, children := scopedList(text)
		allowed[parent] = append(allowed[parent], children...)
	}
	return func(parent, child string) bool {
		isListed := slices.Contains(allowed[parent], child) || slices.Contains(allowed[""], child)
		return isListed || parent == child || !grants.hasOwn(child)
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
	if !c.IsSet("workers") {
		server.Workers = usualWorkflowWorkers()
	}
	server.Retention, err = flagset.ReadDuration(c, "retention")
	if err != nil {
		return err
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
	dir, err := filepath.Abs(c.String("workflows"))
	if err != nil {
		return err
	}
	server.Dir = workflow.Folder(dir)
	names, err := server.Dir.Names()
	if err != nil {
		return fmt.Errorf("%w; name the folder that holds NAME/main.ts with --workflows", err)
	}

	ctx, stop := exit.SignalContext(c)
	defer stop()
	runner, grants, err := newWorkflowRunner(c)
	if err != nil {
		return err
	}
	defer runner.Close()
	runner.KeepWarm = server.Workers
	server.Runner = runner
	server.MayStart = childRule(c, grants)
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
	grants.guard.Refuse(listener.Addr()) // or a step could start any workflow
	const note = "listening on http://%s, with %d workflows in %s\n"
	fmt.Fprintf(os.Stderr, note, listener.Addr(), len(names), printer.Escape(dir))
	return server.Serve(ctx, listener)
}
