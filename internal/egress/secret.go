package egress

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const maxSecretBytes = 16 << 10

// Secret is a value that code may send to some hosts, but never holds.
type Secret struct {
	Name string
	// Placeholder is what the code gets in place of the value.
	Placeholder string

	value string
	hosts Allowlist
}

// NewSecret binds a value to hosts, each with an optional :port.
func NewSecret(name, value string, hosts ...string) (Secret, error) {
	secret := Secret{Name: name, Placeholder: "nativesandbox-secret-" + rand.Text(), value: strings.TrimSpace(value)}
	if secret.value == "" || strings.ContainsFunc(secret.value, unicode.IsControl) {
		return Secret{}, fmt.Errorf("the secret %s must be one line of text, to go into a header", name)
	}
	if len(secret.value) > maxSecretBytes || len(hosts) > MaxTargets {
		return Secret{}, fmt.Errorf("the secret %s is over the limit of %d bytes or %d hosts",
			name, maxSecretBytes, MaxTargets)
	}
	for _, host := range hosts {
		target, err := ParseTarget(host)
		if err == nil && target.name == "" && !target.prefix.IsSingleIP() {
			err = fmt.Errorf("'%s' is a range; name a host", host)
		}
		if err != nil {
			return Secret{}, fmt.Errorf("the secret %s: %w", name, err)
		}
		secret.hosts = append(secret.hosts, target)
	}
	return secret, nil
}

// Value is for storing the secret. It must never reach the code that the secret is for.
func (s Secret) Value() string { return s.value }

// Hosts returns where the value may be sent.
func (s Secret) Hosts() Allowlist { return s.hosts }

// String keeps the value out of logs.
func (s Secret) String() string { return s.Name }

// secretsFor returns those that are bound to the host of a URL.
func (g *Guard) secretsFor(to *url.URL) (bound []Secret) {
	port, err := strconv.ParseUint(cmp.Or(to.Port(), "443"), 10, 16)
	if err != nil || port == anyPort {
		return nil
	}
	for _, secret := range slices.Concat(g.policy.Secrets, g.config.bounds().Secrets) {
		if secret.hosts.Has(to.Hostname(), uint16(port)) {
			bound = append(bound, secret)
		}
	}
	return bound
}

// reveal returns a request for TLS with the values of its host's secrets in its headers, and what takes them out of
// the response. That is needed even if this request has none, since a host may show what an earlier one sent.
func reveal(request *http.Request, bound []Secret) (*http.Request, *hider) {
	request = request.Clone(request.Context())
	hider := newHider(bound)
	askForSearchableBody(request.Header)
	// TRACE sends the headers back, and another Host could reach another tenant of the same server.
	otherHost := request.Host != "" && request.Host != request.URL.Host
	if strings.EqualFold(request.Method, http.MethodTrace) || otherHost {
		return request, hider
	}
	var pairs []string
	for _, secret := range bound {
		pairs = append(pairs, secret.Placeholder, secret.value)
	}
	replacer := strings.NewReplacer(pairs...)
	revealed := false
	for _, values := range request.Header {
		for i, value := range values {
			values[i] = replaceInHeader(value, replacer)
			if values[i] != value {
				revealed = true
				hider.addBasic(values[i], value)
			}
		}
	}
	if revealed {
		request.Header.Del("Range") // an echo that came in parts would not be recognised
	}
	return request, hider
}

func replaceInHeader(value string, replacer *strings.Replacer) string {
	if scheme, encoded, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Basic") {
		if credentials, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			return scheme + " " + base64.StdEncoding.EncodeToString([]byte(replacer.Replace(string(credentials))))
		}
	}
	return replacer.Replace(value)
}
