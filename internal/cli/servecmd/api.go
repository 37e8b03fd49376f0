package servecmd

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

const apiKeyVariable = "NATIVESANDBOX_API_KEY"

func apiCommand() *cli.Command {
	return &cli.Command{
		Name:  "api",
		Usage: "serve sandboxes over HTTP, to E2B's SDKs",
		Description: "Point E2B_API_URL and E2B_SANDBOX_URL at it, and set E2B_API_KEY. " + apiKeyVariable + "\n" +
			"gives it a key. With none there and none stored, it makes one and says where it is.\n\n" +
			"   " + apiKeyVariable + "=$(openssl rand -hex 20) nativesandbox api",
		Flags:       apiFlags(),
		Subcommands: []*cli.Command{apiKeysCommand(), apiTenantsCommand(), apiTemplatesCommand(), apiDrainCommand()},
		Action:      serveAPI,
	}
}

// apiListenerFlags are a router's too.
func apiListenerFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "listen", Value: "127.0.0.1:3000", Usage: "listen on `HOST:PORT`; port 0 picks one"},
		&cli.StringFlag{Name: "tls-cert", TakesFile: true, Usage: "serve HTTPS with the certificate in `FILE`"},
		&cli.StringFlag{Name: "tls-key", TakesFile: true, Usage: "and the key in `FILE`; SIGHUP reads both again"},
		&cli.StringFlag{Name: "log-format", Value: "pretty", Usage: "write logs to stderr in `FORMAT`: pretty or json"},
	}
}

func apiFlags() []cli.Flag {
	const network = "What tenants' sandboxes and pulls may reach:"
	const cluster = "As a node of a cluster:"
	return append(apiListenerFlags(),
		&cli.StringFlag{
			Name:        "domain",
			Usage:       "name a sandbox's port PORT-ID.`DOMAIN`, which may end in :PORT",
			DefaultText: "the name that the client called, or localhost",
		},
		&cli.IntFlag{
			Name:  "max-sandboxes",
			Value: e2b.DefaultMaxSandboxes,
			Base:  10,
			Usage: "hold at most `N` sandboxes, of all tenants",
		},
		&cli.StringFlag{
			Name:        "max-memory",
			Usage:       "let their memory limits add up to `SIZE`",
			DefaultText: "four times the host's",
		},
		flagset.PoolFlag(),
		&cli.StringFlag{Name: "network", Category: network, Value: "bridge", Usage: "`MODE` is bridge, or none"},
		&cli.StringSliceFlag{Name: "allow-host", Category: network, Usage: "only `HOST[:PORT],…`, or *.DOMAIN"},
		&cli.StringSliceFlag{Name: "allow-private-net", Category: network, Usage: "also the private ranges `CIDR,…`"},
		&cli.StringFlag{
			Name: "keys-file", Category: cluster, TakesFile: true,
			Usage:       "keep tenants and keys in `FILE`, which is read again when it changes",
			DefaultText: "in the state folder",
		},
		&cli.StringFlag{
			Name: "registry", Category: cluster,
			Usage: "share tenants' templates and snapshots through the repository `HOST/NAME`",
		},
	)
}

func serveAPI(c *cli.Context) (err error) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	options, err := apiOptions(c)
	if err != nil {
		return err
	}
	cert, err := readCertificate(c, "tls-cert", "tls-key")
	if err != nil {
		return err
	}
	service, err := api.Open(sandbox.Options{Root: c.String("root"), Pool: c.Int("pool")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.Close()) }()
	listener, err := listenTCP(c, "listen", "host", "port")
	if err != nil {
		return err
	}
	defer listener.Close()
	options.Address = listener.Addr()
	ctx, stop := exit.SignalContext(c)
	defer stop()
	server, err := e2b.Open(ctx, service, options)
	if err != nil {
		return err
	}
	tlsConfig := apiTLS(ctx, listener, cert, hangups, options.Log)
	fields := []any{"url", listenerURL(listener, cert), "node", server.Node()}
	if server.KeyFile != "" {
		fields = append(fields, "key_file", server.KeyFile)
	}
	options.Log.Info("listening", fields...)
	return server.Serve(ctx, listener, tlsConfig)
}

