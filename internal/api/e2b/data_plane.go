package e2b

import "net/http"

// newDataPlane returns what serves a sandbox's processes, files and ports.
func (s *Server) newDataPlane() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusNotImplemented, failure{Code: http.StatusNotImplemented, Message: "there is no data plane"})
	})
}
