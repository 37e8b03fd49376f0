package e2b

import (
	"net/http"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd"
)

// newDataPlane returns what serves a sandbox's processes, files and ports.
func (s *Server) newDataPlane() http.Handler {
	return envd.New(s.service, s.fleet, s.options.Log)
}
