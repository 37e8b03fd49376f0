package egress

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode"
)

// Secret is a value that a function may send to some hosts, but never holds.
type Secret struct {
	Name string
	// Placeholder is what the function gets in place of the value.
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

// reveal returns a request for TLS with the values of its host's secrets in its headers, and those secrets.
func (g *Guard) reveal(request *http.Request) (*http.Request, []Secret) {
	// TRACE sends the headers back, and another Host could reach another tenant of the same server.
	otherHost := request.Host != "" && request.Host != request.URL.Host
	if len(g.policy.Secrets) == 0 || strings.EqualFold(request.Method, http.MethodTrace) || otherHost {
		return request, nil
	}
	port, err := strconv.ParseUint(cmp.Or(request.URL.Port(), "443"), 10, 16)
	if err != nil || port == anyPort {
		return request, nil
	}
	var bound []Secret
	var pairs []string
	for _, secret := range g.policy.Secrets {
		if secret.hosts.Has(request.URL.Hostname(), uint16(port)) {
			bound = append(bound, secret)
			pairs = append(pairs, secret.Placeholder, secret.value)
		}
	}
	if bound == nil {
		return request, nil
	}
	request = request.Clone(request.Context())
	replacer := strings.NewReplacer(pairs...)
	for _, values := range request.Header {
		for i, value := range values {
			values[i] = replaceInHeader(value, replacer)
		}
	}
	return request, bound
}

func replaceInHeader(value string, replacer *strings.Replacer) string {
	if scheme, encoded, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Basic") {
		if credentials, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			return scheme + " " + base64.StdEncoding.EncodeToString([]byte(replacer.Replace(string(credentials))))
		}
	}
	return replacer.Replace(value)
}

// conceal takes secrets out of the headers that a server echoes, as CORS and request ids do.
func conceal(header http.Header, secrets []Secret) {
	for _, secret := range secrets {
		replacer := strings.NewReplacer(secret.value, secret.Placeholder)
		for _, values := range header {
			for i, value := range values {
				values[i] = replaceInHeader(value, replacer)
			}
		}
	}
}
