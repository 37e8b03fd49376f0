package servecmd

import (
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/edge/adminclient"
	"github.com/nativesandbox/nativesandbox/internal/edge/gateway"
	"github.com/urfave/cli/v2"
)

// flagGroup makes the flags under one heading of the help. Each has its EDGE_RUNTIME_ variable.
type flagGroup string

func (g flagGroup) text(name, value, usage string, aliases ...string) cli.Flag {
	return &cli.StringFlag{
		Name:     name,
		Aliases:  aliases,
		Value:    value,
		Usage:    usage,
		Category: string(g),
		EnvVars:  flagset.EdgeVariable(name),
	}
}

func (g flagGroup) number(name string, value int64, usage string) cli.Flag {
	return &cli.UintFlag{
		Name:     name,
		Value:    uint(value),
		Base:     10,
		Usage:    usage,
		Category: string(g),
		EnvVars:  flagset.EdgeVariable(name),
	}
}

func (g flagGroup) toggle(name string, value bool, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{
		Name:               name,
		Aliases:            aliases,
		Value:              value,
		Usage:              usage,
		Category:           string(g),
		EnvVars:            flagset.EdgeVariable(name),
		DisableDefaultText: !value,
	}
}

// thunderOnlyFlags tune what has no counterpart here. They are accepted, so that a start script carries over.
func thunderOnlyFlags() []cli.Flag {
	withValues := []string{
		"context-pool-min-contexts", "context-pool-max-contexts", "max-contexts-per-isolate",
		"otel-endpoint", "otel-protocol", "otel-service-name",
		"otel-export-interval-ms", "otel-export-timeout-ms", "otel-isolate-log-batch-size",
	}
	switches := []string{
		"context-pool-enabled", "otel-enabled",
		"otel-enable-traces", "otel-enable-metrics", "otel-enable-logs", "otel-export-isolate-logs",
	}
	flags := []cli.Flag{&cli.StringFlag{Name: "sourcemap", EnvVars: flagset.EdgeVariable("source-map"), Hidden: true}}
	for _, name := range withValues {
		flags = append(flags, &cli.StringFlag{Name: name, EnvVars: flagset.EdgeVariable(name), Hidden: true})
	}
	for _, name := range switches {
		flags = append(flags, &cli.BoolFlag{Name: name, EnvVars: flagset.EdgeVariable(name), Hidden: true})
	}
	return flags
}

