//go:build integration

package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const workflowClient = `export default { async fetch(request, { WORKFLOWS }) {
	if (!WORKFLOWS) return new Response("no binding");
	const { invocationId: id } = await WORKFLOWS.start("listen", {}, { invocationId: "mine" });
	const waiting = await WORKFLOWS.get(id, { waitMs: 30000 });
	await WORKFLOWS.signal(id, "go", { n: 7 });
	const { result } = await WORKFLOWS.get(id, { waitMs: 30000 });
	const refused = [
		WORKFLOWS.start("private"), WORKFLOWS.get("theirs"), WORKFLOWS.signal("theirs", "go"),
		WORKFLOWS.get("mine/../theirs"), WORKFLOWS.start("listen", {}, { invocationId: id }),
	];
	const codes = await Promise.all(refused.map((call) => call.catch((e) => e.code)));
	return Response.json([waiting.status, result, ...codes]);
} };`

func TestAFunctionUsesOnlyTheWorkflowsThatItIsGranted(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.env = append(h.env, "NATIVESANDBOX_WORKFLOW_KEY=only-the-host-has-it")
	const listen = `return ctx.waitFor("go");`
	flows := writeWorkflows(t, map[string]string{"listen": listen, "private": listen})
	server := h.serveWorkflows("--workflows", flows)
	dir := t.TempDir()
	for _, name := range []string{"shop.ts", "other.ts"} {
		succeed(t, os.WriteFile(filepath.Join(dir, name), []byte(workflowClient), 0o644))
	}
	g := h.serve(filepath.Join(dir, "shop.ts"), filepath.Join(dir, "other.ts"),
		"--allow-workflow", "shop=listen", "--workflow-url", server.url)
	theirs := strings.NewReader(`{"invocationId": "theirs"}`)
	status, _ := g.fetch("POST", server.url+"/v1/workflows/private/invocations", theirs, "only-the-host-has-it")
	expect(t, "the start of another's invocation", status, http.StatusAccepted)

	g.answers("/other", http.StatusOK, "no binding")
	g.answers("/shop", http.StatusOK, `["waiting",{"n":7},"forbidden",`+
		`"invocation_not_found","invocation_not_found","invocation_not_found","invocation_exists"]`)
}

const carelessWorkflowClient = `export default { async fetch(request, { WORKFLOWS }) {
	const { invocationId: id } = await WORKFLOWS.start("measure", { page: "<".repeat(2 ** 20) });
	const { result } = await WORKFLOWS.get(id, { waitMs: 29999.5 });
	const refused = [
		WORKFLOWS.start("measure", {}, { id }), WORKFLOWS.start("measure", {}, id),
		WORKFLOWS.start("measure", {}, { invocationId: 7 }), WORKFLOWS.get(id, { timeout: 5 }), WORKFLOWS.get(7),
	];
	return Response.json([result, ...await Promise.all(refused.map((call) => call.catch((e) => e.name)))]);
} };`

func TestTheWorkflowBindingTakesMarkupAndRefusesUnknownOptions(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	flows := t.TempDir()
	shop := filepath.Join(t.TempDir(), "shop.ts")
	succeed(t, os.Mkdir(filepath.Join(flows, "measure"), 0o755),
		os.WriteFile(filepath.Join(flows, "measure/main.ts"), []byte(`export default (i) => i.page.length;`), 0o644),
		os.WriteFile(shop, []byte(carelessWorkflowClient), 0o644))
	g := h.serve(shop, "--allow-workflow", "measure", "--workflow-url", h.serveWorkflows("--workflows", flows).url)
	g.answers("/shop", http.StatusOK, "[1048576"+strings.Repeat(`,"TypeError"`, 5)+"]")
}
