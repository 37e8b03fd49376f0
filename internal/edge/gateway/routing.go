package gateway

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
)

// routing is the table of hosts. Only for a host that it lacks does a path's first segment name the function.
type routing struct {
	*manifest.Routing
	source string
}

func (r *routing) target(host []byte, path string) (name string, ok bool) {
	if r == nil {
		return "", false
	}
	return r.Match(string(host), path)
}

func (r *routing) hasHost(host []byte) bool { return r != nil && r.HasHost(string(host)) }

// SetRouting installs a table of hosts in place of the stored one, until the gateway ends. Call it before Restore.
func (g *Gateway) SetRouting(source string, table []byte) error {
	parsed, err := manifest.ParseRouting(source, table)
	if err == nil {
		g.routing.Store(&routing{parsed, source})
	}
	return err
}

func (g *Gateway) restoreRouting() error {
	table, err := os.ReadFile(g.store.routingPath())
	if errors.Is(err, fs.ErrNotExist) || g.routing.Load() != nil {
		return nil
	}
	if err == nil {
		err = g.SetRouting(g.store.routingPath(), table)
	}
	return err
}

func (g *Gateway) getRouting(*http.Request) (any, error) {
	r := g.routing.Load()
	if r == nil {
		return map[string]any{"enabled": false, "source": nil, "routes": []any{}}, nil
	}
	return map[string]any{"enabled": true, "source": r.source, "routes": append([]manifest.HostRoute{}, r.Routes...)}, nil
}

func readRouting(r *http.Request) (*manifest.Routing, []byte, error) {
	table, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, nil, err
	}
	parsed, err := manifest.ParseRouting("routing manifest", table)
	if err != nil {
		return nil, nil, &adminError{status: 400, Text: "invalid routing manifest", Details: err.Error(), Valid: new(false)}
	}
	return parsed, table, nil
}

func (g *Gateway) putRouting(r *http.Request) (any, error) {
	parsed, table, err := readRouting(r)
	if err != nil {
		return nil, err
	}
	defer g.lock(routingFile)() // which no function can be named
	if err := g.store.writeRouting(table); err != nil {
		return nil, err
	}
	g.routing.Store(&routing{parsed, "admin-api"})
	return map[string]any{"enabled": true, "source": "admin-api", "routeCount": len(parsed.Routes)}, nil
}

func (g *Gateway) validateRouting(r *http.Request) (any, error) {
	parsed, _, err := readRouting(r)
	if err != nil {
		return nil, err
	}
	return map[string]any{"valid": true, "manifestVersion": 1, "routeCount": len(parsed.Routes)}, nil
}

// route answers by the function's own routes: with a module, a file or a refusal.
func (x *exchange) route() {
	if r := x.authenticate(); r != nil {
		x.refuse(r)
		x.end()
		return
	}
	program := x.version.loaded
	to := program.Route(string(x.ctx.Method()), x.path)
	switch {
	case to.Status != 0:
		r := refuse(to.Status, to.Message)
		r.allow = strings.Join(to.Allow, ", ")
		x.refuse(r)
		x.end()
	case to.Asset != "":
		x.version.serveAsset(x.ctx, to.Asset, program.Program.Files[to.Asset])
		x.end()
	default:
		x.invoke(to.Module)
	}
}