func serveFlags() []cli.Flag {
	const (
		functions flagGroup = "Functions:"
		listeners flagGroup = "Listener:"
		admin     flagGroup = "Admin API:"
		limits    flagGroup = "Gateway limits:"
		pool      flagGroup = "Pools:"
		logs      flagGroup = "Logs:"
	)
	d := gateway.DefaultOptions()
	flags := []cli.Flag{
		functions.text("manifest", "", "use the manifest in `FILE` for the one PATH"),
		functions.text("profile", "", "apply the manifests' profile `NAME`"),
		functions.text("source-root", "", "resolve imports and assets only beneath `DIR`"),
		&cli.StringSliceFlag{
			Name:     "env",
			Category: string(functions),
			Usage:    "grant a variable, as `[FUNCTION:]NAME[=VALUE]`; with no value, it is the gateway's own",
		},
		functions.text("store", "fs",
			"keep what is deployed in `KIND`: fs, or postgres at $DATABASE_URL, which gateways can share"),
		functions.toggle("watch", false, "deploy each PATH again when one of its files changes"),
		functions.number("interval", 250, "with --watch, look for changes every `MS`"),
		functions.text("routing-manifest-path", "", "route by host with the table in `FILE`"),
		functions.text("routing-manifest-b64", "", "route by host with this table, in `BASE64`"),

		listeners.text("listen", "127.0.0.1:8080", "serve functions at `HOST:PORT`"),
		listeners.text("host", "", "replace the `HOST` of --listen"),
		listeners.text("port", "", "replace the `PORT` of --listen", "p"),
		listeners.text("unix-socket", "", "serve functions at the socket `PATH` instead"),
		listeners.text("tls-cert", "", "serve HTTPS with the PEM certificate chain in `FILE`"),
		listeners.text("tls-key", "", "the PEM private key of --tls-cert, in `FILE`"),
		&cli.StringSliceFlag{
			Name:     "trusted-proxy",
			EnvVars:  flagset.EdgeVariable("trusted-proxy"),
			Category: string(listeners),
			Usage:    "believe X-Forwarded-For, -Proto and -Host from the addresses in `CIDR,…`",
		},
		listeners.number("graceful-exit-timeout", 30, "on SIGINT or SIGTERM, give requests `SECONDS` to finish"),

		admin.text("admin", adminclient.DefaultAddress,
			"serve the admin API at `HOST:PORT`, or with \"off\" not at all"),
		admin.text("admin-host", "", "replace the `HOST` of --admin"),
		admin.text("admin-port", "", "replace the `PORT` of --admin"),
		admin.text("admin-tls-cert", "", "serve the admin API over HTTPS with the PEM certificate chain in `FILE`"),
		admin.text("admin-tls-key", "", "the PEM private key of --admin-tls-cert, in `FILE`"),
		admin.text("api-key", "", "require this `KEY`, rather than the one made in ROOT/gateway/admin.key"),
		admin.number("max-bundle-size", d.MaxBundleBytes,
			"answer 413 to a bundle of more than `BYTES`; if only --max-request-body-size is given, that holds"),
		admin.toggle("require-bundle-signature", false,
			"deploy only bundles that the key of --bundle-public-key-path has signed"),
		admin.text("bundle-public-key-path", "", "the Ed25519 public key in `FILE`, as PEM, base64 or hex"),

		limits.number("max-request-body-size", d.MaxRequestBody,
			"answer 413 to a body of more than `BYTES`; 0 is no limit"),
		limits.number("max-response-body-size", d.MaxResponseBody,
			"cut off a response of more than `BYTES`; 0 is no limit"),
		limits.number("max-connections", int64(d.MaxConnections),
			"answer 503 past `N` open connections; 0 is no limit"),
		limits.number("max-websockets", int64(d.Pool.MaxSockets), "let each function have `N` open WebSockets"),
		limits.number("rate-limit", 0, "answer 429 past `N` requests a second; 0 is no limit"),
		limits.number("client-timeout-ms", d.ClientTimeout.Milliseconds(),
			"drop a client that takes `MS` over its headers, or stalls that long in a body"),
		limits.number("egress-max-requests-per-execution", 0,
			"allow each request `N` outbound calls; if it is not given, the ceiling holds"),
		limits.number("zlib-max-input-length", int64(d.Zlib.InputBytes),
			"let one call of node:zlib take `BYTES`; 0 is no limit"),
		limits.number("zlib-max-output-length", int64(d.Zlib.OutputBytes),
			"let one call of node:zlib give `BYTES`; 0 is no limit"),
		limits.number("zlib-operation-timeout-ms", 0,
			"let one call of node:zlib last `MS`; 0 leaves it to the CPU time limit"),
		limits.text("max-function-memory", d.Pool.WorkerMemory.String(),
			"give no function's cgroup more than `SIZE`, whatever its manifest says"),
		&cli.Float64Flag{
			Name:        "max-function-cpus",
			Value:       d.Pool.WorkerCPUs,
			DefaultText: "half of the host's, and at least 1",
			Category:    string(limits),
			EnvVars:     flagset.EdgeVariable("max-function-cpus"),
			Usage:       "give each function's cgroup `N` cores",
		},

		pool.toggle("pool-enabled", true, "let a function have more than one isolate"),
		pool.number("pool-min-isolates", 0, "keep `N` isolates of each function when it is idle"),
		pool.number("pool-max-isolates", int64(d.Pool.Max), "grow each function's pool to at most `N` isolates"),
		pool.number("pool-global-max-isolates", int64(d.Pool.GlobalMax),
			"stop growing at `N` isolates over all functions; 0 is no limit"),
		pool.number("pool-min-free-memory-mib", int64(d.Pool.MinFreeMiB),
			"end idle workers, and stop growing, while the host or the cgroup has less than `N` MiB free"),
		pool.number("max-active-requests-per-context", int64(d.Pool.RequestsPerIsolate),
			"give an isolate `N` requests at once"),
		pool.number("pool-capacity-wait-timeout-ms", d.Pool.WaitTimeout.Milliseconds(),
			"let a request wait `MS` for room in a full pool"),
		pool.number("pool-capacity-max-waiters", int64(d.Pool.MaxWaiters),
			"let `N` requests wait for room in a full pool"),
		pool.number("pool-idle-timeout-ms", d.Pool.IdleTimeout.Milliseconds(),
			"end an isolate, and with the last its sandbox, after `MS` with no request"),
		pool.toggle("pool-spare-worker", true, "keep a started worker ready for the next deploy or cold start"),

		logs.text("log-format", "pretty", "write logs to stderr in `FORMAT`: pretty or json"),
		logs.toggle("verbose", false, "also log each request, and console.debug", "v"),
		logs.toggle("print-isolate-logs", true, "log what functions write to their console"),
	}
	flags = slices.Concat(flags, ceilingFlags(limits), jwtFlags(), thunderOnlyFlags(), flagset.Limits())
	flags = append(flags, workflowBindingFlags()...)
	return slices.Concat(flags, flagset.Egress(), flagset.EgressRoutes(), []cli.Flag{flagset.BindSecret()})
}

// numbers reads flags that have a range, and keeps the first complaint.
type numbers struct {
	c   *cli.Context
	err error
}

func (n *numbers) get(name string, least, most uint) int {
	value := n.c.Uint(name)
	if n.err == nil && (value < least || value > most) {
		n.err = exit.Usagef("--%s takes a number from %d to %d, not %d", name, least, most, value)
	}
	return int(value)
}
