//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func TestE2BSDKManagesSandboxes(t *testing.T) {
	t.Parallel()
	newE2BServer(t).runSuite("control")
}

func TestE2BSDKTakesSnapshotsAndForks(t *testing.T) {
	t.Parallel()
	newE2BServer(t).runSuite("snapshots")
}

func TestE2BTenantsAreKeptApartAndWithinTheirCeilings(t *testing.T) {
	t.Parallel()
	require(t, os.Geteuid() == 0, "root, for a cap on disk")
	newE2BServer(t).runSuite("tenants")
}

func TestE2BServerThatIsKilledLosesNothing(t *testing.T) {
	t.Parallel()
	s := newE2BServer(t)
	s.runSuite("restart", "PHASE=before")
	// The first runs out while there is no server, and the second soon after.
	for _, seconds := range []int{2, 5} {
		s.createSandbox(fmt.Sprintf(`{"timeout": %d, "metadata": {"role": "brief"}}`, seconds))
	}
	s.stop(syscall.SIGKILL)
	halfWritten, halfMade := s.root+"/api/sandboxes/.cut.json123", s.root+"/sandboxes/cut"
	succeed(t, os.WriteFile(halfWritten, nil, 0o600), os.Mkdir(halfMade, 0o700))
	time.Sleep(2 * time.Second)
	s.start()
	for _, leftover := range []string{halfWritten, halfMade} {
		_, err := os.Stat(leftover)
		expect(t, leftover+" is gone", os.IsNotExist(err), true)
	}
	s.runSuite("restart", "PHASE=after")
}

func TestE2BSandboxComesBackWithItsFilesAfterAReboot(t *testing.T) {
	t.Parallel()
	s := newE2BServer(t)
	id := s.createSandbox(`{}`).SandboxID
	s.sh(id, "echo kept >/home/user/note")
	succeed(t, syscall.Kill(s.inspect(id).AgentPID, syscall.SIGKILL))
	eventually(t, "it is dead", func() bool { return s.inspect(id).State == sandbox.StateDead })
	expect(t, "connect", s.call(s.key, "POST", "/v2/sandboxes/"+id+"/connect", "", nil), http.StatusCreated)
	expect(t, "its file", s.sh(id, "cat /home/user/note"), "kept")
}

func TestE2BServerMakesAKeyAndStoresOnlyHashes(t *testing.T) {
	t.Parallel()
	s := newHost(t).serveE2B()
	keyFile := filepath.Join(s.root, "api/api.key")
	expect(t, "lines that name the key's file", len(s.logged(holding(keyFile))), 1)
	made := strings.TrimSpace(pageText(t, keyFile))
	added := s.ok("api", "keys", "add", "acme")
	succeed(t, os.Remove(keyFile))
	s.stop(syscall.SIGTERM)
	s.start()
	for _, key := range []string{made, added} {
		expect(t, "a list", s.call(key, "GET", "/v2/sandboxes", "", nil), http.StatusOK)
		expect(t, "files with the key", hostShell(t, `grep -rl "$1" "$2" || true`, key, s.root), "")
		expect(t, "lines with the key", len(s.logged(holding(key))), 0)
	}
	s.fails(1, "another `nativesandbox api` serves", "api", "--listen", "127.0.0.1:0")
	s.fails(2, "no name for a tenant", "api", "keys", "add", "../acme")
	s.fails(2, "--max-memory takes a size", "api", "tenants", "set", "acme", "--max-memory", "5")
}

func TestANewTenantWithNoCeilingOnDiskIsWarnedOf(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.fails(0, "can fill it for all", "api", "--keys-file", filepath.Join(t.TempDir(), "keys.json"), "keys", "add", "a")
	h.env = append(h.env, "PATH="+t.TempDir())
	h.fails(0, "needs root, loop devices and mkfs.ext4", "api", "keys", "add", "b")
}

func holding(text string) func(string) bool {
	return func(line string) bool { return strings.Contains(line, text) }
}

