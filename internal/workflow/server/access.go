package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// admit refuses web pages, which can reach loopback, and callers without the key.
func (s *Server) admit(r *http.Request, needsKey bool) error {
	// "none" is an address typed into the browser.
	site := r.Header.Get("Sec-Fetch-Site")
	fromPage := r.Header["Origin"] != nil || site != "" && site != "none"
	if fromPage {
		const message = "requests from web pages are refused; call this API from a server"
		return refuse(http.StatusForbidden, "forbidden", message)
	}
	if s.Key == "" {
		// A page whose own name has been pointed at loopback sends neither header above.
		if !isLoopbackName(r.Host) {
			const message = "without a key, the Host must be localhost or a loopback address"
			return refuse(http.StatusForbidden, "forbidden", message)
		}
		return nil
	}
	given := r.Header.Get("X-API-Key")
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(token)
	}
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(s.Key))
	if needsKey && subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return refuse(http.StatusUnauthorized, "unauthorized", "send the server's key as Authorization: Bearer KEY")
	}
	return nil
}

func isLoopbackName(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
