//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// clusterNode is a server on a machine of its own.
type clusterNode struct {
	*e2bServer
	machine *machine
	id      string
}

func (k *controlPlane) startNode(number int) *clusterNode {
	node := &clusterNode{machine: newMachine(k.t, number)}
	node.machine.inside(func() {
		node.e2bServer = newNode(k.t, "--listen", node.machine.address+":3001",
			"--network", "none", "--max-sandboxes", "60", "--max-memory", "60GiB")
	})
	node.id = node.nodeID()
	k.join(node.machine)
	return node
}

// startRouter knows of no node, and has only the rights that the chart gives it.
func (k *controlPlane) startRouter(number int, kubeconfig string) *e2bServer {
	m := newMachine(k.t, number)
	router := &e2bServer{host: newHost(k.t), key: e2bKey}
	router.env = []string{"NATIVESANDBOX_API_KEY=" + e2bKey, routerKey}
	router.args = []string{
		"router", "--listen", m.address + ":3000", "--log-format", "json",
		"--service", "sandboxes/box-nodes", "--kubeconfig", kubeconfig,
	}
	m.inside(func() { router.start() })
	return router
}

// withSDK runs a job of testdata/e2b/cluster.mjs through this router.
func (s *e2bServer) withSDK(job string, args ...string) (results []string) {
	s.t.Helper()
	printed := s.runNode(nil, append([]string{"cluster.mjs", job}, args...)...)
	succeed(s.t, json.Unmarshal([]byte(printed), &results))
	return results
}

// expectVisits checks that the SDK's visit to each sandbox ends with the text.
func (s *e2bServer) expectVisits(what string, ids []string, text string) {
	s.t.Helper()
	results := s.withSDK("visit", ids...)
	expect(s.t, "the visits to "+what, len(results), len(ids))
	for i, result := range results {
		if result != text && (text == "ok" || !strings.Contains(result, text)) {
			s.t.Errorf("%s: %s gave %q; want %q", what, ids[i], result, text)
		}
	}
}

func (n *clusterNode) shareOf(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !strings.HasPrefix(id, n.id) })
}

func TestAClusterOutlivesARouterADrainAndALostNode(t *testing.T) {
	k := newControlPlane(t)
	k.startControllers("endpointslice-controller")
	k.kubectl("", "create", "namespace", "sandboxes")
	k.kubectl("", "create", "serviceaccount", "nodes", chartNamespace)
	k.helm("install", "box", chartFolder, chartNamespace, "--set=image=a:1")
	rights := k.kubeconfigOf("sandboxes", "box-router")
	killed, router := k.startRouter(21, rights), k.startRouter(22, rights)
	drained, lost, kept := k.startNode(11), k.startNode(12), k.startNode(13)
	killed.awaitStates("ready", "ready", "ready")
	router.awaitStates("ready", "ready", "ready")

	ids := killed.withSDK("create", "60")
	for _, node := range []*clusterNode{drained, lost, kept} {
		share := len(node.shareOf(ids))
		t.Logf("node %s has %d", node.id, share)
		expect(t, fmt.Sprint("a share of ", share, " is even"), share >= 15 && share <= 25, true)
	}

	killed.stop(syscall.SIGKILL)
	router.expectVisits("all, through the other router", ids, "ok")
	listed := router.withSDK("list")
	slices.Sort(listed)
	slices.Sort(ids)
	expect(t, "the merged list", fmt.Sprint(listed), fmt.Sprint(ids))

	// The node is not told that its pod is being deleted, so the router must learn it from the EndpointSlice.
	k.kubectl("", "delete", "pod", drained.machine.name, chartNamespace, "--wait=false")
	router.awaitStates("draining", "ready", "ready")
	expect(t, "new sandboxes on the draining node", len(drained.shareOf(router.withSDK("create", "9"))), 0)
	router.expectVisits("the draining node's", drained.shareOf(ids), "ok")
	for _, id := range drained.shareOf(ids) {
		router.call(e2bKey, "DELETE", "/sandboxes/"+id, "", nil)
	}
	drained.ok("api", "drain", "--wait", "1m")
	drained.stop(syscall.SIGTERM)
	k.kubectl("", "delete", "pod", drained.machine.name, chartNamespace, "--force", "--grace-period=0")
	router.awaitStates("ready", "ready")

	lost.machine.unplug()
	router.awaitStates("lost", "ready")
	router.expectVisits("the lost node's", lost.shareOf(ids), "node "+lost.id+" cannot be reached")
	router.expectVisits("the last node's", kept.shareOf(ids), "ok")
	expect(t, "new sandboxes on the last node", len(kept.shareOf(router.withSDK("create", "6"))), 6)

	lost.machine.plugIn()
	router.awaitStates("ready", "ready")
	router.expectVisits("those of the node that came back", lost.shareOf(ids), "ok")
}
