package main

import "path/filepath"

const svelteKitApp = "integration/testdata/frameworks/sveltekit"

// svelteKit has each server render a page of the same production build.
func svelteKit() []row {
	run("npm", "--prefix", svelteKitApp, "run", "build")
	const settings = `, compatibilityFlags = ["nodejs_als"], bindings = [(name = "SHOP", text = "Tea shop")]`
	servers := []server{
		serveFiles(svelteKitApp),
		startWorkerd(filepath.Join(svelteKitApp, ".svelte-kit/cloudflare/_worker.js"), settings),
	}
	// Otherwise the adapter would first ask a cache, which workerd on its own does not have.
	const noCache = "Cache-Control: no-cache"
	loads := underLoad(servers, "/?visitor=Ada", "--connections=64", "--duration=4s", // V8 is long in compiling it all
		"-H", "Host: sveltekit.localhost", "-H", noCache)
	return rateRows("A SvelteKit page, requests a second", loads[0], loads[1])
}

// rateRows set out to match workerd's rate, and show what that costs.
func rateRows(work string, ours, theirs load) []row {
	return []row{
		{work: work, ours: ours.perSecond, peer: "workerd", theirs: theirs.perSecond, moreIsBetter: true, atLeast: 1},
		{
			work: "The same, per CPU-second",
			ours: ours.perCPUSecond,
			peer: "workerd", theirs: theirs.perCPUSecond, moreIsBetter: true,
		},
	}
}
