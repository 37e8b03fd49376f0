package gateway

import (
	"github.com/nativesandbox/nativesandbox/internal/edge/assets"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/edge/routing"
)

func (x *exchange) assetRequest() assets.Request {
	return assets.Request{
		Method: string(x.method),
		Host:   string(x.origin.host),
		Prefix: x.prefix,
		Path:   x.path,
		Query:  string(x.query),
		Header: func(name string) string { return string(x.header(name)) },
	}
}

// sendAsset answers with one of the function's files. No isolate is woken.
func (x *exchange) sendAsset(response assets.Response) {
	x.SetStatus(response.Status, nil)
	for name, values := range response.Header {
		for _, value := range values {
			x.via.addHeader([]byte(name), []byte(value))
		}
	}
	x.via.sendWhole(response.Body, unknownLength)
}

// enterSite enters the function that has a site at a host such as shop.localhost, if there is one.
// A site's pages name their files from "/", so they do not work beneath the function's name.
func (g *Gateway) enterSite(host []byte) (*deploy.Version, *refusal.Refusal) {
	name := routing.LocalName(host)
	if name == "" || g.Router.HasHost(host) {
		return nil, nil
	}
	version, refused := g.enter(name)
	if refused != nil && refused.Retry {
		return nil, refused
	}
	if version != nil && version.Function.Site == nil {
		version.Program.Leave()
		return nil, nil
	}
	return version, nil
}
