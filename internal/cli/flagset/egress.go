package flagset

import (
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/urfave/cli/v2"
)

const networkCategory = "Outbound network:"

// EdgeVariable names the variable that stands in for a flag.
func EdgeVariable(flag string) []string {
	return []string{"EDGE_RUNTIME_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))}
}

// Egress returns the flags that say which addresses JavaScript may reach. ReadEgress reads them.
func Egress() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{
			Name:     "allow-private-net",
			EnvVars:  EdgeVariable("allow-private-net"),
			Category: networkCategory,
			Usage:    "let code reach these private ranges, given as `CIDR,…`",
		},
		&cli.BoolFlag{
			Name:               "disable-ssrf-protection",
			EnvVars:            EdgeVariable("disable-ssrf-protection"),
			Category:           networkCategory,
			DisableDefaultText: true,
			Usage:              "let code reach every address, this host's and the cloud's metadata service included",
		},
	}
}

// EgressRoutes returns the flags that choose proxies and DNS. ReadEgress reads them, if the command has them.
func EgressRoutes() (flags []cli.Flag) {
	for _, kind := range []string{"http", "https", "tcp"} {
		via := kind + "-outgoing-proxy"
		direct := kind + "-no-proxy"
		flags = append(flags,
			&cli.StringFlag{
				Name:     via,
				EnvVars:  EdgeVariable(via),
				Category: networkCategory,
				Usage:    "tunnel " + kind + " traffic through the HTTP or SOCKS5 proxy at `URL`",
			},
			&cli.StringSliceFlag{
				Name:     direct,
				EnvVars:  EdgeVariable(direct),
				Category: networkCategory,
				Usage:    "reach these `HOSTS` without --" + via,
			},
		)
	}
	return append(flags,
		&cli.StringFlag{
			Name:     "dns-doh-endpoint",
			EnvVars:  EdgeVariable("dns-doh-endpoint"),
			Category: networkCategory,
			Usage:    "resolve names by DNS over HTTPS at `URL`",
		},
		&cli.UintFlag{
			Name:     "dns-max-answers",
			EnvVars:  EdgeVariable("dns-max-answers"),
			Category: networkCategory,
			Value:    egress.DefaultDNSMaxAnswers,
			Usage:    "use at most `N` addresses of a name",
		},
		&cli.UintFlag{
			Name:     "dns-timeout-ms",
			EnvVars:  EdgeVariable("dns-timeout-ms"),
			Category: networkCategory,
			Value:    uint(egress.DefaultDNSTimeout.Milliseconds()),
			Usage:    "give up a look-up after `MS`",
		},
	)
}

// ReadEgress reads the flags of Egress and EgressRoutes.
func ReadEgress(c *cli.Context) (config egress.Config, err error) {
	const most = 1 << 30
	config.DisableProtection = c.Bool("disable-ssrf-protection")
	config.DNSMaxAnswers = int(min(c.Uint("dns-max-answers"), most))
	config.DNSTimeout = time.Duration(min(c.Uint("dns-timeout-ms"), most)) * time.Millisecond
	for _, text := range CommaList(c.StringSlice("allow-private-net")...) {
		prefix, err := egress.ParsePrefix(text)
		if err != nil {
			return config, exit.Usagef("--allow-private-net: %w", err)
		}
		config.AllowPrivate = append(config.AllowPrivate, prefix)
	}
	proxies := map[string]*egress.Proxy{"http": &config.HTTPProxy, "https": &config.HTTPSProxy, "tcp": &config.TCPProxy}
	for kind, proxy := range proxies {
		direct := CommaList(c.StringSlice(kind + "-no-proxy")...)
		*proxy, err = egress.ParseProxy(c.String(kind+"-outgoing-proxy"), direct)
		if err != nil {
			return config, exit.Usagef("--%s-outgoing-proxy, --%[1]s-no-proxy: %w", kind, err)
		}
	}
	if endpoint := c.String("dns-doh-endpoint"); endpoint != "" {
		client := &http.Client{Transport: egress.OperatorTransport()}
		config.Resolver, err = egress.NewDoHResolver(endpoint, client)
		if err != nil {
			return config, exit.Usagef("--dns-doh-endpoint: %w", err)
		}
	}
	return config, nil
}

// BindSecret is read by ReadSecrets. The value comes from a variable, to stay out of `ps`.
func BindSecret() cli.Flag {
	return &cli.StringSliceFlag{
		Name:     "bind-secret",
		Category: networkCategory,
		Usage: "with `NAME=HOST,…`, give code a placeholder for the variable NAME, " +
			"and put its value into headers sent over TLS to those hosts",
	}
}

// ReadSecrets reads BindSecret, and the variables that it names.
func ReadSecrets(c *cli.Context) (secrets []egress.Secret, err error) {
	seen := map[string]bool{}
	for _, binding := range c.StringSlice("bind-secret") {
		name, list, _ := strings.Cut(binding, "=")
		hosts := CommaList(list)
		if len(hosts) == 0 || seen[name] {
			return nil, exit.Usagef("--bind-secret takes each variable once, " +
				"with its hosts, as in API_KEY=api.example.com")
		}
		seen[name] = true
		if os.Getenv(name) == "" {
			return nil, exit.Usagef("--bind-secret: set the variable %s to the secret's value", name)
		}
		secret, err := egress.NewSecret(name, os.Getenv(name), hosts...)
		if err != nil {
			return nil, exit.Usagef("--bind-secret: %w", err)
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}
