package servecmd

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/edge/admin"
	"github.com/nativesandbox/nativesandbox/internal/edge/gateway"
	"github.com/urfave/cli/v2"
)

// gatewayListeners are bound before any function runs, so that a port in use fails at once.
type gatewayListeners struct {
	ingress, admin         net.Listener // admin is nil if it is off
	ingressCert, adminCert *certificate // nil for plain HTTP
	adminServer            *http.Server
	keyFile                string
	withdraw               func() // the note by which commands find the admin API
}

// listen binds the listeners, and completes the options that depend on the admin API.
func listen(c *cli.Context, options *gateway.Options) (_ *gatewayListeners, err error) {
	l := &gatewayListeners{}
	l.ingressCert, err = readCertificate(c, "tls-cert", "tls-key")
	if err != nil {
		return nil, err
	}
	l.adminCert, err = readCertificate(c, "admin-tls-cert", "admin-tls-key")
	if err != nil {
		return nil, err
	}
	if path := c.String("unix-socket"); path != "" {
		l.ingress, err = listenUnix(path)
	} else {
		l.ingress, err = listenTCP(c, "listen", "host", "port")
	}
	if err != nil || c.String("admin") == "off" {
		return l, err
	}
	l.admin, err = listenTCP(c, "admin", "admin-host", "admin-port")
	if err == nil && options.APIKey == "" {
		options.APIKey, l.keyFile, err = admin.StoredKey(options.Dir)
	}
	if err == nil {
		err = l.announce(options)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	options.Guard.Refuse(l.admin.Addr())
	return l, nil
}

// announce lets the commands on this host find the admin API, and gives them a key.
func (l *gatewayListeners) announce(options *gateway.Options) (err error) {
	options.LocalKey = rand.Text() + rand.Text()
	local := admin.Local{URL: listenerURL(l.admin, l.adminCert), Key: options.LocalKey}
	if l.adminCert != nil {
		local.Certificate, err = filepath.Abs(l.adminCert.certFile)
		if err != nil {
			return err
		}
	}
	l.withdraw, err = admin.Announce(options.Dir, local)
	return err
}

func listenTCP(c *cli.Context, addressFlag, hostFlag, portFlag string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(c.String(addressFlag))
	if err != nil {
		const problem = "--%s takes HOST:PORT, as in 127.0.0.1:8080, not %q"
		return nil, exit.Usagef(problem, addressFlag, c.String(addressFlag))
	}
	if c.IsSet(hostFlag) {
		host = strings.Trim(c.String(hostFlag), "[]")
	}
	if c.IsSet(portFlag) {
		port = c.String(portFlag)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --%s", err, addressFlag)
	}
	return listener, nil
}

// listenUnix takes over a socket that a killed gateway left, but never a live one, nor any other file.
func listenUnix(path string) (net.Listener, error) {
	info, err := os.Lstat(path)
	if err == nil && info.Mode().Type() == fs.ModeSocket {
		if live, err := net.Dial("unix", path); err == nil {
			live.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			os.Remove(path)
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another path with --unix-socket", err)
	}
	return listener, nil
}

func listenerURL(listener net.Listener, cert *certificate) string {
	switch address := listener.Addr(); {
	case address.Network() == "unix":
		return "unix:" + address.String()
	case cert != nil:
		return "https://" + address.String()
	default:
		return "http://" + address.String()
	}
}

// serve starts the servers, each of which sends to ended if it stops.
func (l *gatewayListeners) serve(g *gateway.Gateway, log *slog.Logger, ended chan<- error) {
	go func() { ended <- g.Serve(l.ingress, l.ingressCert.tlsConfig()) }()
	if listener := l.admin; listener != nil {
		l.adminServer = &http.Server{
			Handler:           g.Admin(),
			ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
			ReadHeaderTimeout: 10 * time.Second,
			ReadTimeout:       5 * time.Minute,
			IdleTimeout:       time.Minute,
		}
		if l.adminCert != nil {
			listener = tls.NewListener(listener, l.adminCert.tlsConfig())
		} else if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			log.Warn("the admin API is open to the network, and its key travels in the clear; " +
				"give it --admin-tls-cert and --admin-tls-key")
		}
		go func() { ended <- l.adminServer.Serve(listener) }()
		fields := []any{"url", listenerURL(l.admin, l.adminCert)}
		if l.keyFile != "" {
			fields = append(fields, "key_file", l.keyFile)
		}
		log.Info("admin API listening", fields...)
	}
	log.Info("listening", "url", listenerURL(l.ingress, l.ingressCert))
}

// stopAdmin takes no more admin requests, while those in progress go on.
func (l *gatewayListeners) stopAdmin(ctx context.Context) {
	if l.adminServer != nil {
		go func() { _ = l.adminServer.Shutdown(ctx) }()
	}
}

func (l *gatewayListeners) close() {
	if l.withdraw != nil {
		l.withdraw()
	}
	for _, listener := range []net.Listener{l.ingress, l.admin} {
		if listener != nil {
			listener.Close()
		}
	}
}
