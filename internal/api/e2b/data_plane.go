package e2b

import (
	"net/http"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd"
)

// newDataPlane returns what serves a sandbox's processes, files and ports.
func (s *Server) newDataPlane() http.Handler {
	return envd.New(s.service, s.fleet, s.options.Log, s.observe)
}

// observe writes the metrics and the audit line of a call on a sandbox.
func (s *Server) observe(call envd.Call) {
	s.metrics.observe(call.Route, call.Status, call.Took)
	if call.Action == "" || call.Tenant == "" {
		return
	}
	fields := []any{"action", call.Action, "tenant", call.Tenant, "target", call.SandboxID}
	if call.Path != "" {
		const longest = 256
		fields = append(fields, "path", call.Path[:min(len(call.Path), longest)])
	}
	s.options.Log.Info("audit", append(fields, "status", call.Status, "client", call.Client)...)
}
