package main

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// neighbour is the soak's hostile function, in short rounds.
func neighbour() []row {
	gateway := serveFiles(filepath.Join(work, "hello.js"), "integration/testdata/hostile.js",
		"--max-heap-mib", "32", "--cpu-time-limit-ms", "200", "--max-function-memory", "512MiB")
	defer gateway.stop()
	awaitReply("http://" + gatewayAddress + "/hello/")
	var attacks atomic.Int64
	p99 := inTurn(5, steadyP99, func() float64 {
		defer besiege(&attacks)()
		return steadyP99()
	})
	return []row{{
		work: "A neighbour's p99 beside a hostile function", unit: "ms",
		ours: p99[1],
		peer: "alone", theirs: p99[0], within: 2,
	}}
}

// steadyP99 asks 200 times a second.
func steadyP99() float64 {
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	ask := millisecondsOf(func() { check(get("http://" + gatewayAddress + "/hello/")) })
	var latencies sample
	for range 500 {
		<-ticker.C
		latencies = append(latencies, ask())
	}
	return latencies.quantile(0.99)
}

// besiege has two clients go through the attacks, from where the last ones stopped.
func besiege(count *atomic.Int64) (stop func()) {
	attacks := []string{"loop", "log", "hoard", "calls", "stream", "abort", "hang"}
	var stopped atomic.Bool
	var attackers sync.WaitGroup
	for range 2 {
		attackers.Go(func() {
			for !stopped.Load() {
				attack := attacks[int(count.Add(1))%len(attacks)]
				_ = get("http://" + gatewayAddress + "/hostile/" + attack) // most end at a limit
			}
		})
	}
	return func() {
		stopped.Store(true)
		attackers.Wait()
	}
}

// get uses its connection again, unlike send.
func get(url string) error {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(interrupted, "GET", url, nil)))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("%s: %s", url, response.Status)
}
