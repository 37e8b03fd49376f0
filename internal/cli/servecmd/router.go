package servecmd

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/api/router"
	"github.com/nativesandbox/nativesandbox/internal/api/router/membership"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/urfave/cli/v2"
)

const routerKeyVariable = "NATIVESANDBOX_ROUTER_KEY"

func routerCommand() *cli.Command {
	const nodes = "Where the nodes are:"
	return &cli.Command{
		Name:  "router",
		Usage: "serve the sandboxes of many hosts as one API",
		Description: "Each node runs `nativesandbox api`. Give the router their " + apiKeyVariable + ", and their\n" +
			routerKeyVariable + " if they have one. It stores nothing, so run as many as you like.\n\n" +
			"   nativesandbox router --node http://10.0.0.1:3000 --node http://10.0.0.2:3000",
		Flags: append(apiListenerFlags(),
			&cli.StringSliceFlag{Name: "node", Category: nodes, Usage: "at `URL,…`"},
			&cli.StringFlag{Name: "service", Category: nodes, Usage: "behind the Kubernetes Service `NAMESPACE/NAME`"},
			&cli.StringFlag{
				Name: "kubeconfig", Category: nodes, TakesFile: true,
				Usage: "of the cluster in `FILE`", DefaultText: "the one that runs this pod",
			},
			&cli.StringFlag{
				Name: "node-ca", Category: nodes, TakesFile: true,
				Usage: "they speak HTTPS, with certificates from the authority in `FILE`",
			},
		),
		Action: serveRouter,
	}
}

func serveRouter(c *cli.Context) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	options, err := routerOptions(c)
	if err != nil {
		return err
	}
	cert, err := readCertificate(c, "tls-cert", "tls-key")
	if err != nil {
		return err
	}
	listener, err := listenTCP(c, "listen", "host", "port")
	if err != nil {
		return err
	}
	defer listener.Close()
	ctx, stop := exit.SignalContext(c)
	defer stop()
	tlsConfig := apiTLS(ctx, listener, cert, hangups, options.Log)
	options.Log.Info("listening", "url", listenerURL(listener, cert))
	return router.New(options).Serve(ctx, listener, tlsConfig)
}

// takeSecret removes the variable, since no helper needs it.
func takeSecret(variable string) string {
	defer os.Unsetenv(variable)
	return strings.TrimSpace(os.Getenv(variable))
}

func routerOptions(c *cli.Context) (options router.Options, err error) {
	if err := flagset.RefuseArguments(c); err != nil {
		return options, err
	}
	options.Key = takeSecret(apiKeyVariable)
	options.RouterKey = cmp.Or(takeSecret(routerKeyVariable), options.Key)
	if options.Key == "" {
		return options, exit.Usagef("set %s to the key that the nodes were started with", apiKeyVariable)
	}
	options.NodeTLS, err = readNodeAuthority(c.String("node-ca"))
	if err != nil {
		return options, err
	}
	switch {
	case c.IsSet("node") == c.IsSet("service"):
		err = exit.Usagef("say where the nodes are, with either --node URL or --service NAMESPACE/NAME")
	case c.IsSet("node"):
		options.Nodes, err = fixedNodes(c.StringSlice("node"), options.NodeTLS != nil)
	default:
		options.Nodes, err = nodesOfService(c, options.NodeTLS)
	}
	if err != nil {
		return options, err
	}
	options.Log, err = newLogger(c)
	return options, err
}

// readNodeAuthority returns nil for no file.
func readNodeAuthority(path string) (*tls.Config, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--node-ca: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(text), "\uFEFF"))) {
		return nil, fmt.Errorf("--node-ca: %s holds no certificate in PEM form", path)
	}
	return &tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12}, nil
}

func fixedNodes(values []string, needsTLS bool) (membership.Source, error) {
	var urls []string
	for text := range strings.SplitSeq(strings.Join(values, ","), ",") {
		text = strings.ToLower(strings.TrimRight(strings.TrimSpace(text), "/"))
		parsed, err := url.Parse(text)
		isBare := err == nil && parsed.Host != "" && text == parsed.Scheme+"://"+parsed.Host
		if !isBare || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return nil, exit.Usagef("--node takes a URL with no path, as in http://10.0.0.1:3000, not %.80q", text)
		}
		if needsTLS && parsed.Scheme == "http" {
			return nil, exit.Usagef("--node-ca is for nodes that speak HTTPS, and %s does not", text)
		}
		urls = append(urls, text)
	}
	return membership.Fixed(urls), nil
}

var servicePattern = regexp.MustCompile(`^([a-z0-9-]{1,63})/([a-z0-9-]{1,63})$`)

// nodesOfService has the nodes show the Service's name, since no certificate can know a pod's address.
func nodesOfService(c *cli.Context, nodeTLS *tls.Config) (membership.Source, error) {
	parts := servicePattern.FindStringSubmatch(strings.TrimSpace(c.String("service")))
	if parts == nil {
		return nil, exit.Usagef("--service takes NAMESPACE/NAME, as in sandboxes/nativesandbox-nodes")
	}
	service := membership.Service{Namespace: parts[1], Name: parts[2], Scheme: "http"}
	service.Kubeconfig = c.String("kubeconfig")
	if nodeTLS != nil {
		service.Scheme = "https"
		nodeTLS.ServerName = service.Name + "." + service.Namespace + ".svc"
	}
	return service.Watch, nil
}
