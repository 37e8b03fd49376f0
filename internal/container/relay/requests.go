package relay

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"

	"github.com/nativesandbox/nativesandbox/internal/egress"
)

var (
	// requestLine is looser than the standard, as servers are. What matches it must then parse.
	requestLine = regexp.MustCompile(`(?i)\sHTTP/0*1\.\d+\s*$`)
	// requestStart tells a request from another protocol when the line is too long to see its end.
	requestStart = regexp.MustCompile(`^\s*[A-Za-z]+\s+(/|\w+://)`)

	errNotHTTP     = errors.New("the client speaks another protocol")
	errHeadTooLong = errors.New("the head of a request is too long")
	errNotAllowed  = errors.New("a request names a host that is not allowed")
)

// forwardRequests copies a client's bytes unchanged, but completes no HTTP/1 request whose host is not allowed.
// From the first line that starts no request, as after an upgrade, it only copies.
func forwardRequests(server io.Writer, client io.Reader, allows func(host string) bool) error {
	s := &requestStream{server: server, client: client}
	s.parsed = bufio.NewReaderSize(s, 16<<10)
	var err error
	for err == nil {
		err = s.passRequest(allows)
	}
	switch {
	case errors.Is(err, errNotHTTP):
		_, err = io.Copy(struct{ io.Writer }{server}, io.MultiReader(&s.unsent, struct{ io.Reader }{client}))
	case errors.Is(err, io.EOF):
		_, err = s.unsent.WriteTo(server)
	}
	return err
}

// requestStream reads from a client. Before it waits for more, it sends on what has been parsed,
// so it never stalls a protocol in which the client waits for an answer.
type requestStream struct {
	server io.Writer
	client io.Reader
	parsed *bufio.Reader // reads from the stream itself
	unsent bytes.Buffer
	inHead bool // nothing is sent until the head has been judged
}

func (s *requestStream) Read(into []byte) (int, error) {
	if ready := s.unsent.Len() - s.parsed.Buffered(); ready > 0 && !s.inHead {
		if _, err := s.server.Write(s.unsent.Next(ready)); err != nil {
			return 0, err
		}
	}
	n, err := s.client.Read(into)
	s.unsent.Write(into[:n])
	if s.inHead && errors.Is(err, io.EOF) { // a server might take that for the end of the head
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (s *requestStream) passRequest(allows func(host string) bool) error {
	head, err := s.readRequestLine()
	if err != nil {
		return err
	}
	s.inHead = true
	head, err = s.appendFields(head)
	if err != nil {
		return err
	}
	request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(head)))
	if err != nil {
		return errors.New("a request is malformed")
	}
	if request.Method != http.MethodConnect && !allows(hostOf(request)) {
		return errNotAllowed
	}
	s.inHead = false
	if len(request.TransferEncoding) == 0 {
		_, err = io.CopyN(io.Discard, s.parsed, request.ContentLength)
		return err
	}
	if _, err := io.Copy(io.Discard, httputil.NewChunkedReader(s.parsed)); err != nil {
		return err
	}
	_, err = s.appendFields(nil) // the trailer
	return err
}

// readRequestLine skips empty lines, as servers do.
func (s *requestStream) readRequestLine() (line []byte, err error) {
	for err == nil && len(bytes.TrimSpace(line)) == 0 {
		line, err = s.appendLine(nil)
	}
	isOther := err == nil && !requestLine.Match(line) || errors.Is(err, errHeadTooLong) && !requestStart.Match(line)
	if isOther {
		return nil, errNotHTTP
	}
	return line, err
}

// appendFields reads up to and including an empty line.
func (s *requestStream) appendFields(head []byte) (_ []byte, err error) {
	for {
		start := len(head)
		head, err = s.appendLine(head)
		if line := string(head[start:]); err != nil || line == "\r\n" || line == "\n" {
			return head, err
		}
	}
}

// appendLine takes a byte at a time, so that the start of a line counts as parsed.
func (s *requestStream) appendLine(head []byte) ([]byte, error) {
	for len(head) < maxOpeningBytes {
		next, err := s.parsed.ReadByte()
		if err != nil {
			return head, err
		}
		head = append(head, next)
		if next == '\n' {
			return head, nil
		}
	}
	return head, errHeadTooLong
}

func hostOf(request *http.Request) string {
	return egress.CanonicalName((&url.URL{Host: request.Host}).Hostname())
}
