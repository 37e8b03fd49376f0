//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

// describedServer makes calls, and holds each request and reply against docs/openapi.json.
type describedServer struct {
	*e2bServer
	document struct {
		Paths      map[string]map[string]describedOperation
		Components struct{ Schemas map[string]*jsonschema.Schema }
	}
	called map[string]bool
}

type describedOperation struct {
	RequestBody describedBody
	Responses   map[string]describedBody
}

type describedBody struct {
	Content map[string]struct{ Schema *jsonschema.Schema }
}

// check takes the route as the file has it, and the values of its parameters.
func (d *describedServer) check(route, body string, wantStatus int, values ...string) (reply any) {
	d.t.Helper()
	method, pattern, _ := strings.Cut(route, " ")
	operation := d.document.Paths[pattern][strings.ToLower(method)]
	path := pattern
	for i, name := range []string{"{sandboxID}", "{pid}"}[:len(values)] {
		path = strings.Replace(path, name, values[i], 1)
	}
	expect(d.t, route, d.call(d.key, method, path, body, &reply), wantStatus)
	response, isListed := operation.Responses[strconv.Itoa(wantStatus)]
	if !isListed {
		response = operation.Responses["default"]
	}
	d.validate(route, response, reply)
	if body != "" && isListed {
		var request any
		succeed(d.t, json.Unmarshal([]byte(body), &request))
		d.validate(route, operation.RequestBody, request)
	}
	d.called[route] = d.called[route] || isListed
	return reply
}

func (d *describedServer) validate(route string, body describedBody, value any) {
	d.t.Helper()
	schema := body.Content["application/json"].Schema
	if schema == nil {
		d.t.Fatalf("%s has no schema for %v", route, value)
	}
	whole := &jsonschema.Schema{AllOf: []*jsonschema.Schema{schema}, Defs: d.document.Components.Schemas}
	resolved, err := whole.Resolve(nil)
	succeed(d.t, err)
	if err := resolved.Validate(value); err != nil {
		d.t.Errorf("%s: %v", route, err)
	}
}

func fieldsOf(reply any, names ...string) string {
	var values []string
	for _, name := range names {
		value := reply
		for part := range strings.SplitSeq(name, ".") {
			value = value.(map[string]any)[part]
		}
		values = append(values, fmt.Sprint(value))
	}
	return strings.Join(values, " ")
}

func TestE2BServersOwnRoutesAreAsItsOpenAPIFileSays(t *testing.T) {
	t.Parallel()
	// The metrics are not JSON, and another test reads them.
	d := &describedServer{e2bServer: newE2BServer(t), called: map[string]bool{"GET /metrics": true}}
	text := strings.ReplaceAll(pageText(t, "../docs/openapi.json"), "#/components/schemas/", "#/$defs/")
	succeed(t, json.Unmarshal([]byte(text), &d.document))
	id := d.createSandbox(`{"envVars": {"COLOUR": "red"}}`).SandboxID

	const js = "POST /sandboxes/{sandboxID}/js"
	const script = `{"code": "console.log(process.env.COLOUR, process.env.SIZE, process.argv[2])", ` +
		`"env": {"SIZE": "big"}, "args": ["box"]}`
	expect(t, "a script", fieldsOf(d.check(js, script, 200, id), "reason", "stdout"), "exited red big box\n")
	expect(t, "a loop", fieldsOf(d.check(js, `{"code": "for (;;);", "timeoutMs": 200}`, 200, id), "reason"), "timeout")
	flood := d.check(js, `{"code": "for (let i = 0; i < 99; i++) console.log('x'.repeat(9999))"}`, 200, id)
	expect(t, "a flood", fieldsOf(flood, "stdoutTruncated"), "true")
	d.check(js, `{"code": "1", "timeoutMs": 1e9}`, 400, id)
	d.check(js, `{"file": "/etc/passwd"}`, 400, id)

	const limits = " /sandboxes/{sandboxID}/limits"
	d.check("PATCH"+limits, `{"memoryBytes": 33554432, "cpus": 0.5}`, 200, id)
	expect(t, "limits", fieldsOf(d.check("GET"+limits, "", 200, id), "cpus", "pids"), "0.5 512")
	expect(t, "the kernel's limit", d.sh(id, "cat /sys/fs/cgroup/memory.max"), "33554432")
	d.check("PATCH"+limits, `{"pids": 4000000}`, 400, id)
	d.check("GET"+limits, "", 404, "missing")

	d.run("wait", id, d.ok("exec", "-d", id, "python3", "-c", "b'x' * (200 << 20)"))
	pid := fieldsOf(d.check("GET /sandboxes/{sandboxID}/processes", "", 200, id).([]any)[0], "pid")
	const process = "GET /sandboxes/{sandboxID}/processes/{pid}"
	expect(t, "why it ended", fieldsOf(d.check(process, "", 200, id, pid), "ending.reason"), "oom")
	d.check(process, "", 404, id, "0")

	expect(t, "the quota", fieldsOf(d.check("GET /quota", "", 200), "tenant", "held.sandboxes"), "default 1")
	expect(t, "the node begins the id", strings.HasPrefix(id, fieldsOf(d.check("GET /room", "", 200), "node")), true)
	d.check("GET /health", "", 200)
	for path, operations := range d.document.Paths {
		for method := range operations {
			route := strings.ToUpper(method) + " " + path
			expect(t, "called "+route, d.called[route], true)
		}
	}
}
