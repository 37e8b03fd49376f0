//go:build integration

package integration

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// soakTime is SOAK_DURATION. From a minute up, a soak is long enough to judge speed by.
func soakTime(t *testing.T) (duration time.Duration, long bool) {
	duration, err := time.ParseDuration(os.Getenv("SOAK_DURATION"))
	if os.Getenv("SOAK_DURATION") == "" {
		duration = 4 * time.Second
	} else if err != nil {
		t.Fatalf("SOAK_DURATION: %v", err)
	}
	return duration, duration >= time.Minute
}

// outcomes counts answers by kind.
type outcomes struct {
	mu     sync.Mutex
	counts map[string]int
}

func (o *outcomes) add(kind string, status int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.counts == nil {
		o.counts = map[string]int{}
	}
	o.counts[fmt.Sprint(kind, "=", status)]++
}

// steadyLoad asks 200 times a second, and returns how long each answer took.
func (g *runningGateway) steadyLoad(path string, duration time.Duration) (latencies []time.Duration) {
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for end := time.Now().Add(duration); time.Now().Before(end); <-ticker.C {
		began := time.Now()
		if status, body := g.get(path); status != 200 {
			g.t.Fatalf("the neighbour answered %d %q", status, body)
		}
		latencies = append(latencies, time.Since(began))
	}
	return latencies
}

func quantile[T time.Duration | float64](samples []T, q float64) T {
	return slices.Sorted(slices.Values(samples))[int(float64(len(samples)-1)*q)]
}

//go:embed testdata/hostile.js
var hostileFunction string

func TestSoakFunctions(t *testing.T) {
	duration, long := soakTime(t)
	h := newHost(t)
	files := h.functionFiles(
		"hostile.ts",
		hostileFunction,
		"neighbour.ts",
		`let n = 0; export default () => Response.json({ n: ++n })`,
	)
	g := h.serve(
		files[0],
		files[1],
		"--max-heap-mib",
		"32",
		"--cpu-time-limit-ms",
		"200",
		"--max-function-memory",
		"512MiB",
	)
	for _, sb := range jsonOf[[]sandbox.Info](h, "ls", "--json") {
		if sb.Limits.MemoryBytes > 512<<20 {
			t.Fatalf("a sandbox may take %d bytes", sb.Limits.MemoryBytes)
		}
	}
	g.steadyLoad("/neighbour", duration/20)
	alone := g.steadyLoad("/neighbour", duration/5)

	var answers outcomes
	var attackers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer attackers.Wait()
	defer stop()
	attacks := []string{"loop", "log", "hoard", "calls", "stream", "abort", "hang"}
	for _, first := range []int{0, 3} {
		attackers.Go(func() {
			for i := first; ctx.Err() == nil || i < first+len(attacks); i++ {
				status, _ := g.get("/hostile/" + attacks[i%len(attacks)])
				answers.add(attacks[i%len(attacks)], status)
			}
		})
	}
	var besieged []time.Duration
	var memory []float64
	const samples = 40
	for range samples {
		besieged = append(besieged, g.steadyLoad("/neighbour", duration*3/4/samples)...)
		memory = append(memory, g.residentMiB())
	}
	stop()
	attackers.Wait()

	ratio := float64(quantile(besieged, 0.99)) / float64(quantile(alone, 0.99))
	early, late := quantile(memory[samples/4:samples/2], 0.5), quantile(memory[samples*3/4:], 0.5)
	t.Logf(
		"neighbour: %d requests, no errors; p50 %v alone and %v besieged; p99 %v and %v (%.2f×)",
		len(alone)+len(besieged),
		quantile(alone, 0.5),
		quantile(besieged, 0.5),
		quantile(alone, 0.99),
		quantile(besieged, 0.99),
		ratio,
	)
	t.Logf("gateway memory: %.0f MiB early, %.0f MiB late, %.0f MiB at most", early, late, slices.Max(memory))
	g.mu.Lock()
	t.Logf("log: %d KiB; hostile answers (0 is a cut stream): %v", g.logBytes>>10, answers.counts)
	g.mu.Unlock()
	t.Logf("workers replaced: %d", strings.Count(g.log(), "will be replaced"))
	if strings.Contains(g.log(), `will be replaced","function":"neighbour"`) {
		t.Error("the neighbour lost its worker")
	}
	for _, attack := range attacks {
		if attack != "stream" && answers.counts[attack+"=0"] > 0 {
			t.Errorf("a request for %s got no answer", attack)
		}
	}
	if slices.Max(memory) > 256 || long && late > early*1.25+8 {
		t.Error("the gateway's memory grows")
	}
	if long && ratio > 3 { // `make bench` holds it against the target of 2
		t.Error("the neighbour's p99 is more than 3× what it is alone")
	}
}

