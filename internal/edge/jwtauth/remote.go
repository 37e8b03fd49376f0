package jwtauth

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	fetchTimeout = 5 * time.Second
	// Anyone can send a token that names an unknown key, so fetches are this far apart at least.
	fetchPause = 10 * time.Second
	// Keys are fetched anew after freshFor. While that fails, they serve until usableFor.
	freshFor  = 5 * time.Minute
	usableFor = time.Hour
)

// keyServer is a JWKS that is fetched when it is needed.
type keyServer struct {
	address *url.URL
	client  *http.Client
	last    atomic.Pointer[fetched] // never nil

	fetching sync.Mutex
	triedAt  time.Time
	failure  error // of the last try
}

type fetched struct {
	keys []jose.JSONWebKey
	at   time.Time
}

func (f *fetched) has(keyID string) bool {
	named := func(key jose.JSONWebKey) bool { return mayBeNamed(key, keyID) }
	return time.Since(f.at) < usableFor && slices.ContainsFunc(f.keys, named)
}

// FromURL returns the keys of a JWKS, which is first fetched when a token needs it.
func FromURL(text string, transport http.RoundTripper) (Keys, error) {
	address, err := url.Parse(text)
	if err != nil || !isSecure(address) {
		return nil, errors.New("give an https URL, or an http one on the loopback")
	}
	client := &http.Client{
		Transport: transport, Timeout: fetchTimeout,
		// A redirect could lead to plain HTTP.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	s := &keyServer{address: address, client: client}
	s.last.Store(&fetched{})
	return s, nil
}

func isSecure(address *url.URL) bool {
	host := address.Hostname()
	if address.Scheme == "http" {
		return host == "localhost" || net.ParseIP(host).IsLoopback()
	}
	return address.Scheme == "https" && host != ""
}

func (s *keyServer) current(keyID string) ([]jose.JSONWebKey, error) {
	last := s.last.Load()
	switch {
	case !last.has(keyID):
		s.fetching.Lock()
	case time.Since(last.at) < freshFor:
		return last.keys, nil
	case !s.fetching.TryLock(): // another request is fetching, and this one need not wait for it
		return last.keys, nil
	}
	defer s.fetching.Unlock()
	if time.Since(s.triedAt) >= fetchPause {
		s.refreshLocked()
	}
	last = s.last.Load()
	if s.failure != nil && !last.has(keyID) {
		return nil, fmt.Errorf("%w: %w", ErrKeysUnavailable, s.failure)
	}
	return last.keys, nil
}

func (s *keyServer) Reload() error {
	s.fetching.Lock()
	defer s.fetching.Unlock()
	s.refreshLocked()
	return s.failure
}

func (s *keyServer) refreshLocked() {
	keys, err := s.fetch()
	s.triedAt = time.Now()
	s.failure = nil
	if err != nil {
		s.failure = fmt.Errorf("%s: %w", s.address.Redacted(), err)
		return
	}
	s.last.Store(&fetched{keys, s.triedAt})
}

func (s *keyServer) fetch() ([]jose.JSONWebKey, error) {
	response, err := s.client.Get(s.address.String())
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d, not 200", response.StatusCode)
	}
	keys, err := readKeys(response.Body)
	// With a secret that is published, anyone could sign.
	return slices.DeleteFunc(keys, func(key jose.JSONWebKey) bool { return !key.IsPublic() }), err
}
