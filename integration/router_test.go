//go:build integration

package integration

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
)

func TestRoutersServeNodesThatShareOnlyTheAPIKey(t *testing.T) {
	var nodes []*e2bServer
	for range 3 {
		nodes = append(nodes, newE2BServer(t, "--network", "none", "--max-sandboxes", "2"))
	}
	newRouter(nodes).runSuite("router", "OTHER_ROUTER="+newRouter(nodes).url)
}

func TestTemplatesTravelThroughARegistry(t *testing.T) {
	registry := imagetest.Registry(t, nil) + "/templates"
	nodes := newNodes(t, 3, "--network", "none", "--max-sandboxes", "2", "--registry", registry)
	newRouter(nodes).runSuite("router", "OTHER_ROUTER="+newRouter(nodes).url, "REGISTRY=1")
}

func TestARouterPassesOnPortsAndWebSockets(t *testing.T) { newRouter(newNodes(t, 2)).runSuite("ports") }

// loopbackCertificate returns the folder that has it, and a server's flags for it.
func loopbackCertificate(t *testing.T) (dir string, flags []string) {
	dir = t.TempDir()
	hostShell(t, `cd "$1" && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
		-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert 2>/dev/null`, dir)
	return dir, []string{"--tls-cert", dir + "/cert", "--tls-key", dir + "/key"}
}

func TestARouterSpeaksTLSOnBothSides(t *testing.T) {
	dir, tls := loopbackCertificate(t)
	nodes := newNodes(t, 1, tls...)
	newRouter(nodes).awaitStates("lost") // no authority of the host's vouches for it
	router := newRouter(nodes, append(tls, "--node-ca", dir+"/cert")...)
	router.runSuite("commands", "NODE_EXTRA_CA_CERTS="+dir+"/cert", "NODE_OPTIONS=--test-skip-pattern=flood")
}

func TestLinksAndPortsGetTheClientsSchemeAndNotTheNodes(t *testing.T) {
	dir, tls := loopbackCertificate(t)
	router := newRouter(newNodes(t, 1, tls...), "--node-ca", dir+"/cert")
	var template struct{ TemplateID string }
	router.call(e2bKey, "POST", "/v3/templates", `{"name": "copies"}`, &template)
	var link struct{ URL string }
	router.call(e2bKey, "GET", "/templates/"+template.TemplateID+"/files/"+strings.Repeat("a", 64), "", &link)
	path, isRouters := strings.CutPrefix(link.URL, router.url)
	expect(t, link.URL+" is the router's", isRouters, true)
	expect(t, "an upload", router.call("", "PUT", path, "text", nil), http.StatusOK)

	sb := router.createSandbox(offlineE2BSandbox)
	router.startTagged(sb, "echo", echoHeaders)
	for _, scheme := range []string{"http", "https"} { // as a load balancer says it
		var seen []byte
		eventually(t, "the port answers", func() bool {
			response := router.post(sb, "/", nil, "E2b-Sandbox-Port", "8000", "X-Forwarded-Proto", scheme)
			seen, _ = io.ReadAll(response.Body)
			return response.StatusCode == http.StatusOK
		})
		expect(t, string(seen), strings.Contains(string(seen), "X-Forwarded-Proto: "+scheme+"\r\n"), true)
	}
}

