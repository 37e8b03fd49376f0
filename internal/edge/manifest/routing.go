package manifest

import (
	"cmp"
	"net"
	"slices"
	"strings"
)

const routingVersion = 1

// Routing is the host table, which picks a function by a request's host and path.
type Routing struct {
	Version int         `json:"manifestVersion"`
	Routes  []HostRoute `json:"routes"` // in the order that they are tried
}

// HostRoute is a row of the host table.
type HostRoute struct {
	Host           string `json:"host"` // "*.x.com" is x.com and its subdomains
	Path           string `json:"path"`
	TargetFunction string `json:"targetFunction"`

	domain   string
	wildcard bool
	pattern  pattern
}

// ParseRouting checks a host table. Its error is an *Error that names file.
func ParseRouting(file string, data []byte) (*Routing, error) {
	root, err := parseDocument(file, data)
	if err != nil {
		return nil, err
	}
	root.version(routingVersion)
	root.only("$schema", "manifestVersion", "routes")
	routing := &Routing{Version: routingVersion, Routes: []HostRoute{}}
	seen := map[string]bool{}
	for _, item := range root.required("routes").items() {
		route := readHostRoute(item)
		key := hostName(route.Host) + "/" + strings.Join(route.pattern, "/")
		if seen[key] {
			item.failf("an earlier route has the same host and path")
		}
		seen[key] = true
		routing.Routes = append(routing.Routes, route)
	}
	if root.document.err != nil {
		return nil, root.document.err
	}
	slices.SortStableFunc(routing.Routes, func(a, b HostRoute) int {
		return cmp.Or(
			falseFirst(a.wildcard, b.wildcard),
			b.pattern.literals()-a.pattern.literals(),
			len(b.domain)-len(a.domain),
			falseFirst(slices.Contains(a.pattern, "*"), slices.Contains(b.pattern, "*")),
		)
	})
	return routing, nil
}

func readHostRoute(item *value) HostRoute {
	item.only("host", "path", "targetFunction")
	host := item.required("host")
	route := HostRoute{Host: host.text(), TargetFunction: functionName(item.required("targetFunction"))}
	route.Path, route.pattern = readPattern(item.required("path"))
	route.domain, route.wildcard = strings.CutPrefix(hostName(route.Host), "*.")
	isName := spelled(route.domain, lowerCase+digits+":", lowerCase+digits+"-_.:", 253)
	if !isName || strings.Contains(route.Host, "/") {
		host.failf("expected a host such as api.example.com or *.example.com")
	}
	return route
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.TrimSuffix(strings.ToLower(strings.Trim(host, "[]")), ".")
}

func (r *HostRoute) covers(name string) bool {
	subdomain, within := strings.CutSuffix(name, r.domain)
	return within && (subdomain == "" || r.wildcard && strings.HasSuffix(subdomain, "."))
}

// HasHost says whether any route is for a request's Host header.
func (r *Routing) HasHost(host string) bool {
	name := hostName(host)
	return slices.ContainsFunc(r.Routes, func(route HostRoute) bool { return route.covers(name) })
}

// Match returns the function for a request's Host header and path. A nil table matches nothing.
func (r *Routing) Match(host, escapedPath string) (function string, ok bool) {
	if r == nil || len(r.Routes) == 0 {
		return "", false
	}
	host = hostName(host)
	segments := splitPath(escapedPath)
	for i := range r.Routes {
		route := &r.Routes[i]
		if route.covers(host) && route.pattern.matches(segments) {
			return route.TargetFunction, true
		}
	}
	return "", false
}
