//go:build integration

package integration

import (
	"path/filepath"
	"strings"
	"testing"
)

// The time limits are in TestAManifestBeatsFlagsWhichBeatVariables.
func TestHeapAndVFSLimitsComeFromVariablesFlagsAndManifests(t *testing.T) {
	const code = `import fs from "node:fs";
		const fits = (write) => { let n = 0; try { for (; n < 1000; n++) write(n + 1) } catch {} return n };
		export default (request) => {
			if (request.url.endsWith("heap"))
				return Array.from({ length: 100 }, () => new Array(100000).fill(1.5)).length;
			const file = fits((n) => fs.writeFileSync("/tmp/1", "x".repeat(n)));
			return "file " + file + ", total " + fits((n) => fs.writeFileSync("/tmp/" + n, "x")) + "." }`
	variables := []string{
		"EDGE_RUNTIME_MAX_HEAP_MIB=16",
		"EDGE_RUNTIME_VFS_MAX_FILE_BYTES=10",
		"EDGE_RUNTIME_VFS_TOTAL_QUOTA_BYTES=20",
	}
	check := func(g *runningGateway, name, quotas, heap string) {
		g.answers("/"+name+"/", 200, quotas)
		g.answers("/"+name+"/heap", 503, "heap limit exceeded")
		eventually(t, "the limit is logged", func() bool { return strings.Contains(g.log(), "heap limit of "+heap) })
	}
	h := newHost(t)
	h.env = variables
	plain := h.functionFiles("plain.ts", code)[0]
	check(h.serve(plain), "plain", "file 10, total 20.", "16 MiB")

	app := h.functionFiles("index.ts", code, "manifest.json", `{"manifestVersion":2,"name":"app",
		"entrypoint":"index.ts","flavor":"single",
		"network":{"mode":"allowlist","allow":["api.example.com"]},
		"resources":{"maxHeapMiB":18,"vfsMaxFileBytes":12,"vfsTotalQuotaBytes":22}}`)[0]
	g := h.serve(
		plain,
		filepath.Dir(app),
		"--max-heap-mib",
		"17",
		"--vfs-max-file-bytes",
		"11",
		"--vfs-total-quota-bytes",
		"21",
	)
	check(g, "plain", "file 11, total 21.", "17 MiB")
	check(g, "app", "file 12, total 22.", "18 MiB")
}

func TestServeBoundsZlibCallsAndWarnsOfIdleFlags(t *testing.T) {
	const code = `import zlib from "node:zlib";
		const actions = {
			pack: (size) => zlib.gzipSync(new Uint8Array(+size)) && "packed",
			unpack: (count) =>
				zlib.gunzipSync(Buffer.concat(Array(+count).fill(zlib.gzipSync(new Uint8Array(1000))))).length,
		};`
	g := serveActions(t, code, "--zlib-max-input-length", "1000", "--zlib-max-output-length", "2000", "--otel-enabled")
	g.answers("/f/pack?1000", 200, "packed")
	g.answers("/f/pack?1001", 200, "ERR_BUFFER_TOO_LARGE")
	g.answers("/f/unpack?2", 200, "2000")
	g.answers("/f/unpack?3", 200, "ERR_BUFFER_TOO_LARGE")
	expect(t, "a warning", strings.Contains(g.log(), `"flag":"--otel-enabled"`), true)

	g = serveActions(t, code, "--zlib-max-input-length", "0", "--zlib-operation-timeout-ms", "1")
	g.answers("/f/pack?50000000", 200, "ETIMEDOUT")
}
