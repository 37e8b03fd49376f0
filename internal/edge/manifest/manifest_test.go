package manifest

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

const sample = `{
"manifestVersion": 2, "$schema": "x",
"name": "tides", "entrypoint": "./index.ts", "flavor": "routed-app",
"network": {"mode": "allowlist", "allow": ["api.example.com:443"]},
"env": {"allow": ["A", "B"], "secretRefs": ["KEY"]},
"resources": {"maxHeapMiB": 64, "cpuTimeMs": 200, "vfsTotalQuotaBytes": 0},
"routes": [
{"kind": "function", "path": "/*", "entrypoint": "all.ts", "methods": ["get"]},
{"kind": "asset", "path": "/static/*", "assetDir": "public"},
{"kind": "function", "path": "/users/:id", "entrypoint": "user.ts", "methods": ["GET", "PUT"]},
{"kind": "function", "path": "/users/me", "entrypoint": "me.ts"},
{"kind": "asset", "path": "/users/me", "assetDir": "exact"}
],
"profiles": {"batch": {"resources": {"cpuTimeMs": 5e3}, "env": {"allow": []},
	"network": {"allow": ["8.8.8.8"]}, "observability": {"logLevel": "warn"}}}
}`

func parse(t *testing.T, text, profile string) *Manifest {
	t.Helper()
	m, err := Parse("m.json", []byte(text), profile)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestManifestBeatsTheOperatorsLimits(t *testing.T) {
	want := jsproto.DefaultLimits()
	got := (*Manifest)(nil).Limits(want)
	if got != want || (*Manifest)(nil).Allowlist() != nil {
		t.Errorf("without a manifest: %+v", got)
	}
	want.HeapMiB, want.CPUTime, want.VFSTotalBytes = 64, 200*time.Millisecond, 0
	m := parse(t, sample, "")
	if m.Limits(jsproto.DefaultLimits()) != want || len(m.Allowlist()) != 1 {
		t.Errorf("got %+v", m.Limits(jsproto.DefaultLimits()))
	}
}

func TestProfileReplacesEachLeafItGives(t *testing.T) {
	m := parse(t, sample, "batch")
	got := fmt.Sprintf(
		"%d %d %v %v %s",
		*m.Resources.CPUTimeMs,
		*m.Resources.MaxHeapMiB,
		m.Env,
		m.Network.Allow,
		*m.Observability.LogLevel,
	)
	if got != "5000 64 {[] [KEY]} [8.8.8.8] warn" {
		t.Errorf("got %s", got)
	}
	_, err := Parse("m.json", []byte(sample), "x")
	if err == nil || err.Error() != "m.json: manifest profile 'x' was not found; it has batch" {
		t.Errorf("got %v", err)
	}
}

func TestAsSavedOnWindows(t *testing.T) {
	windows := strings.NewReplacer("\n", "\r\n", "./index", `.\\index`).Replace(sample)
	utf16 := "\xff\xfe" + strings.Join(strings.Split(windows, ""), "\x00") + "\x00"
	for _, text := range []string{"\ufeff" + windows, utf16} {
		m := parse(t, text, "")
		if m.Entrypoint != "./index.ts" || !reflect.DeepEqual(m.Settings, parse(t, sample, "").Settings) {
			t.Errorf("got %+v", m)
		}
	}
}

func TestErrorsHaveFileAndPlace(t *testing.T) {
	for _, c := range [][3]string{
		{sample, "", "1:1: not valid JSON"},
		{sample, "[]", "1:1: expected an object"},
		{sample, "null", "1:1: expected an object"},
		{sample, strings.Repeat("[", 99) + strings.Repeat("]", 99), "nests deeper"},
		{sample, strings.Repeat(" ", MaxBytes+1), "m.json: it is larger than the limit"},
		{`"B"]`, `"B",]`, "5:28: not valid JSON"},
		{`"x"`, "\"\xe9\"", "2:35: this is not UTF-8"},
		{`: 2, "$schema"`, `: 3, "new"`, "2:20: manifestVersion: this nativesandbox reads version 2, not 3"},
		{`"name": "tides", `, ``, `1:1: "name" is missing`},
		{`"tides"`, `"../x"`, `3:9: name: "../x" is not a function's name`},
		{`"./index.ts"`, `""`, `3:32: entrypoint: it is empty`},
		{`"$schema"`, `"name"`, `3:1: name: it is given twice`},
		{`"routed-app"`, `"single"`, `3:56: flavor: a "single" function has no routes`},
		{`"allowlist"`, `"open"`, `network.mode: expected allowlist or public, not "open"`},
		{`["api.example.com:443"]`, `[]`, "4:43: network.allow: list at least one host"},
		{`api.example.com:443`, `10.0.0.0/8`,
			"4:44: network.allow[0]: network.allow target '10.0.0.0/8' collides with internal denylist"},
		{`api.example.com:443`, `*`, "network.allow[0]: '*' is not a host"},
		{`"8.8.8.8"`, `"localhost"`, "profiles.batch.network.allow[0]: network.allow target 'localhost'"},
		{`"B"`, `"A"`, `env.allow[1]: "A" is listed twice`},
		{`"B"`, `"b"`, `"b" is not a variable's name`},
		{`"B"`, `null`, `env.allow[1]: expected a string`},
		{`maxHeapMiB`, `maxHeapMib`, "6:15: resources.maxHeapMib: unknown key; the keys here are maxHeapMiB, "},
		{`: 64`, `: "64"`, "resources.maxHeapMiB: expected a number"},
		{`: 64`, `: 1`, "6:29: resources.maxHeapMiB: a heap limit of 1 MiB is out of range"},
		{`: 200`, `: -1`, "expected a number from 0"},
		{`: 200`, `: 1e400`, "expected a number from 0"},
		{`: 200`, `: 0.5`, "expected a whole number"},
		{`"/static/*"`, `"static"`, "9:27: routes[1].path: a path starts with /"},
		{`"/static/*"`, `"/*.css"`, "a * can only be the whole last segment"},
		{`"public"`, `"public", "methods": ["POST"]`, "an asset route allows GET and HEAD only"},
		{`"assetDir": "public"`, `"entrypoint": "a"`, "routes[1].entrypoint: unknown key"},
		{`"batch"`, `"Batch"`, "a profile's name is"},
	} {
		_, err := Parse("m.json", []byte(strings.Replace(sample, c[0], c[1], 1)), "")
		_, ok := errors.AsType[*Error](err)
		if !ok || !strings.HasPrefix(err.Error(), "m.json:") || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.30s: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestRoutesAreTriedFromTheMostExact(t *testing.T) {
	m := parse(t, sample, "")
	for request, want := range map[string]string{
		"GET /users/me": "exact", "POST /users/me/": "me.ts", "GET /users/%6de": "exact",
		"PUT /users/7": "user.ts", "GET /users/7/x": "all.ts",
		"GET /": "all.ts", "HEAD /static": "public", "POST /users/7": "[GET PUT]", "POST /static/a": "[GET HEAD]",
	} {
		method, path, _ := strings.Cut(request, " ")
		route, allow := m.Match(method, path)
		got := fmt.Sprint(allow)
		if route != nil {
			got = route.Entrypoint + route.AssetDir
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", request, got, want)
		}
	}
}

const table = `{"manifestVersion": 1, "routes": [
{"host": "*.x.com", "path": "/a/b/*", "targetFunction": "wild"},
{"host": "API.x.com", "path": "/*", "targetFunction": "exact"},
{"host": "api.x.com", "path": "/v1/:id", "targetFunction": "longer"}]}`

func TestRouting(t *testing.T) {
	routing, err := ParseRouting("r.json", []byte(table))
	if err != nil {
		t.Fatal(err)
	}
	for request, want := range map[string]string{
		"api.x.com /a/b": "exact", "Api.X.com:8080 /v1/7": "longer", "x.com /a/b/c": "wild",
		"a.b.x.com. /a/b": "wild", "notx.com /a/b": "", "x.com /a": "", "v.api.x.com /": "",
	} {
		host, path, _ := strings.Cut(request, " ")
		got, ok := routing.Match(host, path)
		if got != want || ok != (want != "") {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
	for _, c := range [][3]string{
		{"*.x.com", "https://x.com", "r.json:2:10: routes[0].host"},
		{"/v1/:id", "/*", "the same host and path"}, {"wild", "W", "function's name"},
	} {
		_, err := ParseRouting("r.json", []byte(strings.Replace(table, c[0], c[1], 1)))
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v", c[1], err)
		}
	}
}

func TestSlug(t *testing.T) {
	for text, want := range map[string]string{"My_Func (2)": "my-func-2", "a--b": "a--b", "_x": "x", "é": ""} {
		if got := Slug(text); got != want {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample), "/static/a")
	f.Add([]byte(table), "/a/b")
	f.Fuzz(func(t *testing.T, data []byte, path string) {
		routing, _ := ParseRouting("r.json", data)
		routing.Match("x.com", path)
		m, err := Parse("m.json", data, "")
		if err != nil {
			return
		}
		if !ValidName(m.Name) || len(m.Allowlist()) == 0 {
			t.Errorf("accepted %+v", m)
		}
		if route, _ := m.Match("GET", path); route != nil {
			for _, name := range route.AssetNames(path) {
				if strings.Contains("/"+name+"/", "/../") {
					t.Errorf("%q leads to %q", path, name)
				}
			}
		}
	})
}