func TestE2BFullHostRefusesAndSaysSoInItsMetricsAndAudit(t *testing.T) {
	t.Parallel()
	s := newE2BServer(t, "--max-sandboxes", "2", "--max-memory", "600MiB")
	s.ok("api", "templates", "add", "small", "--memory", "32MiB")
	acme := s.ok("api", "keys", "add", "acme", "--max-disk", "none")
	first := s.createSandbox(`{}`).SandboxID
	expect(t, "over the memory", s.call(acme, "POST", "/v2/sandboxes", `{}`, nil), http.StatusServiceUnavailable)
	s.createSandbox(`{"templateID": "small"}`)
	const small = `{"templateID": "small"}`
	expect(t, "over the count", s.call(acme, "POST", "/v2/sandboxes", small, nil), http.StatusServiceUnavailable)
	s.call(s.key, "POST", "/sandboxes/"+first+"/timeout", `{"timeout": 0}`, nil)
	eventually(t, "its end is in the audit", func() bool { return len(s.logged(holding(`"cause":"timeout"`))) == 1 })

	var changes []string
	for _, line := range s.logged(holding(`"msg":"audit"`)) {
		var entry struct {
			Action, Tenant string
			Status         int
		}
		succeed(t, json.Unmarshal([]byte(line), &entry))
		changes = append(changes, fmt.Sprint(entry.Action, " ", entry.Tenant, " ", entry.Status))
	}
	const want = "key.add acme 0, quota.set acme 0, sandbox.create default 201, sandbox.create acme 503, " +
		"sandbox.create default 201, sandbox.create acme 503, "
	expect(t, "the audit", strings.Join(changes[:6], ", ")+", ", want)
	expect(t, "lines about the first", len(s.logged(holding(`"target":"`+first))), 3)

	request, err := http.NewRequest("GET", s.url+"/metrics", nil)
	succeed(t, err)
	request.Header.Set("Authorization", "Bearer "+s.key)
	response, err := http.DefaultClient.Do(request)
	succeed(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	succeed(t, err)
	for _, line := range []string{
		`nativesandbox_api_requests_total{route="POST /v2/sandboxes",status="503"} 2`,
		`nativesandbox_api_sandboxes{tenant="default"} 1`,
	} {
		expect(t, line, strings.Contains(string(metrics), line+"\n"), true)
	}
}

func TestE2BSlowClientIsCutOff(t *testing.T) {
	t.Parallel()
	s := newE2BServer(t)
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	succeed(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "POST /v2/sandboxes HTTP/1.1\r\n")
	succeed(t, err, conn.SetReadDeadline(time.Now().Add(patience)))
	_, err = io.ReadAll(conn)
	succeed(t, err)
}

func TestE2BHugeBodiesCostBoundedMemory(t *testing.T) {
	t.Parallel()
	s := newE2BServer(t)
	zeros, err := os.Open("/dev/zero")
	succeed(t, err)
	defer zeros.Close()
	for _, key := range []string{s.key, "wrong"} {
		request, err := http.NewRequest("POST", s.url+"/v2/sandboxes", io.LimitReader(zeros, 1<<30))
		succeed(t, err)
		request.Header.Set("X-API-Key", key)
		// The server may hang up before the client has read its answer.
		if response, err := http.DefaultClient.Do(request); err == nil {
			expect(t, "refused", response.StatusCode == 413 || response.StatusCode == 401, true)
			response.Body.Close()
		}
	}
	status := pageText(t, fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	var peakKiB int
	_, err = fmt.Sscan(regexp.MustCompile(`VmHWM:(.*)`).FindStringSubmatch(status)[1], &peakKiB)
	succeed(t, err)
	expect(t, fmt.Sprintf("a peak of %d KiB is beneath 128 MiB", peakKiB), peakKiB < 128<<10, true)
}

func TestE2BSDKWorksOverTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	hostShell(t, `cd "$1"; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
		-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem`, dir)
	s := newE2BServer(t, "--tls-cert", dir+"/cert.pem", "--tls-key", dir+"/key.pem", "--domain", "sandboxes.test")
	s.runSuite("tls", "NODE_EXTRA_CA_CERTS="+dir+"/cert.pem")
}

func TestE2BExampleOfTheReadmeRuns(t *testing.T) {
	t.Parallel()
	s := newE2BServer(t)
	example := regexp.MustCompile("(?s)```js\n(import { Sandbox } from \"e2b\".*?)```")
	program := example.FindStringSubmatch(pageText(t, "../README.md"))[1]
	expect(t, "what it prints", s.runNode(nil, "--input-type=module", "--eval", program), "root\nHello\n")
}
