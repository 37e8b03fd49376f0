package servecmd

import (
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/gateway"
	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
	"github.com/urfave/cli/v2"
)

func gatewayOptions(c *cli.Context) (options gateway.Options, err error) {
	options = gateway.DefaultOptions()
	options.ShowConsole, options.APIKey = c.Bool("print-isolate-logs"), strings.TrimSpace(c.String("api-key"))
	if options.Log, err = newLogger(c); err != nil {
		return options, err
	}
	if options.Limits, err = flagset.ReadLimits(c); err != nil {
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
	options.MaxConnections, options.RateLimit = n.get("max-connections", 0, many), n.get("rate-limit", 0, many)
	options.MaxOutboundCalls = n.get("egress-max-requests-per-execution", 0, many)
	options.ClientTimeout = duration("client-timeout-ms", 1)
	options.Pool = workerpool.Options{
		Min: n.get("pool-min-isolates", 0, workerpool.MaxIsolates), Max: n.get("pool-max-isolates", 1, workerpool.MaxIsolates),
		GlobalMax: n.get("pool-global-max-isolates", 0, many), RequestsPerIsolate: n.get("max-active-requests-per-context", 1, 1<<16),
		MaxWaiters: n.get("pool-capacity-max-waiters", 0, many), WaitTimeout: duration("pool-capacity-wait-timeout-ms", 0),
		IdleTimeout: duration("pool-idle-timeout-ms", 1), KeepSpare: c.Bool("pool-spare-worker"),
		MinFreeMiB:   n.get("pool-min-free-memory-mib", 0, many),
		WorkerMemory: options.Pool.WorkerMemory,
		WorkerCPUs:   options.Pool.WorkerCPUs,
	}
	options.Zlib = deploy.ZlibLimits{
		InputBytes: n.get("zlib-max-input-length", 0, bytes), OutputBytes: n.get("zlib-max-output-length", 0, bytes),
		TimeoutMs: n.get("zlib-operation-timeout-ms", 0, week*1000),
	}
	n.get("graceful-exit-timeout", 0, week)
	duration("interval", 10)
	if pool := &options.Pool; !c.Bool("pool-enabled") {
		pool.Min, pool.Max = min(pool.Min, 1), 1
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
	if options.BundleKey, err = deploy.ParsePublicKey(text); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// readGrants reads --env and --bind-secret. A bound secret is for the PATHs, unless an --env says whom it is for.
func readGrants(c *cli.Context, options *gateway.Options) error {
	secrets, err := flagset.ReadSecrets(c)
	if err != nil {
		return err
	}
	for _, text := range c.StringSlice("env") {
		grant, hasValue, err := parseGrant(text)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(secrets, func(s egress.Secret) bool { return s.Name == grant.Name }); i >= 0 && !hasValue {
			grant.Secret = &secrets[i]
		} else if !hasValue {
			if grant.Value, hasValue = os.LookupEnv(grant.Name); !hasValue {
				return exit.Usagef("--env: the variable %s is not set; set it, or give its value as %[1]s=VALUE", grant.Name)
			}
		}
		options.Grants = append(options.Grants, grant)
	}
	for _, secret := range secrets {
		if slices.ContainsFunc(options.Grants, func(g deploy.Grant) bool { return g.Name == secret.Name }) {
			continue
		}
		options.Grants = append(options.Grants, deploy.Grant{Name: secret.Name, Secret: &secret, PathsOnly: true})
		if c.NArg() == 0 {
			options.Log.Warn("no function gets this secret; grant it with --env FUNCTION:NAME", "name", secret.Name)
		}
	}
	return nil
}

func parseGrant(text string) (grant deploy.Grant, hasValue bool, err error) {
	grant.Name, grant.Value, hasValue = strings.Cut(text, "=")
	function, name, scoped := strings.Cut(grant.Name, ":")
	if scoped {
		grant.Function, grant.Name = function, name
	}
	if valid, _ := regexp.MatchString(`^[A-Za-z_][A-Za-z0-9_]*$`, grant.Name); !valid || scoped && !manifest.ValidName(function) {
		return grant, false, exit.Usagef("--env takes [FUNCTION:]NAME[=VALUE], as in REGION=eu or shop:DATABASE_URL")
	}
	return grant, hasValue, nil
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
