package servecmd

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/gateway"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
	"github.com/urfave/cli/v2"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:      "serve",
		Usage:     "serve functions over HTTP, each from isolates in a sandbox of its own",
		ArgsUsage: "[PATH…]",
		Description: "Each PATH is a module, a folder with a manifest, or a bundle, and answers at /NAME/.\n" +
			"NAME is the manifest's, else the file's without its extension. `deploy`\n" +
			"adds more while the gateway runs, and those outlive a restart.\n\n" +
			"   nativesandbox serve hello.ts\n   curl localhost:8080/hello/",
		Flags:  serveFlags(),
		Action: serve,
	}
}

func serve(c *cli.Context) error {
	// From the first to the last moment, SIGHUP must not end the gateway.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	options, err := gatewayOptions(c)
	if err != nil {
		return err
	}
	manager, err := flagset.OpenManager(c)
	if err != nil {
		return err
	}
	options.Dir = gatewayDir(manager.Root())
	options.Store, err = openSharedStore(c)
	if err != nil {
		return err
	}
	options.StartWorker = workerpool.InSandboxes(manager, jsproto.ProfileFunction)
	runtime, err := jshost.InstalledRuntime("")
	if err != nil {
		return err
	}
	options.V8Version = runtime.V8
	listeners, err := listen(c, &options)
	if err != nil {
		return err
	}
	defer listeners.close()

	ctx, stop := exit.SignalContext(c)
	defer stop()
	go reloadOnSignal(ctx, hangups, listeners, options)
	g, err := gateway.New(options)
	if err != nil {
		return err
	}
	grace, err := loadAndServe(ctx, c, g, listeners, options.Log)
	deadline, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	listeners.stopAdmin(deadline)
	g.Shutdown(deadline)
	return err
}

// loadAndServe returns when ctx ends or something fails, with the time that open requests then get to finish.
func loadAndServe(
	ctx context.Context, c *cli.Context, g *gateway.Gateway, listeners *gatewayListeners, log *slog.Logger,
) (grace time.Duration, err error) {
	loaded := make(chan error, 1)
	go func() { loaded <- loadFunctions(ctx, c, g) }()
	select {
	case <-ctx.Done():
		return 0, nil
	case err := <-loaded:
		if err != nil {
			return 0, err
		}
	}

	ended := make(chan error, 2)
	listeners.serve(g, log, ended)
	select {
	case <-ctx.Done():
	case err = <-ended:
	}
	log.Info("shutting down")
	return time.Duration(c.Uint("graceful-exit-timeout")) * time.Second, err
}

func loadFunctions(ctx context.Context, c *cli.Context, g *gateway.Gateway) error {
	if err := loadRouting(c, g); err != nil {
		return err
	}
	for _, path := range c.Args().Slice() {
		if err := loadFunction(ctx, c, g, path); err != nil {
			return err
		}
	}
	return g.Restore()
}

func loadFunction(ctx context.Context, c *cli.Context, g *gateway.Gateway, path string) error {
	source := deploy.Source{
		Path:         path,
		SourceRoot:   c.String("source-root"),
		ManifestPath: c.String("manifest"),
		Profile:      c.String("profile"),
	}
	if !c.Bool("watch") {
		return g.Functions.Add(source)
	}
	if _, err := os.Stat(path); err != nil {
		return err
	}
	g.Functions.Watch(ctx, source, time.Duration(c.Uint("interval"))*time.Millisecond)
	return nil
}

func newLogger(c *cli.Context) (*slog.Logger, error) {
	options := &slog.HandlerOptions{}
	if c.Bool("verbose") {
		options.Level = slog.LevelDebug
	}
	switch c.String("log-format") {
	case "pretty":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	}
	return nil, exit.Usagef("--log-format takes pretty or json")
}