func TestSoakOverload(t *testing.T) {
	duration, long := soakTime(t)
	h := newHost(t)
	g := h.serve(
		h.functionFiles("f.ts", `export default async (request) => {
		if (request.url.endsWith("slow")) await new Promise((resolve) => setTimeout(resolve, 200));
		return request.url.endsWith("large") ? new Uint8Array(8 << 20)
			: (await request.arrayBuffer()).byteLength }`)[0],
		"--rate-limit",
		"300",
		"--max-connections",
		"64",
		"--max-request-body-size",
		"65536",
		"--client-timeout-ms",
		"1000",
		"--pool-max-isolates",
		"2",
		"--max-active-requests-per-context",
		"4",
		"--pool-capacity-wait-timeout-ms",
		"50",
	)
	address := strings.TrimPrefix(g.url, "http://")

	var answers outcomes
	// wave has clients repeat something until one of them gets the status, and then has the service recover.
	wave := func(kind string, clients, status int, act func() int) {
		var group sync.WaitGroup
		ctx, stop := context.WithTimeout(t.Context(), patience)
		defer stop()
		for range clients {
			group.Go(func() {
				for ctx.Err() == nil {
					got := act()
					if answers.add(kind, got); got == status {
						stop()
					}
				}
			})
		}
		if group.Wait(); context.Cause(ctx) != context.Canceled { //nolint:errorlint // not wrapped
			t.Fatalf("%s: no client got %d: %v", kind, status, answers.counts)
		}
		g.client.CloseIdleConnections()
		eventually(t, "service recovers after "+kind, func() bool { got, _ := g.get("/f/"); return got == 200 })
	}
	request := func(method, path string, size int) func() int {
		return func() int {
			status, _ := g.fetch(method, g.url+path, io.MultiReader(strings.NewReader(strings.Repeat("x", size))), "")
			return status
		}
	}
	// stall sends some text, and reads nothing until the gateway's patience is over.
	stall := func(text string) func() int {
		return func() (status int) {
			socket, err := net.Dial("tcp", address)
			if err != nil {
				return 0
			}
			defer socket.Close()
			_ = socket.SetDeadline(time.Now().Add(patience))
			_, _ = io.WriteString(socket, text)
			time.Sleep(1200 * time.Millisecond)
			_, _ = fmt.Fscanf(socket, "HTTP/1.1 %d", &status)
			return status
		}
	}
	var memory []float64
	end := time.Now().Add(duration)
	for len(memory) == 0 || time.Now().Before(end) {
		wave("rate", 8, 429, request("GET", "/f/", 0))
		wave("pool", 40, 503, request("GET", "/f/slow", 0))
		wave("oversized", 8, 413, request("POST", "/f/", 1<<20))
		wave("slow headers", 100, 503, stall("GET /f/ HTTP/1.1\r\nHost"))
		wave("slow body", 4, 408, stall("POST /f/ HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"))
		wave("slow reader", 12, 503, stall("GET /f/large HTTP/1.1\r\nHost: a\r\n\r\n"))
		memory = append(memory, g.residentMiB())
	}
	early, late := quantile(memory[len(memory)/4:len(memory)/2+1], 0.5), quantile(memory[len(memory)*3/4:], 0.5)
	t.Logf("%d rounds, each recovered by itself; answers: %v", len(memory), answers.counts)
	t.Logf("gateway memory: %.0f MiB early, %.0f MiB late, %.0f MiB at most", early, late, slices.Max(memory))
	for outcome := range answers.counts {
		_, status, _ := strings.Cut(outcome, "=")
		if !slices.Contains([]string{"200", "408", "413", "429", "503"}, status) {
			t.Errorf("an overloaded gateway answered %s", outcome)
		}
	}
	if long && late > early*1.25+8 {
		t.Error("the gateway's memory grows")
	}
}
