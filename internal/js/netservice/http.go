package netservice

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
)

// pieceSize is the most data in one message with the worker, so that no call makes the host hold more.
const pieceSize = 64 << 10

// connectionHeaders are about the connection and the framing, which are the host's to decide.
var connectionHeaders = []string{
	"Connection",
	"Content-Length",
	"Expect",
	"Host",
	"Keep-Alive",
	"Proxy-Connection",
	"Te",
	"Trailer",
	"Transfer-Encoding",
	"Upgrade",
}

// headerList is a name, its value, the next name and so on. Each character stands for one byte.
type headerList []string

func (l headerList) toHeader() http.Header {
	header := http.Header{}
	for i := 0; i+1 < len(l); i += 2 {
		name := http.CanonicalHeaderKey(l[i])
		value := make([]byte, 0, len(l[i+1]))
		for _, r := range l[i+1] {
			value = append(value, byte(r))
		}
		header[name] = append(header[name], string(value))
	}
	if cookies := header["Cookie"]; len(cookies) > 1 {
		header.Set("Cookie", strings.Join(cookies, "; "))
	}
	return header
}

// withoutConnectionHeaders also drops the headers that Connection names (RFC 9110, section 7.6.1).
func withoutConnectionHeaders(header http.Header) http.Header {
	for name := range strings.SplitSeq(strings.Join(header.Values("Connection"), ","), ",") {
		header.Del(strings.TrimSpace(name))
	}
	for _, name := range connectionHeaders {
		delete(header, name)
	}
	return header
}

func toHeaderList(header http.Header) headerList {
	list := headerList{}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if strings.Contains(name, " ") { // Go lets this one fault through
			continue
		}
		for _, value := range header[name] {
			list = append(list, strings.ToLower(name), bytesAsCharacters(value))
		}
	}
	return list
}

func bytesAsCharacters(text string) string {
	characters := make([]rune, len(text))
	for i := range len(text) {
		characters[i] = rune(text[i])
	}
	return string(characters)
}

// parseTarget reads a URL that the WHATWG parser has serialised. It leaves the path as it is,
// where url.Parse would refuse "/100%" and escape "|".
func parseTarget(href string, schemes ...string) (*url.URL, error) {
	scheme, rest, _ := strings.Cut(href, "://")
	host, rest, _ := strings.Cut(rest, "/")
	target, err := url.Parse(scheme + "://" + host)
	if err != nil || !slices.Contains(schemes, scheme) || host == "" || target.Host != host ||
		strings.ContainsFunc(href, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }) {
		return nil, fmt.Errorf("%.200q is not a valid %s URL", href, strings.Join(schemes, " or "))
	}
	var path string
	path, target.RawQuery, target.ForceQuery = strings.Cut("/"+rest, "?")
	if !strings.HasPrefix(path, "//") {
		target.Opaque = path
		return target, nil
	}
	// Go would take such an Opaque for a host.
	target.RawPath = path
	target.Path, err = url.PathUnescape(path)
	return target, err
}

// originOf names a target in errors. Its path and query may hold a token.
func originOf(target *url.URL) string { return target.Scheme + "://" + target.Host }

func countCall(guard *egress.Guard, call *jshost.Call, kind, target string) error {
	if err := guard.CheckCalls(call.Count(), strconv.Itoa(int(call.TaskID)), kind, target); err != nil {
		return &jshost.Failure{Code: "ERR_EGRESS_LIMIT", Message: err.Error()}
	}
	return nil
}

func httpFailure(kind string, target *url.URL, err error) error {
	return networkFailure(kind, originOf(target), err)
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

// networkFailure gives an error the code that Node would, and keeps the host's own addresses out of it.
func networkFailure(kind, target string, err error) *jshost.Failure {
	if blocked, ok := errors.AsType[*egress.BlockedError](err); ok {
		return &jshost.Failure{Code: "EACCES", Message: blocked.Error()}
	}
	var code string
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		code = "EAI_AGAIN"
		err = lookup
		if lookup.IsNotFound {
			code = "ENOTFOUND"
		}
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		code = unix.ErrnoName(errno)
		err = errno
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		code = "ERR_TLS_CERTIFICATE"
	} else if isTimeout(err) {
		code = "ETIMEDOUT"
		err = syscall.ETIMEDOUT
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		code = "ECONNRESET"
		err = errors.New("the server closed the connection too soon")
	} else if operation, ok := errors.AsType[*net.OpError](err); ok {
		err = operation.Err
	}
	return &jshost.Failure{Code: code, Message: fmt.Sprintf("%s failed for %s: %v", kind, target, err)}
}