// apiTLS is nil for no certificate. It reads the files again at each signal, until ctx ends.
func apiTLS(
	ctx context.Context, listener net.Listener, cert *certificate, signals <-chan os.Signal, log *slog.Logger,
) *tls.Config {
	if cert == nil {
		if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			log.Warn("the API is open to the network, and keys travel in the clear; give it --tls-cert and --tls-key")
		}
		return nil
	}
	go reloadCertificate(ctx, signals, cert, log)
	config := cert.tlsConfig()
	config.NextProtos = []string{"h2", "http/1.1"}
	return config
}

func reloadCertificate(ctx context.Context, signals <-chan os.Signal, cert *certificate, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			reload([]func() error{cert.load}, log)
		}
	}
}

var domainPattern = regexp.MustCompile(`^([a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]{1,5})?)?$`)

// repositoryPattern asks for a host, or tenants' files would go to Docker Hub unasked.
var repositoryPattern = regexp.MustCompile(`^(localhost|[^/\s]*[.:][^/\s]*)(/[a-z0-9][a-z0-9._-]*)+$`)

func apiOptions(c *cli.Context) (options e2b.Options, err error) {
	if err := flagset.RefuseArguments(c); err != nil {
		return options, err
	}
	options.Key = takeSecret(apiKeyVariable)
	options.RouterKey = takeSecret(routerKeyVariable)
	options.KeysFile = c.String("keys-file")
	options.Registry = strings.TrimSpace(c.String("registry"))
	if options.Registry != "" && !repositoryPattern.MatchString(options.Registry) {
		return options, exit.Usagef("--registry takes a repository with no tag, as in registry.example.com/sandboxes")
	}
	if options.Registry != "" && options.RouterKey == "" {
		const problem = "--registry lets routers move any tenant's files; set %s here and for the routers"
		return options, exit.Usagef(problem, routerKeyVariable)
	}
	options.Domain = strings.ToLower(strings.TrimSpace(c.String("domain")))
	if !domainPattern.MatchString(options.Domain) {
		return options, exit.Usagef("--domain takes a name, as in sandboxes.example.com or sandboxes.example.com:8443")
	}
	options.MaxSandboxes = c.Int("max-sandboxes")
	if options.MaxSandboxes < 1 {
		return options, exit.Usagef("--max-sandboxes must be at least 1")
	}
	options.BaseSpares = (c.Int("pool") + 1) / 2
	if c.IsSet("max-memory") {
		options.MaxMemory, err = readCeilingSize(c, "max-memory")
		if err != nil || options.MaxMemory.IsZero() {
			return options, exit.Usagef("--max-memory takes a size, as in 64GiB")
		}
	}
	options.Network, err = readNetworkCeiling(c)
	if err != nil {
		return options, err
	}
	options.Log, err = newLogger(c)
	return options, err
}

func readNetworkCeiling(c *cli.Context) (ceiling api.NetworkCeiling, err error) {
	ceiling.AllowHosts, err = flagset.ReadAllowHosts(c)
	if err != nil {
		return ceiling, err
	}
	if slices.Contains(ceiling.AllowHosts, egress.AnyHost) {
		ceiling.AllowHosts = nil
	}
	switch sandbox.Network(strings.ToLower(strings.TrimSpace(c.String("network")))) {
	case sandbox.NetworkNone:
		ceiling.AllowHosts = []string{}
	case sandbox.NetworkBridge:
	default:
		return ceiling, exit.Usagef("--network takes bridge or none")
	}
	config, err := flagset.ReadEgress(c)
	ceiling.AllowPrivateNet = config.AllowPrivate
	return ceiling, err
}
