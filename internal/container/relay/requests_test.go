package relay

import (
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

const (
	listedGet   = "GET / HTTP/1.1\r\nHost: ONE.test:80\r\n\r\n"
	unlistedGet = "GET / HTTP/1.1\r\nHost: two.test\r\n\r\n"
	chunkedPost = "POST / HTTP/1.1\r\nHost: one.test\r\nTransfer-Encoding: chunked\r\n\r\n3\r\ntea\r\n0\r\n"
	upgrade     = "GET / HTTP/1.1\r\nHost: one.test\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
)

func allowsOne(host string) bool { return host == "one.test" }

// eachSplit forwards a text whole, and then a byte at a time.
func eachSplit(text string, check func(sent string, err error)) {
	for _, client := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		var sent strings.Builder
		err := forwardRequests(&sent, client, allowsOne)
		check(sent.String(), err)
	}
}

func TestListedRequestsAndOtherProtocolsPassUnchanged(t *testing.T) {
	long := strings.Repeat("x", 2*maxOpeningBytes)
	for _, text := range []string{
		"", "ping", "SSH-2.0-client\r\n" + long, "SET key " + long,
		listedGet + "\r\n" + listedGet,
		chunkedPost + "X-Sum: 1\r\n\r\n" + listedGet,
		"PUT / HTTP/1.1\r\nHost: one.test\r\nContent-Length: 131106\r\n\r\n" + long + unlistedGet + listedGet,
		upgrade + "\x81\x03tea\n" + long,
		"CONNECT host.test:443 HTTP/1.1\r\nHost: host.test:443\r\n\r\n\x16\x03",
	} {
		eachSplit(text, func(sent string, err error) {
			if err != nil || sent != text {
				t.Errorf("%.60q: sent %d of %d bytes, %v", text, len(sent), len(text), err)
			}
		})
	}
}

func TestNoRequestForAnUnlistedHostIsCompleted(t *testing.T) {
	long := strings.Repeat("x", maxOpeningBytes)
	for _, text := range []string{
		unlistedGet, "\r\n" + unlistedGet, listedGet + unlistedGet, upgrade + unlistedGet,
		chunkedPost + "X-Sum: 1\n\n" + unlistedGet,
		strings.ToLower(unlistedGet),
		strings.TrimSuffix(unlistedGet, "\r\n"),
		"GET  /  HTTP/1.1 \nHost: two.test\n\n",
		"GET http://other.test/ HTTP/1.1\r\nHost: one.test\r\nX: two.test\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: one.test\r\nHost: two.test\r\n\r\n",
		"GET /" + long + " HTTP/1.1\r\nHost: two.test\r\n\r\n",
		"GET / HTTP/1.1\r\nX: " + long + "\r\nHost: two.test\r\n\r\n",
	} {
		eachSplit(text, func(sent string, err error) {
			if err == nil || strings.Contains(sent, "two.test") {
				t.Errorf("%.60q: sent %.200q, %v", text, sent, err)
			}
		})
	}
}

func TestAClientThatWaitsForAnAnswerIsNotStalled(t *testing.T) {
	expectsToGoOn := "PUT / HTTP/1.1\r\nHost: one.test\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n"
	for _, text := range []string{"PING", listedGet, expectsToGoOn, chunkedPost + "\r\n", upgrade + "\x81\x00"} {
		peer, relayed := net.Pipe()
		_ = peer.SetDeadline(time.Now().Add(time.Minute))
		go func() { _ = forwardRequests(relayed, relayed, allowsOne) }()
		_, _ = io.WriteString(peer, text)
		if _, err := io.ReadFull(peer, make([]byte, len(text))); err != nil {
			t.Errorf("%.60q: %v", text, err)
		}
		peer.Close()
	}
}
