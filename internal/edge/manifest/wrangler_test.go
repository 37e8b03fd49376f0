package manifest

import (
	"fmt"
	"strings"
	"testing"
)

const wranglerJSON = `{
	// A comment.
	"name": "My_Shop", "main": "src\\index.ts", "compatibility_flags": ["nodejs_compat"],
	"assets": { "directory": "./public", "run_worker_first": true },
	"vars": { "lower": "a", "LIMITS": { "binding": "not one" } },
	"triggers": { "crons": ["0 9 * * 2-6", "*/5 * * * 1,7/2"] }, "limits": { "cpu_ms": 50 },
	"kv_namespaces": [{ "binding": "CACHE" }], "durable_objects": { "bindings": [{ "name": "ROOM" }] },
	"env": { "staging": { "vars": { "lower": "b" } } },
}`

const wranglerTOML = `name = "My_Shop"
main = 'src\index.ts'
assets = { directory = "./public", run_worker_first = true }
triggers.crons = ["0 9 * * 2-6", "*/5 * * * 1,7/2"]
limits.cpu_ms = 50
[vars]
lower = "a"
LIMITS = { binding = "not one" }
[[kv_namespaces]]
binding = "CACHE"
[[durable_objects.bindings]]
name = "ROOM"
[env.staging.vars]
lower = "b"
`

// storedWrangler reads a configuration, and then the manifest that a bundle would hold for it.
func storedWrangler(t *testing.T, file, text, environment string) string {
	t.Helper()
	config, err := ParseWrangler(file, []byte(text), environment)
	if err != nil {
		t.Fatal(err)
	}
	stored, err := config.JSON()
	if err != nil {
		t.Fatal(err)
	}
	m, err := Parse(file, stored, environment)
	if err != nil {
		t.Fatal(err)
	}
	_, takesAll := m.Variables()
	return fmt.Sprintf("%s %s %s %q %d %v %v %t %t", m.Name, m.Entrypoint, m.Vars, m.Crons, *m.Resources.CPUTimeMs,
		m.Assets.FunctionFirst, m.Unsupported, takesAll, m.Allowlist() == nil)
}

func TestWranglersFormatsGiveOneManifest(t *testing.T) {
	const shared = `["0 9 * * MON-FRI" "*/5 * * * SUN,SAT/2"] 50 [/*] `
	for file, text := range map[string]string{
		"wrangler.jsonc": wranglerJSON,
		"wrangler.toml":  wranglerTOML,
		"Wrangler.TOML":  "\ufeff" + strings.ReplaceAll(wranglerTOML, "\n", "\r\n"),
	} {
		for environment, want := range map[string]string{
			"": `my-shop src/index.ts map[LIMITS:{"binding":"not one"} lower:"a"] ` + shared +
				"map[CACHE:kv_namespaces ROOM:durable_objects] true true",
			"staging": `my-shop-staging src/index.ts map[lower:"b"] ` + shared + "map[] true true",
		} {
			if got := storedWrangler(t, file, text, environment); got != want {
				t.Errorf("%s %s:\n got %s\nwant %s", file, environment, got, want)
			}
		}
	}
}

func TestEveryFormOfBindingIsKnownAsUnsupported(t *testing.T) {
	config, err := ParseWrangler("w.json", []byte(`{"main": "a", "text_blobs": {"TEXT": "a.txt"},
		"unsafe": {"bindings": [{"name": "LIMITER", "type": "ratelimit"}]}, "ai": {"binding": "AI"}}`), "")
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(config.Unsupported); got != "map[AI:ai LIMITER:unsafe TEXT:text_blobs]" {
		t.Errorf("got %s", got)
	}
}

func TestWranglersErrorsNameTheirCause(t *testing.T) {
	for want, c := range map[string][3]string{
		`w.json:1:1: it names neither "main" nor "assets"`:       {"w.json", `{"name": "a"}`},
		"w.json:2:9: main: expected a string":                    {"w.json", "{ // comment\n\"main\": 1}"},
		"w.toml: main: expected a string":                        {"w.toml", "main = 1"},
		"w.toml:2:8: toml: ":                                     {"w.toml", "\nmain = index.ts"},
		"w.toml: it has no environment 'prod'":                   {"w.toml", `main = "a"`, "prod"},
		"w.toml: site: Workers Sites is not supported":           {"w.toml", `site.bucket = "a"`},
		"w.toml: triggers.crons[0]: a cron line has five fields": {"w.toml", `triggers.crons = ["@daily"]`},
		"w.toml: triggers.crons[0]: failed to parse int from L":  {"w.toml", `triggers.crons = ["0 0 L * *"]`},
	} {
		if _, err := ParseWrangler(c[0], []byte(c[1]), c[2]); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzWrangler(f *testing.F) {
	f.Add("w.json", wranglerJSON)
	f.Add("w.toml", wranglerTOML)
	f.Fuzz(func(t *testing.T, file, text string) {
		config, err := ParseWrangler(file, []byte(text), "")
		if err != nil {
			return
		}
		if _, err := config.JSON(); err != nil {
			t.Errorf("it was read, but cannot be stored: %v", err)
		}
	})
}
