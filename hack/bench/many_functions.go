package main

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// deployMany deploys a bundle under the names that functionURL gives, from f0.
func deployMany(count int, bundle []byte) {
	var deploys errgroup.Group
	deploys.SetLimit(3)
	for number := range count {
		deploys.Go(func() error { return send("PUT", adminURL(number), bundle) })
	}
	check(deploys.Wait())
}

func roundRobin() []row {
	defer serveStored("roundrobin").stop()
	deployMany(200, bundleOf(filepath.Join(work, "hello.js")))
	over := func(functions int) trial {
		const requests = 2000
		askAll := millisecondsOf(func() {
			for i := range requests {
				check(get(functionURL(i % functions)))
			}
		})
		return func() float64 { return requests / askAll() * 1000 }
	}
	rates := inTurn(5, over(200), over(50))
	return []row{{
		work: "Round-robin over 200 functions, requests a second",
		ours: rates[0],
		peer: "over 50", theirs: rates[1], moreIsBetter: true, within: 2,
	}}
}

// storedFunctions starts gateways that have few and many large functions in their stores.
func storedFunctions() []row {
	const bundleBytes = 3.5 * (1 << 20)
	noise := make([]byte, bundleBytes/2)
	must(rand.Read(noise))
	module := filepath.Join(scratch, "large.js")
	const source = `const text = "%s"; export default { fetch: () => new Response(text.slice(0, 8)) };`
	check(os.WriteFile(module, fmt.Appendf(nil, source, hex.EncodeToString(noise)), 0o644))
	bundle := bundleOf(module)

	memory := map[int]sample{}
	startWith := func(count int) trial {
		root := fmt.Sprint("stored-", count)
		defer serveStored(root, "--pool-idle-timeout-ms", "500").stop()
		deployMany(count, bundle)
		return func() float64 {
			began := time.Now()
			gateway := serveStored(root)
			defer gateway.stop()
			awaitReply(functionURL(0))
			took := time.Since(began)
			memory[count] = append(memory[count], pssMiB(gateway.pid))
			return took.Seconds() * 1000
		}
	}
	starts := inTurn(9, startWith(200), startWith(20))
	return []row{
		{
			work: "A gateway's start to its first reply, with 200 stored functions of 3.5 MiB", unit: "ms",
			ours: starts[0],
			peer: "with 20", theirs: starts[1], within: 1.2,
		},
		{work: "Its memory then", unit: "MiB", ours: memory[200], peer: "with 20", theirs: memory[20], within: 1.2},
	}
}
