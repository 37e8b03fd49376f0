package servecmd

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/gateway"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
	"github.com/urfave/cli/v2"
)

func gatewayOptions(c *cli.Context) (options gateway.Options, err error) {
	options = gateway.DefaultOptions()
	options.ShowConsole = c.Bool("print-isolate-logs")
	options.APIKey = strings.TrimSpace(c.String("api-key"))
	options.Log, err = newLogger(c)
	if err != nil {
		return options, err
	}
	options.Limits, err = flagset.ReadLimits(c)
	if err != nil {
		return options, err
	}
	for _, read := range []func(*cli.Context, *gateway.Options) error{
		checkServeArguments, readGatewayLimits, readCgroupCeilings, readLimitCeilings,
		readTrustedProxies, readJWT, readBundleKey, readGrants,
	} {
		if err := read(c, &options); err != nil {
			return options, err
		}
	}
	config, err := flagset.ReadEgress(c)
	options.Guard = egress.New(config)
	return options, err
}

func checkServeArguments(c *cli.Context, options *gateway.Options) error {
	if c.IsSet("manifest") && c.NArg() != 1 {
		return exit.Usagef("--manifest needs exactly one PATH")
	}
	if c.Bool("watch") && c.NArg() == 0 {
		return exit.Usagef("--watch needs a PATH to watch")
	}
	for _, flag := range thunderOnlyFlags() {
		if name := flag.Names()[0]; c.IsSet(name) {
			options.Log.Warn("this flag has no effect here", "flag", "--"+name)
		}
	}
	return nil
}

func readGatewayLimits(c *cli.Context, options *gateway.Options) error {
	const many, bytes, week = 1 << 30, 1 << 60, 7 * 24 * 3600
	n := numbers{c: c}
	duration := func(name string, least uint) time.Duration {
		return time.Duration(n.get(name, least, week*1000)) * time.Millisecond
	}
	options.MaxRequestBody = int64(n.get("max-request-body-size", 0, bytes))
	options.MaxResponseBody = int64(n.get("max-response-body-size", 0, bytes))
	options.MaxBundleBytes = int64(n.get("max-bundle-size", 0, bytes))
	if c.IsSet("max-request-body-size") && !c.IsSet("max-bundle-size") {
		options.MaxBundleBytes = options.MaxRequestBody
	}
	options.MaxConnections = n.get("max-connections", 0, many)
	options.RateLimit = n.get("rate-limit", 0, many)
	options.MaxOutboundCalls = n.get("egress-max-requests-per-execution", 0, many)
	options.ClientTimeout = duration("client-timeout-ms", 1)
	options.Pool = workerpool.Options{
		Min:                n.get("pool-min-isolates", 0, workerpool.MaxIsolates),
		Max:                n.get("pool-max-isolates", 1, workerpool.MaxIsolates),
		GlobalMax:          n.get("pool-global-max-isolates", 0, many),
		RequestsPerIsolate: n.get("max-active-requests-per-context", 1, 1<<16),
		MaxSockets:         n.get("max-websockets", 0, many),
		MaxWaiters:         n.get("pool-capacity-max-waiters", 0, many),
		WaitTimeout:        duration("pool-capacity-wait-timeout-ms", 0),
		IdleTimeout:        duration("pool-idle-timeout-ms", 1),
		KeepSpare:          c.Bool("pool-spare-worker"),
		MinFreeMiB:         n.get("pool-min-free-memory-mib", 0, many),
		WorkerMemory:       options.Pool.WorkerMemory,
		WorkerCPUs:         options.Pool.WorkerCPUs,
	}
	options.Zlib = deploy.ZlibLimits{
		InputBytes:  n.get("zlib-max-input-length", 0, bytes),
		OutputBytes: n.get("zlib-max-output-length", 0, bytes),
		TimeoutMs:   n.get("zlib-operation-timeout-ms", 0, week*1000),
	}
	// These two are only checked here. serve reads them.
	n.get("graceful-exit-timeout", 0, week)
	duration("interval", 10)
	pool := &options.Pool
	if !c.Bool("pool-enabled") {
		pool.Min = min(pool.Min, 1)
		pool.Max = 1
	} else if n.err == nil && pool.Min > pool.Max {
		return exit.Usagef("--pool-min-isolates is %d, which is more than --pool-max-isolates, %d", pool.Min, pool.Max)
	}
	return n.err
}

func readTrustedProxies(c *cli.Context, options *gateway.Options) error {
	for _, text := range flagset.CommaList(c.StringSlice("trusted-proxy")...) {
		prefix, err := egress.ParsePrefix(text)
		if err != nil {
			return exit.Usagef("--trusted-proxy: %w", err)
		}
		options.TrustedProxies = append(options.TrustedProxies, prefix)
	}
	return nil
}

func readBundleKey(c *cli.Context, options *gateway.Options) error {
	path := c.String("bundle-public-key-path")
	if c.Bool("require-bundle-signature") != (path != "") {
		return exit.Usagef("--require-bundle-signature and --bundle-public-key-path go together")
	}
	if path == "" {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("--bundle-public-key-path: %w", err)
	}
	options.BundleKey, err = deploy.ParsePublicKey(text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func loadRouting(c *cli.Context, g *gateway.Gateway) error {
	if path := c.String("routing-manifest-path"); path != "" {
		table, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("--routing-manifest-path: %w", err)
		}
		return g.Router.Use(path, table)
	}
	if encoded := strings.TrimSpace(c.String("routing-manifest-b64")); encoded != "" {
		table, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return exit.Usagef("--routing-manifest-b64: %w", err)
		}
		return g.Router.Use("routing-manifest-b64", table)
	}
	return nil
}
