package main

import (
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/urfave/cli/v2"
)

const networkCategory = "Outbound network:"

func edgeVariable(flag string) []string {
	return []string{"EDGE_RUNTIME_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))}
}

// egressFlags say which addresses JavaScript may reach. egressConfig reads them.
func egressFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{
			Name: "allow-private-net", EnvVars: edgeVariable("allow-private-net"), Category: networkCategory,
			Usage: "let code reach these private ranges, given as `CIDR,…`",
		},
		&cli.BoolFlag{
			Name: "disable-ssrf-protection", EnvVars: edgeVariable("disable-ssrf-protection"), Category: networkCategory, DisableDefaultText: true,
			Usage: "let code reach every address, this host's and the cloud's metadata service included",
		},
	}
}

// egressRouteFlags choose proxies and DNS. egressConfig reads them, if the command has them.
func egressRouteFlags() (flags []cli.Flag) {
	for _, kind := range []string{"http", "https", "tcp"} {
		via, direct := kind+"-outgoing-proxy", kind+"-no-proxy"
		flags = append(flags,
			&cli.StringFlag{Name: via, EnvVars: edgeVariable(via), Category: networkCategory, Usage: "tunnel " + kind + " traffic through the HTTP or SOCKS5 proxy at `URL`"},
			&cli.StringSliceFlag{Name: direct, EnvVars: edgeVariable(direct), Category: networkCategory, Usage: "reach these `HOSTS` without --" + via},
		)
	}
	return append(flags,
		&cli.StringFlag{Name: "dns-doh-endpoint", EnvVars: edgeVariable("dns-doh-endpoint"), Category: networkCategory, Usage: "resolve names by DNS over HTTPS at `URL`"},
		&cli.UintFlag{Name: "dns-max-answers", EnvVars: edgeVariable("dns-max-answers"), Category: networkCategory, Value: egress.DefaultDNSMaxAnswers, Usage: "use at most `N` addresses of a name"},
		&cli.UintFlag{Name: "dns-timeout-ms", EnvVars: edgeVariable("dns-timeout-ms"), Category: networkCategory, Value: uint(egress.DefaultDNSTimeout.Milliseconds()), Usage: "give up a look-up after `MS`"},
	)
}

func egressConfig(c *cli.Context) (config egress.Config, err error) {
	const most = 1 << 30
	config.DisableProtection = c.Bool("disable-ssrf-protection")
	config.DNSMaxAnswers = int(min(c.Uint("dns-max-answers"), most))
	config.DNSTimeout = time.Duration(min(c.Uint("dns-timeout-ms"), most)) * time.Millisecond
	for _, text := range commaList(c.StringSlice("allow-private-net")...) {
		prefix, err := egress.ParsePrefix(text)
		if err != nil {
			return config, usageErrorf("--allow-private-net: %w", err)
		}
		config.AllowPrivate = append(config.AllowPrivate, prefix)
	}
	for kind, proxy := range map[string]*egress.Proxy{"http": &config.HTTPProxy, "https": &config.HTTPSProxy, "tcp": &config.TCPProxy} {
		if *proxy, err = egress.ParseProxy(c.String(kind+"-outgoing-proxy"), commaList(c.StringSlice(kind+"-no-proxy")...)); err != nil {
			return config, usageErrorf("--%s-outgoing-proxy, --%[1]s-no-proxy: %w", kind, err)
		}
	}
	if endpoint := c.String("dns-doh-endpoint"); endpoint != "" {
		client := &http.Client{Transport: egress.OperatorTransport()}
		if config.Resolver, err = egress.NewDoHResolver(endpoint, client); err != nil {
			return config, usageErrorf("--dns-doh-endpoint: %w", err)
		}
	}
	return config, nil
}

// bindSecretFlag is read by boundSecrets. The value comes from a variable, to stay out of `ps`.
func bindSecretFlag() cli.Flag {
	return &cli.StringSliceFlag{
		Name: "bind-secret", Category: networkCategory,
		Usage: "with `NAME=HOST,…`, give code a placeholder for the variable NAME, and put its value into headers sent over TLS to those hosts",
	}
}

func boundSecrets(c *cli.Context) (secrets []egress.Secret, err error) {
	seen := map[string]bool{}
	for _, binding := range c.StringSlice("bind-secret") {
		name, list, _ := strings.Cut(binding, "=")
		hosts := commaList(list)
		if len(hosts) == 0 || seen[name] {
			return nil, usageErrorf("--bind-secret takes each variable once, with its hosts, as in API_KEY=api.example.com")
		}
		seen[name] = true
		if os.Getenv(name) == "" {
			return nil, usageErrorf("--bind-secret: set the variable %s to the secret's value", name)
		}
		secret, err := egress.NewSecret(name, os.Getenv(name), hosts...)
		if err != nil {
			return nil, usageErrorf("--bind-secret: %w", err)
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}

func commaList(values ...string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(values, " "), ",", " "))
}