func TestANodeServesOnlyItsRoutersAndKeepsTheirKeyFromSandboxes(t *testing.T) {
	nodes := newNodes(t, 1)
	node, router := nodes[0], newRouter(nodes)
	sb := router.createSandbox(offlineE2BSandbox)
	expect(t, "a client's own call", node.call(e2bKey, "GET", "/v2/sandboxes", "", nil), http.StatusUnauthorized)
	expect(t, "with a sandbox's token", node.post(sb, "/health", nil).StatusCode, http.StatusUnauthorized)
	expect(t, "a probe", node.call("", "GET", "/health", "", nil), http.StatusOK)
	expect(t, "a scrape", node.call(e2bKey, "GET", "/metrics", "", nil), http.StatusOK)
	expect(t, "the routers' route", router.call(e2bKey, "POST", "/node/report", `""`, nil), http.StatusNotFound)
	expect(t, "no key", router.call("", "GET", "/v2/sandboxes", "", nil), http.StatusUnauthorized)
	expect(t, "metrics with no key", router.call("", "GET", "/metrics", "", nil), http.StatusUnauthorized)
	expect(t, "readiness", router.call("", "GET", "/ready", "", nil), http.StatusOK)

	router.startTagged(sb, "echo", echoHeaders)
	var seen []byte
	eventually(t, "the port answers", func() bool {
		response := router.post(sb, "/", nil, "E2b-Sandbox-Port", "8000", "Nativesandbox-Loan", "forged")
		seen, _ = io.ReadAll(response.Body)
		return response.StatusCode == http.StatusOK
	})
	expect(t, "the sandbox saw the request", strings.HasPrefix(string(seen), "POST /"), true)
	expect(t, "it saw a header of the routers'", strings.Contains(string(seen), "Nativesandbox"), false)

	node.env = []string{"NATIVESANDBOX_API_KEY=" + e2bKey}
	newRouter(nodes).awaitStates("lost")
}

const echoHeaders = `exec python3 -c "from socket import *
listener = create_server(('127.0.0.1', 8000))
while client := listener.accept()[0]: client.sendall(b'HTTP/1.0 200 OK\r\n\r\n' + client.recv(9999)); client.close()"`

