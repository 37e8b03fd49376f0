package e2b

import (
	"net/http"
	"slices"
)

// access says which requests a route takes.
type access int

const (
	anyKey access = iota
	operatorOnly
	routersOnly
	anyone
)

type route struct {
	pattern string
	handle  func(*call) (reply, error)
	// action names a change in the audit log. It is empty for a route that only reads.
	action string
	access access
}

func (s *Server) newControlPlane() http.Handler {
	mux := http.NewServeMux()
	routes := slices.Concat(s.sandboxRoutes(), s.templateRoutes(), s.ownRoutes(), s.routerRoutes(), refusedRoutes())
	for _, route := range routes {
		mux.Handle(route.pattern, s.serve(route))
	}
	return mux
}

// sandboxRoutes are E2B's. Those that have a twin with /v2 are what its command line and older SDKs call.
func (s *Server) sandboxRoutes() []route {
	return []route{
		{pattern: "POST /v2/sandboxes", handle: s.create(defaultTimeout), action: "sandbox.create"},
		{pattern: "POST /sandboxes", handle: s.create(oldDefaultTimeout), action: "sandbox.create"},
		{pattern: "GET /v2/sandboxes", handle: s.listPage},
		{pattern: "GET /sandboxes", handle: s.listRunning},
		{pattern: "GET /sandboxes/metrics", handle: s.latestSamples},
		{pattern: "GET /sandboxes/{id}", handle: s.describe},
		{pattern: "DELETE /sandboxes/{id}", handle: s.kill, action: "sandbox.kill"},
		{pattern: "POST /v2/sandboxes/{id}/connect", handle: s.connect, action: "sandbox.connect"},
		{pattern: "POST /sandboxes/{id}/connect", handle: s.connect, action: "sandbox.connect"},
		{pattern: "POST /sandboxes/{id}/timeout", handle: s.setTimeout, action: "sandbox.timeout"},
		{pattern: "POST /sandboxes/{id}/pause", handle: s.pause, action: "sandbox.pause"},
		{pattern: "PUT /sandboxes/{id}/network", handle: s.setNetwork, action: "sandbox.network"},
		{pattern: "GET /sandboxes/{id}/metrics", handle: s.samples},
		{pattern: "GET /v2/sandboxes/{id}/logs", handle: s.logEntries},
		{pattern: "GET /sandboxes/{id}/logs", handle: s.logLines},
		{pattern: "POST /sandboxes/{id}/fork", handle: s.fork, action: "sandbox.fork"},
		{pattern: "POST /sandboxes/{id}/snapshots", handle: s.snapshot, action: "sandbox.snapshot"},
		{pattern: "GET /snapshots", handle: s.listSnapshots},
	}
}

func (s *Server) templateRoutes() []route {
	return []route{
		{pattern: "POST /v3/templates", handle: s.requestBuild, action: "template.request"},
		{pattern: "GET /templates/{id}/files/{hash}", handle: s.uploadLink},
		{pattern: "PUT /templates/{id}/files/{hash}", handle: s.upload, action: "template.upload", access: anyone},
		{pattern: "POST /v2/templates/{id}/builds/{build}", handle: s.startBuild, action: "template.build"},
		{pattern: "GET /templates/{id}/builds/{build}/status", handle: s.buildStatus},
		{pattern: "GET /v2/templates", handle: s.listTemplatePage},
		{pattern: "GET /templates", handle: s.listTemplates},
		{pattern: "GET /templates/{id}/{part}", handle: s.aliasOrTags},
		{pattern: "DELETE /templates/{id}", handle: s.deleteTemplate, action: "template.delete"},
		{pattern: "POST /templates/tags", handle: s.addTags, action: "template.tag"},
		{pattern: "DELETE /templates/tags", handle: s.removeTags, action: "template.untag"},
	}
}

// ownRoutes are not E2B's. docs/openapi.json describes them.
func (s *Server) ownRoutes() []route {
	return []route{
		{pattern: "POST /sandboxes/{id}/js", handle: s.runJS, action: "sandbox.js"},
		{pattern: "GET /sandboxes/{id}/processes", handle: s.processes},
		{pattern: "GET /sandboxes/{id}/processes/{pid}", handle: s.process},
		{pattern: "GET /sandboxes/{id}/limits", handle: s.limits},
		{pattern: "PATCH /sandboxes/{id}/limits", handle: s.setLimits, action: "sandbox.limits"},
		{pattern: "GET /quota", handle: s.quota},
		{pattern: "GET /room", handle: s.room, access: operatorOnly},
		{pattern: "GET /metrics", handle: s.metrics.serve, access: operatorOnly},
		{pattern: "GET /health", handle: health, access: anyone},
	}
}

func refusedRoutes() []route {
	volumes := notOffered("volumes", "keep files in a snapshot")
	secrets := notOffered("secrets", "pass a value in envs")
	teams := notOffered("teams", "each key belongs to one tenant")
	publishing := notOffered("publishing", "its operator offers templates with `nativesandbox api templates add`")
	return []route{
		{pattern: "/volumes", handle: volumes},
		{pattern: "/volumes/", handle: volumes},
		{pattern: "/volumecontent/", handle: volumes, access: anyone},
		{pattern: "/secrets", handle: secrets},
		{pattern: "/secrets/", handle: secrets},
		{pattern: "/teams", handle: teams},
		{pattern: "/teams/", handle: teams},
		{pattern: "PATCH /templates/{id}", handle: publishing},
		{pattern: "PATCH /v2/templates/{id}", handle: publishing},
		{pattern: "/", handle: noRoute},
	}
}
