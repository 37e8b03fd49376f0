package servecmd

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/edge/gateway"
	"github.com/urfave/cli/v2"
)

// certificate is a listener's, and can be read again while that serves.
type certificate struct {
	flags             string // that named the files
	certFile, keyFile string
	current           atomic.Pointer[tls.Certificate]
}

// readCertificate returns nil if neither flag is given.
func readCertificate(c *cli.Context, certFlag, keyFlag string) (*certificate, error) {
	cert := &certificate{certFile: c.String(certFlag), keyFile: c.String(keyFlag)}
	cert.flags = fmt.Sprintf("--%s, --%s", certFlag, keyFlag)
	if cert.certFile == "" && cert.keyFile == "" {
		return nil, nil
	}
	if cert.certFile == "" || cert.keyFile == "" {
		return nil, exit.Usagef("--%s and --%s go together", certFlag, keyFlag)
	}
	return cert, cert.load()
}

func (c *certificate) load() error {
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("%s: %w", c.flags, err)
	}
	c.current.Store(&pair)
	return nil
}

// tlsConfig is nil for no certificate.
func (c *certificate) tlsConfig() *tls.Config {
	if c == nil {
		return nil
	}
	return &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current.Load(), nil },
		NextProtos:     []string{"http/1.1"},
		MinVersion:     tls.VersionTLS12,
	}
}

// reloadOnSignal reads the certificates and the keys for tokens again at each signal, until ctx ends.
func reloadOnSignal(ctx context.Context, signals <-chan os.Signal, l *gatewayListeners, options gateway.Options) {
	var loaders []func() error
	for _, cert := range []*certificate{l.ingressCert, l.adminCert} {
		if cert != nil {
			loaders = append(loaders, cert.load)
		}
	}
	if options.JWT != nil {
		loaders = append(loaders, options.JWT.Keys.Reload)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			reload(loaders, options.Log)
		}
	}
}

func reload(loaders []func() error, log *slog.Logger) {
	failures := 0
	for _, load := range loaders {
		if err := load(); err != nil {
			failures++
			log.Error("cannot reload; the one before stays in use", "error", err)
		}
	}
	if failures == 0 {
		log.Info("reloaded certificates and keys")
	}
}
