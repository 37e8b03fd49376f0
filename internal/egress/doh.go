package egress

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
)

// NewDoHResolver returns a resolver that asks an RFC 8484 endpoint, which the operator trusts, through client.
func NewDoHResolver(endpoint string, client *http.Client) (*net.Resolver, error) {
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "https" && parsed.Scheme != "http") {
		return nil, fmt.Errorf("%q is not a URL such as https://dns.example/dns-query", endpoint)
	}
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		resolver, relay := net.Pipe()
		go func() {
			defer relay.Close()
			_ = relayQuestion(ctx, relay, endpoint, client) // the resolver sees the pipe close, and says so
		}()
		return resolver, nil
	}}, nil
}

// relayQuestion answers one question that is framed as in DNS over TCP.
func relayQuestion(ctx context.Context, conn net.Conn, endpoint string, client *http.Client) error {
	var size uint16
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return err
	}
	question := make([]byte, size)
	if _, err := io.ReadFull(conn, question); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(question))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/dns-message"}, "Accept": {"application/dns-message"}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, math.MaxUint16))
	if err == nil && response.StatusCode == http.StatusOK {
		_, err = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
	}
	return err
}
