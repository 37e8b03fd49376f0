// Package netservice makes network calls on the host for JavaScript in a worker, which
// has no network of its own. Each goes through the egress guard, and everything that
// the worker sends is checked as if it had escaped V8.
package netservice

import (
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
)

// All returns the services for jshost.Config.
func All(guard *egress.Guard) map[string]jshost.Service {
	return map[string]jshost.Service{
		"dns":       dnsService(guard),
		"tcp":       tcpService(guard),
		"fetch":     fetchService(guard),
		"websocket": webSocketService(guard),
	}
}
