//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// countingFunction has each request use what has a part outside the heap, and answer with its place in the count.
const countingFunction = `
let served = 0;
const encoder = new TextEncoder();
const kinds = {
  plain: (text) => text,
  async body(text, request) { return (await request.json()).length > 0 ? text : "" },
  stream: (text) => new ReadableStream({ pull(c) { c.enqueue(encoder.encode(text)); c.close() } }),
  timer: (text) => new Promise((done) => { clearTimeout(setTimeout(() => {}, 60000)); setTimeout(done, 0, text) }),
  digest: (text) => crypto.subtle.digest("SHA-256", encoder.encode(text)).then(() => text),
  signal(text, request) { request.signal.addEventListener("abort", () => {}); return text },
};
export default async (request) =>
  new Response(await kinds[new URL(request.url).searchParams.get("kind")](String(++served), request));`

// privateMiB is the memory of a process that no file backs.
func privateMiB(t *testing.T, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	succeed(t, err)
	kibibytes, err := strconv.Atoi(string(regexp.MustCompile(`RssAnon:\s*(\d+)`).FindSubmatch(status)[1]))
	succeed(t, err)
	return float64(kibibytes) / (1 << 10)
}

// largestWorker is the one that has served, and not the spare.
func (h *host) largestWorker(t *testing.T) (pid int) {
	largest := 0.0
	for _, process := range h.processes() {
		candidate, _ := strconv.Atoi(strings.Fields(process)[0])
		if strings.Contains(process, "nativesandbox-worker") && privateMiB(t, candidate) > largest {
			pid = candidate
			largest = privateMiB(t, candidate)
		}
	}
	return pid
}

func TestSoakIsolate(t *testing.T) {
	duration, long := soakTime(t)
	least := int64(5_000)
	if long {
		least = 1_000_000
	}
	h := newHost(t)
	g := h.serve(h.functionFiles("f.ts", countingFunction)[0], "--pool-max-isolates", "1")
	s := newSoak(h)
	client := s.newSoakClient()
	kinds := []string{"plain", "body", "stream", "timer", "digest", "signal"}
	body := `"` + strings.Repeat("x", 1000) + `"`
	var sent, sum atomic.Int64
	var turns []func()
	for range 32 {
		turns = append(turns, func() {
			number := sent.Add(1)
			url := fmt.Sprintf("%s/f/%d?kind=%s", g.url, number, kinds[number%int64(len(kinds))])
			status, text := askOverHTTP(client, "POST", url, body, http.Header{})
			place, err := strconv.ParseInt(text, 10, 64)
			if status != http.StatusOK || err != nil {
				t.Errorf("%s: %d %q", url, status, text)
			}
			sum.Add(place)
		})
	}
	stop := s.crowd(turns...)
	defer stop()
	s.persist("warming up", func() bool { return sent.Load() > 2_000 })
	worker := h.largestWorker(t)
	var ofWorker, ofGateway []float64
	for began := time.Now(); !t.Failed() && (time.Since(began) < duration || sent.Load() < least); {
		time.Sleep(duration / 100)
		ofWorker = append(ofWorker, privateMiB(t, worker))
		ofGateway = append(ofGateway, privateMiB(t, g.cmd.Process.Pid))
	}
	stop()
	if t.Failed() {
		return
	}

	// Only one isolate that served each request once gives each place in the count once.
	total := sent.Load()
	expect(t, "the sum of the places", sum.Load(), total*(total+1)/2)
	flat := func(whose string, memory []float64) string {
		early, late := quantile(memory[len(memory)/4:len(memory)/2+1], 0.5), quantile(memory[len(memory)*3/4:], 0.5)
		if late > 256 || long && late > early*1.1+4 {
			t.Errorf("the memory of the %s grows: %.0f", whose, memory)
		}
		return fmt.Sprintf("The %s holds %.0f MiB early and %.0f MiB late", whose, early, late)
	}
	client.CloseIdleConnections()
	expect(t, "the gateway's exit status", g.stop(syscall.SIGTERM), 0)
	h.checkNoLeaks()
	s.report("%d requests, with bodies, streams, timers and digests. None fails. %s. %s",
		total, flat("worker", ofWorker), flat("gateway", ofGateway))
}
