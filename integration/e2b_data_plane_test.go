//go:build integration

package integration

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestE2BCommandsAndTerminals(t *testing.T) { newE2BServer(t).runSuite("commands") }
func TestE2BFilesAndWatches(t *testing.T)      { newE2BServer(t).runSuite("files") }
func TestE2BPorts(t *testing.T)                { newE2BServer(t).runSuite("ports") }

// Over TLS the SDK speaks HTTP/2, whose streams and deadlines are another code's.
func TestE2BStreamsOverHTTP2(t *testing.T) {
	dir := t.TempDir()
	hostShell(t, `cd "$1" && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
		-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert 2>/dev/null`, dir)
	s := newE2BServer(t, "--tls-cert", dir+"/cert", "--tls-key", dir+"/key")
	s.runSuite("commands", "NODE_EXTRA_CA_CERTS="+dir+"/cert", "NODE_OPTIONS=--test-skip-pattern=flood")
}

const offlineE2BSandbox = `{"templateID": "base", "allow_internet_access": false}`

// post makes a request of a sandbox, with headers as pairs. Its answer is left unread until the test ends.
func (s *e2bServer) post(sb e2bSandbox, path string, body io.Reader, headers ...string) *http.Response {
	s.t.Helper()
	request, err := http.NewRequest("POST", s.url+path, body)
	succeed(s.t, err)
	request.Close = true
	request.Header.Set("E2b-Sandbox-Id", sb.SandboxID)
	request.Header.Set("X-Access-Token", sb.EnvdAccessToken)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Client{Timeout: patience}).Do(request)
	succeed(s.t, err)
	s.t.Cleanup(func() { response.Body.Close() })
	return response
}

// startTagged starts a script, and stays attached without reading.
func (s *e2bServer) startTagged(sb e2bSandbox, tag, script string, headers ...string) {
	s.t.Helper()
	message := fmt.Sprintf(`{"process": {"cmd": "sh", "args": ["-c", %q]}, "tag": %q}`, script, tag)
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	headers = append(headers, "Content-Type", "application/connect+json")
	first := make([]byte, 25)
	_, err := io.ReadFull(s.post(sb, "/process.Process/Start", bytes.NewReader(frame), headers...).Body, first)
	succeed(s.t, err)
	expect(s.t, "the first event is the start", strings.Contains(string(first), "start"), true)
}

func TestE2BProcessesOutliveAKilledServer(t *testing.T) {
	s := newE2BServer(t)
	sb := s.createSandbox(offlineE2BSandbox)
	s.runSuite("reconnect", "SANDBOX_ID="+sb.SandboxID, "STAGE=before")
	s.startTagged(sb, "flood", "head -c 20M /dev/zero; touch flooded; sleep 600")
	s.startTagged(sb, "timed", "sleep 600", "Connect-Timeout-Ms", "3000")
	s.stop(syscall.SIGKILL)
	s.start()
	s.runSuite("reconnect", "SANDBOX_ID="+sb.SandboxID, "STAGE=after")
}

// gzipOfZeros is a small body that unpacks to so many mebibytes.
func gzipOfZeros(t *testing.T, mebibytes int) io.Reader {
	var one bytes.Buffer
	compressor := gzip.NewWriter(&one)
	_, err := compressor.Write(make([]byte, 1<<20))
	succeed(t, err, compressor.Close())
	return bytes.NewReader(bytes.Repeat(one.Bytes(), mebibytes))
}

func (s *e2bServer) uploadZeros(t *testing.T, sb e2bSandbox, mebibytes int) (status int) {
	headers := []string{"Content-Type", "application/octet-stream", "Content-Encoding", "gzip"}
	return s.post(sb, "/files?path=zeros", gzipOfZeros(t, mebibytes), headers...).StatusCode
}

func TestE2BStalledClientsAndHugeBodiesCostBoundedMemory(t *testing.T) {
	s := newE2BServer(t)
	sb := s.createSandbox(offlineE2BSandbox)
	for i := range 8 {
		s.startTagged(sb, fmt.Sprint(i), "head -c 1G /dev/zero")
	}
	expect(t, "upload", s.uploadZeros(t, sb, 300), http.StatusOK)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	succeed(t, err)
	var peakKiB int
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &peakKiB)
	succeed(t, err)
	t.Logf("the server's peak is %d MiB", peakKiB>>10)
	expect(t, "the server stays under 150 MiB", peakKiB < 150<<10, true)
}

func TestE2BUploadsCannotFillTheHostsDisk(t *testing.T) {
	onEachDisk(t, 256, func(t *testing.T, h *host, disk string) {
		h.env = append(h.env, "NATIVESANDBOX_API_KEY="+e2bKey)
		s := h.serveE2B()
		sb := s.createSandbox(offlineE2BSandbox)
		expect(t, "too large", s.uploadZeros(t, sb, 300), http.StatusInsufficientStorage)
		checkHasRoom(t, disk, "after the upload")
		expect(t, "one that fits", s.uploadZeros(t, sb, 3), http.StatusOK)
	})
}
