package assets

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"golang.org/x/net/http/httpguts"
)

// Each request is matched against every rule, by the gateway, so their number is bounded.
const (
	maxRuleLines    = 5000
	maxPatternRules = 200
	maxLineBytes    = 2000
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// eachLine calls read with every line of a file of rules that is not empty or a comment.
// Read says whether the line holds a pattern with a placeholder.
func eachLine(file string, data []byte, read func(line string) (hasPlaceholder bool, err error)) error {
	number := 0
	patterns := 0
	for line := range strings.Lines(lineEnds.Replace(string(bundle.DecodeText(data)))) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if number > maxRuleLines || len(line) > maxLineBytes {
			return fmt.Errorf("%s:%d: the limit is %d lines of %d bytes", file, number, maxRuleLines, maxLineBytes)
		}
		hasPlaceholder, err := read(line)
		if err != nil {
			return fmt.Errorf("%s:%d: %w", file, number, err)
		}
		if hasPlaceholder {
			patterns++
		}
		if patterns > maxPatternRules {
			return fmt.Errorf("%s:%d: the limit is %d paths with a * or a :name", file, number, maxPatternRules)
		}
	}
	return nil
}

// headerRule changes the headers of the assets at some paths.
type headerRule struct {
	host    *pattern // nil for any
	path    pattern
	removed []string
	added   [][2]string
}

func parseHeaders(data []byte) (rules []headerRule, err error) {
	err = eachLine(HeadersFile, data, func(line string) (bool, error) {
		if strings.HasPrefix(line, "/") || strings.HasPrefix(line, "https://") {
			rule := newHeaderRule(line)
			rules = append(rules, rule)
			return rule.host != nil || rule.path.matcher != nil, nil
		}
		if len(rules) == 0 {
			return false, errors.New("expected a path, such as /static/*, before the first header")
		}
		return false, rules[len(rules)-1].readHeader(line)
	})
	return rules, err
}

func newHeaderRule(address string) (rule headerRule) {
	if rest, hasHost := strings.CutPrefix(address, "https://"); hasHost {
		host, path, _ := strings.Cut(rest, "/")
		rule.host = new(newPattern(lowerHost(host), "."))
		address = "/" + path
	}
	rule.path = newPattern(decodePath(address), "/")
	return rule
}

// lowerHost spells a host as requests' are compared, and leaves the names of its placeholders.
func lowerHost(host string) string {
	labels := strings.Split(host, ".")
	for i, label := range labels {
		if !strings.Contains(label, ":") {
			labels[i] = strings.ToLower(label)
		}
	}
	return strings.Join(labels, ".")
}

// framingHeaders say where a message ends. One that is wrong would spoil the next on its connection.
var framingHeaders = []string{"Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Trailer"}

func (r *headerRule) readHeader(line string) error {
	name, isRemoval := strings.CutPrefix(line, "!")
	name, value, hasValue := strings.Cut(name, ":")
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	switch {
	case isRemoval == hasValue || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
		return errors.New(`expected a path, "Name: value" or "! Name"`)
	case slices.Contains(framingHeaders, name):
		return fmt.Errorf("the header %s is the gateway's to set", name)
	case isRemoval:
		r.removed = append(r.removed, name)
	default:
		r.added = append(r.added, [2]string{name, strings.TrimSpace(value)})
	}
	return nil
}

// apply changes a response's headers. The first rule to name a header replaces ours, and later ones add to it.
// Given holds those that earlier rules named.
func (r *headerRule) apply(host, path string, header http.Header, given map[string]bool) {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	values := map[string]string{}
	if !r.path.match(path, values) || r.host != nil && !r.host.match(strings.ToLower(host), values) {
		return
	}
	for _, name := range r.removed {
		header.Del(name)
	}
	for _, added := range r.added {
		name := added[0]
		if !given[name] && name != "Vary" {
			header.Del(name)
		}
		given[name] = true
		header.Add(name, fill(added[1], values))
	}
}

// redirectRule sends a path elsewhere. With status 200 it serves another asset in its place.
type redirectRule struct {
	from   pattern
	to     string
	status int
	// isFallback marks a rule such as "/* /index.html 200". It is for the paths of an application that runs in the
	// browser, and must leave that application's own scripts alone.
	isFallback bool
}

func parseRedirects(data []byte) (rules []redirectRule, err error) {
	err = eachLine(RedirectsFile, data, func(line string) (bool, error) {
		fields := strings.Fields(line)
		if comment := slices.IndexFunc(fields, func(field string) bool { return field[0] == '#' }); comment >= 0 {
			fields = fields[:comment]
		}
		if len(fields) == 2 {
			fields = append(fields, "302")
		}
		if len(fields) != 3 || !strings.HasPrefix(fields[0], "/") || !httpguts.ValidHeaderFieldValue(fields[1]) {
			return false, errors.New("expected a path, where it leads and perhaps a status, as in /old /new 301")
		}
		status, _ := strconv.Atoi(fields[2])
		// Nitro writes this line. Cloudflare passes over it, and serves that page by the site's own setting.
		if status == http.StatusNotFound && fields[1] == "/404.html" {
			return false, nil
		}
		if !slices.Contains([]int{200, 301, 302, 303, 307, 308}, status) {
			return false, fmt.Errorf("the status is 200, 301, 302, 303, 307 or 308, not %.20q", fields[2])
		}
		if status == http.StatusOK && !strings.HasPrefix(fields[1], "/") {
			return false, errors.New("with status 200 it must lead to a path of this site")
		}
		rule := redirectRule{from: newPattern(decodePath(fields[0]), "/"), to: fields[1], status: status}
		if status == http.StatusOK {
			rule.to, _, _ = strings.Cut(rule.to, "?")
			leadsToIndex := strings.HasSuffix(strings.TrimSuffix(rule.to, ".html"), "/index")
			rule.isFallback = strings.HasSuffix(fields[0], "/*") && leadsToIndex
		}
		rules = append(rules, rule)
		return rule.from.matcher != nil, nil
	})
	return rules, err
}

// redirectFor applies the first rule that matches.
func (s *Site) redirectFor(path string) (to string, status int, found bool) {
	values := map[string]string{}
	for _, rule := range s.redirects {
		if !rule.from.match(path, values) {
			continue
		}
		if rule.isFallback && s.nameFor(path) != "" {
			continue
		}
		to = fill(rule.to, values)
		// Part of a segment can be "..", which would lead out of the rule's folder, to a file that the function guards.
		if rule.status == http.StatusOK && slices.Contains(strings.Split(to, "/"), "..") {
			continue
		}
		return to, rule.status, true
	}
	return "", 0, false
}
