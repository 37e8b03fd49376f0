package manifest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// The kinds of route.
const (
	KindFunction = "function"
	KindAsset    = "asset"
)

// Route sends some requests to a module or to a folder of assets.
type Route struct {
	Kind       string   `json:"kind"`
	Path       string   `json:"path"`
	Methods    []string `json:"methods,omitempty"` // none means all
	Entrypoint string   `json:"entrypoint,omitempty"`
	AssetDir   string   `json:"assetDir,omitempty"`

	pattern  pattern
	targetAt *value
}

func readRoutes(list *value) (routes []Route) {
	for _, item := range list.items() {
		route := Route{Kind: item.required("kind").oneOf(KindFunction, KindAsset)}
		route.Path, route.pattern = readPattern(item.required("path"))
		methods := item.optional("methods")
		for _, method := range methods.distinct(route.checkMethod) {
			route.Methods = append(route.Methods, strings.ToUpper(method))
		}
		if route.Kind == KindAsset {
			item.only("kind", "path", "assetDir", "methods")
			route.targetAt = item.required("assetDir")
			route.AssetDir = route.targetAt.fileName()
			if route.Methods == nil {
				route.Methods = []string{http.MethodGet, http.MethodHead}
			}
		} else {
			item.only("kind", "path", "entrypoint", "methods")
			route.targetAt = item.required("entrypoint")
			route.Entrypoint = route.targetAt.fileName()
		}
		routes = append(routes, route)
	}
	slices.SortStableFunc(routes, func(a, b Route) int {
		return cmp.Or(a.rank()-b.rank(), len(b.pattern)-len(a.pattern), b.pattern.literals()-a.pattern.literals())
	})
	return routes
}

func (r *Route) checkMethod(method string) error {
	method = strings.ToUpper(method)
	if !spelled(method, upperCase, upperCase+"-", 32) {
		return fmt.Errorf("%q is not an HTTP method", method)
	}
	if r.Kind == KindAsset && method != http.MethodGet && method != http.MethodHead {
		return fmt.Errorf("an asset route allows GET and HEAD only, not %s", method)
	}
	return nil
}

func (r *Route) rank() int {
	const exactAsset, literal, parameter, wildcard = 0, 1, 2, 3
	switch {
	case slices.Contains(r.pattern, "*"):
		return wildcard
	case r.pattern.literals() < len(r.pattern):
		return parameter
	case r.Kind == KindAsset:
		return exactAsset
	}
	return literal
}

// TargetError places an error at the route's entrypoint or assetDir.
func (r *Route) TargetError(err error) error { return r.targetAt.errorAt(r.targetAt.offset, err) }

// Match returns the first route for a request. If there is none, allow lists the methods that the path has.
func (m *Manifest) Match(method, escapedPath string) (route *Route, allow []string) {
	segments := splitPath(escapedPath)
	for i := range m.Routes {
		route = &m.Routes[i]
		if !route.pattern.matches(segments) {
			continue
		}
		if route.Methods == nil || slices.Contains(route.Methods, method) {
			return route, nil
		}
		allow = append(allow, route.Methods...)
	}
	slices.Sort(allow)
	return nil, slices.Compact(allow)
}

// AssetNames returns the names in AssetDir that may answer a path that the route matches, the best first.
func (r *Route) AssetNames(escapedPath string) []string {
	segments := splitPath(escapedPath)
	leadsElsewhere := func(s string) bool { return s == "." || s == ".." || strings.Contains(s, "/") }
	if slices.ContainsFunc(segments, leadsElsewhere) {
		return nil
	}
	if open := slices.IndexFunc(r.pattern, isPlaceholder); open >= 0 {
		name := strings.Join(segments[open:], "/")
		return []string{name, name + "/index.html"}
	}
	whole := strings.Join(segments, "/")
	return []string{whole, whole[strings.LastIndexByte(whole, '/')+1:], whole + "/index.html", "index.html"}
}

// pattern is the segments of a path: literals, ":name" for any one, and a last "*" for any number.
type pattern []string

func readPattern(v *value) (string, pattern) {
	text := v.text()
	segments := splitPath(text)
	star := strings.IndexByte(text, '*')
	if !strings.HasPrefix(text, "/") {
		v.failf("a path starts with /")
	} else if star >= 0 && text[star-1:] != "/*" {
		v.failf("a * can only be the whole last segment, as in /static/*")
	} else if slices.Contains(segments, ":") {
		v.failf("a parameter needs a name, as in /users/:id")
	}
	return text, segments
}

func splitPath(escapedPath string) []string {
	segments := strings.FieldsFunc(escapedPath, func(r rune) bool { return r == '/' })
	for i, segment := range segments {
		if decoded, err := url.PathUnescape(segment); err == nil {
			segments[i] = decoded
		}
	}
	return segments
}

func isPlaceholder(segment string) bool { return segment == "*" || strings.HasPrefix(segment, ":") }

func (p pattern) literals() (count int) {
	for _, segment := range p {
		if !isPlaceholder(segment) {
			count++
		}
	}
	return count
}

func (p pattern) matches(segments []string) bool {
	for i, segment := range p {
		if segment == "*" {
			return true
		}
		if i >= len(segments) || !isPlaceholder(segment) && segment != segments[i] {
			return false
		}
	}
	return len(p) == len(segments)
}