func TestALostNodesSandboxesSaySoAndComeBack(t *testing.T) {
	nodes := newNodes(t, 2, "--network", "none", "--max-sandboxes", "1")
	router := newRouter(nodes)
	id := nodes[0].nodeID()
	lost, other := router.createSandbox("{}"), router.createSandbox("{}")
	if !strings.HasPrefix(lost.SandboxID, id) {
		lost, other = other, lost
	}
	var snapshot struct{ SnapshotID string }
	router.call(e2bKey, "POST", "/sandboxes/"+lost.SandboxID+"/snapshots", "{}", &snapshot)
	checkLost := func(router *e2bServer) {
		t.Helper()
		var refusal struct{ Message string }
		status := router.call(e2bKey, "GET", "/sandboxes/"+lost.SandboxID, "", &refusal)
		expect(t, "its status", status, http.StatusServiceUnavailable)
		expect(t, refusal.Message, strings.Contains(refusal.Message, "node "+id+" cannot be reached"), true)
		expect(t, "its data plane", router.post(lost, "/health", nil).StatusCode, http.StatusServiceUnavailable)
		deletion := router.call(e2bKey, "DELETE", "/templates/"+snapshot.SnapshotID, "", nil)
		expect(t, "its snapshot, which is not gone", deletion, http.StatusServiceUnavailable)
		expect(t, "another's", router.post(other, "/health", nil).StatusCode, http.StatusNoContent)
	}

	// A call that is waiting when the node is given up for lost ends too.
	succeed(t, nodes[0].cmd.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(nodes[0].cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	succeed(t, err)
	checkLost(router)
	nodes[0].stop(syscall.SIGKILL)
	checkLost(router)
	late := newRouter(nodes)
	checkLost(late)

	nodes[0].start()
	for _, router := range []*e2bServer{router, late} {
		router.awaitStates("ready", "ready")
		expect(t, "once it is back", router.post(lost, "/health", nil).StatusCode, http.StatusNoContent)
	}
}

// publishKeys replaces a folder's keys.json as a kubelet does a Secret's files: by moving a link.
func publishKeys(t *testing.T, draft, mount string) {
	hostShell(t, `version=$(mktemp -d -p "$2"); cp "$1" "$version/keys.json"; cd "$2"
		ln -s "$version" next; mv -T next data; ln -sf data/keys.json keys.json`, draft, mount)
}

func TestKeysComeFromASecretAndTheirCeilingsHoldAcrossNodes(t *testing.T) {
	draft, mount := filepath.Join(t.TempDir(), "keys.json"), t.TempDir()
	nodes := newNodes(t, 3, "--network", "none", "--keys-file", filepath.Join(mount, "keys.json"))
	router := newRouter(nodes)
	keys := func(args ...string) string {
		defer publishKeys(t, draft, mount)
		return nodes[0].ok(append([]string{"api", "--keys-file", draft, "keys"}, args...)...)
	}
	create := func(key string) int { return router.call(key, "POST", "/v2/sandboxes", "{}", nil) }

	counted := keys("add", "counted", "--max-sandboxes", "4")
	statuses := make([]int, 9)
	var creates sync.WaitGroup
	for i := range statuses {
		creates.Go(func() { statuses[i] = create(counted) })
	}
	creates.Wait()
	expect(t, fmt.Sprint("made, of ", statuses), strings.Count(fmt.Sprint(statuses), "201"), 4)
	expect(t, "refused", strings.Count(fmt.Sprint(statuses), "429"), 5)

	var listed []e2bSandbox
	router.call(counted, "GET", "/v2/sandboxes", "", &listed)
	var forks []struct{ Error struct{ Code int } }
	router.call(counted, "POST", "/sandboxes/"+listed[0].SandboxID+"/fork", "{}", &forks)
	expect(t, "a fork", forks[0].Error.Code, http.StatusTooManyRequests)
	newRouter(nodes).call(counted, "DELETE", "/sandboxes/"+listed[0].SandboxID, "", nil)
	expect(t, "after a kill through another router", create(counted), http.StatusCreated)

	weighed := keys("add", "weighed", "--max-memory", "1GiB")
	expect(t, "by memory", fmt.Sprint(create(weighed), create(weighed), create(weighed)), "201 201 429")

	keys("revoke", weighed)
	expect(t, "a revoked key", create(weighed), http.StatusUnauthorized)
	_, err := os.Stat(filepath.Join(nodes[0].root, "api/tenants.json"))
	expect(t, "the state folder has no keys", os.IsNotExist(err), true)
}

func TestADrainedNodeStartsNothingUntilItIsUndone(t *testing.T) {
	nodes := newNodes(t, 1, "--network", "none")
	node, router := nodes[0], newRouter(nodes)
	sb := router.createSandbox("{}")
	node.fails(1, "has not drained", "api", "drain", "--wait", "1ms")
	expect(t, "a create", router.call(e2bKey, "POST", "/v2/sandboxes", "{}", nil), http.StatusServiceUnavailable)
	fork := router.call(e2bKey, "POST", "/sandboxes/"+sb.SandboxID+"/fork", "{}", nil)
	expect(t, "a fork", fork, http.StatusServiceUnavailable)
	router.awaitStates("draining")
	router.call(e2bKey, "POST", "/sandboxes/"+sb.SandboxID+"/pause", "", nil)
	node.ok("api", "drain", "--wait", "1ms")
	node.ok("api", "drain", "--undo")
	router.createSandbox("{}")
}

func TestARouterNamesWhatIsWrongWithItsOptions(t *testing.T) {
	h := newHost(t)
	h.env = []string{"NATIVESANDBOX_API_KEY="}
	h.fails(2, "set NATIVESANDBOX_API_KEY", "router", "--node", "http://127.0.0.1:1")
	h.env = []string{"NATIVESANDBOX_API_KEY=" + e2bKey}
	h.fails(2, "either --node URL or --service", "router")
	h.fails(2, "takes a URL", "router", "--node", "127.0.0.1:1")
	h.fails(2, "NAMESPACE/NAME", "router", "--service", "nodes")
	h.fails(1, "cannot watch the service a/b",
		"router", "--listen", "127.0.0.1:0", "--service", "a/b", "--kubeconfig", h.root+"/missing")
	h.fails(2, "NATIVESANDBOX_ROUTER_KEY", "api", "--registry", "127.0.0.1:1/templates")
	h.fails(2, "takes a repository", "api", "--registry", "templates")
}
