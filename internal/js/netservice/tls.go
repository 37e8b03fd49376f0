package netservice

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	tlsTimeout = 30 * time.Second
	// The host pays for arithmetic with what the worker sends. This is room for an RSA key of 8192 bits.
	maxKeyOrCertificate = 8 << 10
	// hostRoots is all that tls.rootCertificates holds. In a CA, it stands for the authorities that the host trusts.
	hostRoots = "# The authorities that the host trusts"
)

// tlsRequest asks for TLS on a connection. CA, Cert and Key are PEM.
type tlsRequest struct {
	ServerName string   `json:"serverName"`
	Verify     bool     `json:"verify"`
	AnyName    bool     `json:"anyName"` // the worker checks the peer's name itself
	Protocols  []string `json:"protocols"`
	CA         string   `json:"ca"`
	Cert       string   `json:"cert"`
	Key        string   `json:"key"`
	MinVersion uint16   `json:"minVersion"`
	MaxVersion uint16   `json:"maxVersion"`
}

type tlsSession struct {
	Version     string          `json:"version"`
	Cipher      string          `json:"cipher"`
	Protocol    string          `json:"protocol"`
	VerifyError string          `json:"verifyError"` // why a peer that was not to be verified would have failed
	Peer        peerCertificate `json:"peer"`
}

func hasOversizedBlock(text string) bool {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if len(block.Bytes) > maxKeyOrCertificate {
			return true
		}
	}
	return false
}

// roots returns whom to trust. As in crypto/tls, nil means the system's authorities.
func (r tlsRequest) roots(operator *x509.CertPool) (*x509.CertPool, error) {
	own := strings.ReplaceAll(r.CA, hostRoots, "")
	addsToHosts := own != r.CA
	pool := x509.NewCertPool()
	var err error
	switch {
	case r.CA == "":
		return operator, nil
	case !addsToHosts:
	case operator != nil:
		pool = operator.Clone()
	default:
		pool, err = x509.SystemCertPool()
	}
	if err == nil && !pool.AppendCertsFromPEM([]byte(own)) && !addsToHosts {
		err = errors.New("the ca option holds no PEM certificate")
	}
	return pool, err
}

// config takes only the roots from the operator's: its client certificates are not the function's to present.
func (r tlsRequest) config(operator *tls.Config) (*tls.Config, error) {
	config := &tls.Config{
		ServerName: r.ServerName, NextProtos: r.Protocols, InsecureSkipVerify: !r.Verify || r.AnyName,
		RootCAs:    cmp.Or(operator, &tls.Config{}).RootCAs,
		MinVersion: max(r.MinVersion, tls.VersionTLS12), MaxVersion: r.MaxVersion,
	}
	if slices.ContainsFunc([]string{r.CA, r.Cert, r.Key}, hasOversizedBlock) {
		return nil, fmt.Errorf("a certificate or key is over the limit of %d bytes", maxKeyOrCertificate)
	}
	roots, err := r.roots(config.RootCAs)
	if err != nil {
		return nil, err
	}
	config.RootCAs = roots
	if r.Cert != "" || r.Key != "" {
		pair, err := tls.X509KeyPair([]byte(r.Cert), []byte(r.Key))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if r.Verify && r.AnyName {
		config.VerifyConnection = func(state tls.ConnectionState) error { return r.verify(state, config.RootCAs) }
	}
	return config, nil
}

// verify checks the peer as crypto/tls would have.
func (r tlsRequest) verify(state tls.ConnectionState, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	if !r.AnyName {
		options.DNSName = r.ServerName
	}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := state.PeerCertificates[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
	}
	return nil
}

func (r tlsRequest) handshake(
	ctx context.Context,
	conn net.Conn,
	operator *tls.Config,
) (*tls.Conn, *tlsSession, error) {
	config, err := r.config(operator)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, tlsTimeout)
	defer cancel()
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, nil, err
	}
	state := secured.ConnectionState()
	session := &tlsSession{
		Version:  strings.Replace(tls.VersionName(state.Version), " ", "v", 1),
		Cipher:   tls.CipherSuiteName(state.CipherSuite),
		Protocol: state.NegotiatedProtocol,
		Peer:     describePeer(state.PeerCertificates[0]),
	}
	if !r.Verify {
		if err := r.verify(state, config.RootCAs); err != nil {
			session.VerifyError = err.Error()
		}
	}
	return secured, session, nil
}
