//go:build integration

package integration

import (
	"slices"
	"strings"
	"testing"
)

const routerKey = "NATIVESANDBOX_ROUTER_KEY=the-routers-own"

// newNode serves a fresh state folder to routers alone.
func newNode(t testing.TB, args ...string) *e2bServer {
	t.Helper()
	h := newHost(t)
	h.env = []string{"NATIVESANDBOX_API_KEY=" + e2bKey, routerKey}
	return h.serveE2B(args...)
}

func newNodes(t testing.TB, count int, args ...string) (nodes []*e2bServer) {
	t.Helper()
	for range count {
		nodes = append(nodes, newNode(t, args...))
	}
	return nodes
}

// newRouter has the first node's variables, and gives the SDK's tests that node's state folder.
func newRouter(nodes []*e2bServer, args ...string) *e2bServer {
	nodes[0].t.Helper()
	router := &e2bServer{host: nodes[0].host, key: e2bKey}
	router.args = slices.Concat([]string{"router", "--listen", "127.0.0.1:0", "--log-format", "json"}, args)
	for _, node := range nodes {
		router.args = append(router.args, "--node", node.url)
	}
	router.start()
	return router
}

// nodeID is what the ids of a node's sandboxes begin with.
func (s *e2bServer) nodeID() string {
	var room struct{ Node string }
	s.call(e2bKey, "GET", "/room", "", &room)
	return room.Node
}

// awaitStates waits until a router sees its nodes so, in any order.
func (s *e2bServer) awaitStates(wanted ...string) {
	s.t.Helper()
	slices.Sort(wanted)
	eventually(s.t, "the router's nodes are "+strings.Join(wanted, ", "), func() bool {
		var nodes []struct{ State string }
		s.call(e2bKey, "GET", "/nodes", "", &nodes)
		var states []string
		for _, node := range nodes {
			states = append(states, node.State)
		}
		slices.Sort(states)
		return slices.Equal(states, wanted)
	})
}
