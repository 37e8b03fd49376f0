//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

func TestE2BChangesInASandboxAreAuditedAndCountedWithoutTheirContent(t *testing.T) {
	s := newE2BServer(t)
	sb := s.createSandbox(offlineE2BSandbox)
	call := func(as e2bSandbox, method, message string) {
		s.post(as, "/filesystem.Filesystem/"+method, strings.NewReader(message), "Content-Type", "application/json")
	}
	s.startTagged(sb, "long", "sleep 600 # confidential")
	s.post(sb, "/files?path=a", strings.NewReader("confidential"), "Content-Type", "application/octet-stream")
	call(sb, "Stat", `{"path": "a"}`)
	call(sb, "Move", `{"source": "a", "destination": "b"}`)
	call(sb, "Move", `{"source": "a", "destination": "b"}`)
	call(sb, "Remove", `{"path": "b"}`)
	call(e2bSandbox{SandboxID: sb.SandboxID, EnvdAccessToken: "wrong"}, "Remove", `{"path": "c"}`)

	request, err := http.NewRequest("GET", s.url+"/metrics", nil)
	succeed(t, err)
	request.Header.Set("X-API-Key", s.key)
	response, err := http.DefaultClient.Do(request)
	succeed(t, err)
	metrics, err := io.ReadAll(response.Body)
	succeed(t, err, response.Body.Close())
	expectIn(t, string(metrics), `requests_total{route="POST /process.Process/Start",status="200"} 1`)
	expectIn(t, string(metrics), `requests_total{route="POST /filesystem.Filesystem/Remove",status="401"} 1`)

	s.stop(syscall.SIGKILL) // the command still runs, so its line cannot have waited for its end
	var audited []string
	for _, line := range s.logged(func(string) bool { return true }) {
		isSecret := strings.Contains(line, "confidential") || strings.Contains(line, sb.EnvdAccessToken)
		expect(t, "a secret in "+line, isSecret, false)
		var entry struct {
			Action, Tenant, Target, Path string
			Status                       int
		}
		succeed(t, json.Unmarshal([]byte(line), &entry))
		if entry.Target == sb.SandboxID && entry.Tenant == "default" && entry.Action != "sandbox.create" {
			audited = append(audited, fmt.Sprintf("%s:%s:%d", entry.Action, entry.Path, entry.Status))
		}
	}
	const want = "process.start::200 file.write:a:200 file.move:a:200 file.move:a:404 file.remove:b:200"
	expect(t, "the audit", strings.Join(audited, " "), want)
}

func TestMCPWritesCannotFillTheHostsDisk(t *testing.T) {
	onEachDisk(t, 256, func(t *testing.T, h *host, disk string) {
		mcp := h.startMCP("2025-06-18")
		content := strings.Repeat("x", 4<<20)
		reply := ""
		for i := 0; i < 70 && !strings.Contains(reply, "isError"); i++ {
			reply = mcp.ask(toolCall(1, "write_file", fmt.Sprintf(`{"path": "%d", "content": "%s"}`, i, content)))
		}
		expectIn(t, reply, "the host's disk is nearly full")
		checkHasRoom(t, disk, "after the writes")
	})
}
