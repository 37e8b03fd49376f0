package compiler_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle/compiler"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

type files map[string]string

// write makes a folder of files. A content of "-> x" makes a link to x.
func write(t testing.TB, tree files) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range tree {
		file := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(file), 0o755)
		content = strings.ReplaceAll(content, "$DIR", dir)
		if to, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(err, os.Symlink(to, file))
		} else {
			err = errors.Join(err, os.WriteFile(file, []byte(content), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// run runs a program in a worker, and returns its output.
func run(t *testing.T, program *bundle.Program) string {
	t.Helper()
	result := jstest.Run(t, jshost.Config{Source: jshost.Source(*program)})
	if result.Failure != nil || result.Status != 0 {
		t.Fatalf("%+v\n%s", result, program.Code)
	}
	return strings.TrimSpace(result.Stdout)
}

func TestProgramsRun(t *testing.T) {
	for name, c := range map[string]struct {
		tree files
		want string
	}{
		"TypeScript and top-level await": {files{
			"main.ts": `import {a} from "./a.js"; import b from "./lib"; import "./my%20file.ts"; enum E {X=1};
				console.log(await a, b, E.X as number)`,
			"a.ts":         `export const a: Promise<string> = Promise.resolve("a")`,
			"lib/index.ts": `export default "b"`, "my file.ts": ``,
		}, "a b 1"},
		"data": {files{
			"main.ts": `import j from "./d.json" with {type:"json"}; import k from "./d.json";
				import s from "./d.json" with {type:"text"};
				import b from "./d.json" with {type:"bytes"}; import h from "./p.html";
					console.log(j.n, k.n, s, b.length, h)`,
			"d.json": `{"n":1}`, "p.html": "<p>",
		}, `1 1 {"n":1} 7 <p>`},
		"wasm as in Deno and as in Workers": {files{
			"main.ts": `import m, {add} from "./add.wasm"; import {g} from "./relay.wasm?module";
				console.log(add(1,2), m instanceof WebAssembly.Module, g())`,
			"add.wasm": compiler.AddWasm, "relay.wasm": compiler.RelayWasm, "f.js": "export const f = () => 7",
		}, "3 true 7"},
		"import.meta is each module's own": {files{
			"main.ts": `import u from "./a b/c.ts"; console.log(import.meta.url, import.meta.main, u,
				import.meta.resolve("./x"))`,
			"a b/c.ts": `export default [import.meta.url, import.meta.main, import.meta.dirname].join() // no newline`,
		}, "file:///bundle/main.ts true file:///bundle/a%20b/c.ts,false,/bundle/a b file:///bundle/x"},
		"CommonJS": {files{
			"main.ts":                     `import c from "c"; import {sep} from "path"; console.log(c, sep)`,
			"node_modules/c/package.json": `{"main":"lib/c"}`,
			"node_modules/c/lib/c.js": `let code; try { require("optional") } catch (e) { code = e.code }
				module.exports = [typeof require("events"), require("path").join("a","b"), __dirname, code,
					require("../package.json").main].join()`,
		}, "function,a/b,/bundle/node_modules/c/lib,MODULE_NOT_FOUND,lib/c /"},
		"exports, imports and conditions": {files{
			"main.ts": `import a from "@s/p"; import b from "npm:@s/p@^1/x/b"; import c from "./c.cjs";
				console.log(a, b, c)`,
			"c.cjs": `module.exports = require("@s/p")`,
			"node_modules/@s/p/package.json": `{"name":"@s/p","imports":{"#w":{"node":"./no.js","default":"./w.js"}},
				"exports":{".":{"node":"./no.js","workerd":"./no.js","worker":{"require":"./r.js",
					"import":"./i.js"},"default":"./no.js"},"./*":null,"./x/*":["./dist/*.js"]}}`,
			"node_modules/@s/p/i.js": `export {default} from "#w"`, "node_modules/@s/p/w.js": `export default "worker"`,
			"node_modules/@s/p/r.js":      `module.exports = "required"`,
			"node_modules/@s/p/dist/b.js": `export {default} from "@s/p"`,
		}, "worker worker required"},
		"the browser field replaces a file, but stubs none of Node's modules": {files{
			"main.ts":                     `import p from "p"; console.log(p)`,
			"node_modules/p/package.json": `{"main":"n.js","browser":{"./n.js":"./b.js","fs":false}}`,
			"node_modules/p/n.js":         `throw 1`,
			"node_modules/p/b.js":         `module.exports = typeof require("fs").readFileSync`,
		}, "function"},
		"ws is not given its stub for browsers": {files{
			"main.ts":                      `import ws from "ws"; console.log(ws)`,
			"node_modules/ws/package.json": `{"name":"ws","exports":{"browser":"./b.js","import":"./n.js"}}`,
			"node_modules/ws/n.js":         `export default "Node's"`,
			"node_modules/ws/b.js":         `throw 1`,
		}, "Node's"},
		"a module package sees CommonJS as Node does": {files{
			"main.ts":                     `import m from "m"; console.log(m)`,
			"node_modules/m/package.json": `{"type":"module"}`,
			"node_modules/m/index.js":     `import c from "c"; export default c.default`,
			"node_modules/c/index.js":     `exports.__esModule = true; exports.default = "inner"`,
		}, "inner"},
		"pnpm's links": {files{
			"main.ts":        `import a from "a"; console.log(a)`,
			"node_modules/a": "-> $DIR/node_modules/.pnpm/a/node_modules/a",
			"node_modules/.pnpm/a/node_modules/a/index.js": `module.exports = require("b")`,
			"node_modules/.pnpm/a/node_modules/b/index.js": `module.exports = "b"`,
		}, "b"},
		"tsconfig": {files{
			"main.ts": `import v from "@/v"; console.log(v)`,
			"tsconfig.json": "\ufeff{ // comment\n\"extends\": [\"./conf/base\", \"absent\"], " +
				"\"compilerOptions\": {\"jsxFactory\": \"h\",},}",
			"conf/base.json": `{"compilerOptions":{"jsx":"react","paths":{"@/*":["../src/*"]}}}`,
			"src/v.tsx":      `const h = (tag: string) => tag; export default <b/>`,
		}, "b"},
		"Deno's import map": {files{
			"main.ts": `import a from "@/a.ts"; import b from "b"; import p from "alias"; import x from "alias/x";
				import j from "j"; import {sep} from "paths"
				console.log(a, b, p, x, j, sep)`,
			"deno.jsonc": `{"imports": {"@/": "./src/", "b": "./src/b.ts", "alias": "npm:p@^1", "j": "jsr:@j/j",
				"paths": "node:path",}} // comment`,
			"tsconfig.json": `{}`, "src/a.ts": `export default "a"`, "src/b.ts": `export default "b"`,
			"node_modules/p/index.js": `module.exports = require("b")`, "node_modules/p/x.js": `module.exports = "x"`,
			"node_modules/b/index.js": `module.exports = "unmapped"`,
			"node_modules/j/index.js": `module.exports = "installed"`,
		}, "a b unmapped x installed /"},
		"computed imports": {files{
			"main.ts": "const l = 'de'; console.log((await import(`./l/${l}.json`)).default, " +
				"'import(\"./l/\" + x) require(\"./l/\" + x)'," +
				"await import('./l/' + l + 'x').catch(e => e.code))",
			"l/de.json": `"hallo"`, "l/README": "not code",
		}, `hallo import("./l/" + x) require("./l/" + x) ERR_MODULE_NOT_FOUND`},
		"a dynamic remote import rejects": {files{
			"main.ts": `await import("https://example.test/a.js").catch(e => console.log(e.message))`,
		}, "Importing from 'https://' is not allowed. Only local file imports are permitted."},
		"a lone module keeps its const, its names and its import.meta": {files{
			"main.ts": `import {sep} from "node:path"; let early; try { late } catch (e) { early = e.name };
				const late = 1
				class A { static self = () => A }; console.log(early, A.name, import.meta.main, __dirname + sep)`,
		}, "ReferenceError A true /bundle/"},
		"a lone CommonJS module": {files{"main.ts": `module.exports = 1; console.log(require("path").sep)`}, "/"},
		"names survive": {files{
			"main.ts": `import {A as B} from "./a.ts"; class A { static self = () => A };
				console.log(A.name, B.name)`, "a.ts": `export class A {}`,
		}, "A A"},
		"names survive, and text that looks like code is left alone": {files{
			"main.ts": `import * as a from "./a.ts"; import c from "./c.cjs"; class Sha256 extends Error {};
				function f() {}; class G { static name() {} }
				const text = ` + "`\nvar _Sha2562 = class {\nfunction f3() {`" + `
				console.log([Sha256, a.Sha256, f, a.f, c].map(x => x.name).join(), typeof G.name, typeof a.G.name,
					text.length)`,
			"a.ts": `export class Sha256 { static one = new Sha256() }; export function f() {};
				export class G { static name() {} }`,
			"c.cjs": `class Sha256 {}; module.exports = Sha256`,
		}, "Sha256,Sha256,f,f,Sha256 function function 39"},
		"BOM, CRLF, shebang and UTF-16": {files{
			"main.ts": "\ufeff#!/usr/bin/env x\r\nimport './w.js'\r\n",
			"w.js":    "\xff\xfe" + strings.Join(strings.Split("console.log(1)", ""), "\x00") + "\x00",
		}, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			program, err := bundle.FromFile(filepath.Join(write(t, c.tree), "main.ts"), bundle.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if got := run(t, program); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestErrorsHaveFileAndPlace(t *testing.T) {
	for source, want := range map[string]string{
		"let a = 1;\nlet é = ;":             "main.ts:2:9: Unexpected \";\"\n    let é = ;\n            ^",
		"function f() {\n  import.meta.url": "main.ts:2:1: Unexpected end of file",
		`import "./gone.ts"`:                `main.ts:1:8: cannot find the module "./gone.ts"`,
		`import "left-pad"`:                 `main.ts:1:8: cannot find the package "left-pad"`,
		`import {b} from "./a.ts"; b()`:     `main.ts:1:9: No matching export in "a.ts" for import "b"`,
		`import "https://deno.land/std/mod.ts"`: "main.ts:1:8: Importing from 'https://' is not allowed. Only local " +
			"file imports are permitted.",
		`import "HTTP://example.test/mod.ts"`: "Importing from 'http://' is not allowed",
		`import "data:text/javascript,1"`:     "Importing from 'data:' is not allowed",
		`import "./bad.wasm"`:                 "main.ts:1:8: bad.wasm is not a WebAssembly module",
		`import "broken"`:                     "node_modules/broken/package.json:2:1: invalid character",
		`import "./fifo.js"`:                  "fifo.js is not a regular file",
	} {
		dir := write(
			t,
			files{
				"main.ts":                          source,
				"a.ts":                             "export const a = 1",
				"bad.wasm":                         compiler.AddWasm[:20],
				"node_modules/broken/package.json": "{\nx",
			},
		)
		if err := syscall.Mkfifo(filepath.Join(dir, "fifo.js"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := bundle.FromFile(filepath.Join(dir, "main.ts"), bundle.Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", source, err, want)
		}
	}
}

func outsiders() files {
	return files{
		"secret.json": `"SECRET"`, "tsconfig.json": "SECRET", "node_modules/up/index.js": `"SECRET"`,
		"secret.map": `{"version":3,"sources":["SECRET"],"mappings":"AAAA"}`, "app/package.json": "{}",
	}
}

func TestNothingOutsideTheRootIsRead(t *testing.T) {
	for name, tree := range map[string]files{
		"relative":      {"main.ts": `import "../secret.json"`},
		"absolute":      {"main.ts": `import "$DIR/secret.json"`},
		"file URL":      {"main.ts": `import "file://$DIR/secret.json"`},
		"dynamic":       {"main.ts": `import("../secret.json")`},
		"escaped":       {"main.ts": `import "./%2e%2e/secret.json"`},
		"link":          {"main.ts": `import "./a.json"`, "a.json": "-> ../secret.json"},
		"linked entry":  {"main.ts": "-> ../secret.json"},
		"linked folder": {"main.ts": `import "up"`, "node_modules": "-> ../node_modules"},
		"main":          {"main.ts": `import "p"`, "node_modules/p/package.json": `{"main":"../../../secret.json"}`},
		"exports": {"main.ts": `import "p"`,
			"node_modules/p/package.json": `{"exports":"./../../../secret.json"}`},
		"package.json": {"main.ts": `import "p"`, "node_modules/p/package.json": "-> ../../../secret.json"},
		"extends":      {"main.ts": ``, "tsconfig.json": `{"extends":"../tsconfig.json"}`},
		"paths": {"main.ts": `import "s"`,
			"tsconfig.json": `{"compilerOptions":{"paths":{"s":["../secret.json"]}}}`},
	} {
		all := outsiders()
		for file, content := range tree {
			all["app/"+file] = content
		}
		_, err := bundle.FromFile(filepath.Join(write(t, all), "app/main.ts"), bundle.Options{})
		if err == nil || !strings.Contains(err.Error(), "outside the source root") ||
			strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWhatIsOutOfReachLeavesNoTrace(t *testing.T) {
	const up = "../../../../../../../../.."
	for _, source := range []string{
		"f()\n//# sourceMappingURL=../secret.map",
		"f()\n//# sourceMappingURL=file://$DIR/secret.map",
		"f() /*# sourceMappingURL=file://$DIR/secret.map */; g()",
		`import("up")`,
		"import(`../${f()}.json`)",
		`require("../" + f())`,
		`import(("` + up + `$DIR/" + f()))`,
		`import(("` + strings.Repeat("../", 300) + `$DIR/" + f() + ".json"))`,
	} {
		tree := outsiders()
		tree["app/main.ts"] = source
		dir := write(t, tree)
		fromFile, fileErr := bundle.FromFile(filepath.Join(dir, "app/main.ts"), bundle.Options{})
		fromText, textErr := bundle.FromText("main.ts", strings.ReplaceAll(source, "$DIR", dir), bundle.Options{})
		for program, err := range map[*bundle.Program]error{fromFile: fileErr, fromText: textErr} {
			if err != nil && err.Error() != compiler.ErrComputedImport.Error() {
				t.Errorf("%.60s: %v", source, err)
			} else if err == nil && strings.Contains(string(program.Code)+string(program.SourceMap), "SECRET") {
				t.Errorf("%.60s: leaked into\n%s%s", source, program.Code, program.SourceMap)
			}
		}
	}
}

func TestFindRoot(t *testing.T) {
	dir := write(
		t,
		files{
			"package.json":         "{}",
			"home/package.json":    "{}",
			"home/a/b/x":           "",
			"home/p/manifest.json": "",
			"home/p/src/x":         "",
		},
	)
	t.Setenv("HOME", filepath.Join(dir, "home"))
	for from, want := range map[string]string{"home/a/b": "home/a/b", "home/p/src": "home/p", "home": "home"} {
		if got := bundle.FindRoot(filepath.Join(dir, from), ""); got != filepath.Join(dir, want) {
			t.Errorf("from %s: got %s, want %s", from, got, want)
		}
	}
}

func TestFilesSourcesAndInputs(t *testing.T) {
	dir := write(t, files{
		"src/main.ts":     `import "../lib/a b.ts"; import "../dist/c.js"; console.log(1)`,
		"lib/a b.ts":      "console.log(2)",
		".env":            "KEY=1",
		"dist/c.js":       "console.log(3)\n//# sourceMappingURL=maps/c.map",
		"dist/maps/c.map": `{"version":3,"sources":["../../lib/c.ts"],"mappings":"AAAA"}`,
	})
	var inputs []string
	program, err := bundle.FromFile(
		filepath.Join(dir, "src/main.ts"),
		bundle.Options{SourceRoot: dir, OnInput: func(file string) { inputs = append(inputs, file) }},
	)
	if err != nil {
		t.Fatal(err)
	}
	if program.Entry != "src/main.ts" || len(program.Files) != 3 ||
		string(program.Files["lib/a b.ts"]) != "console.log(2)" {
		t.Errorf("entry %s, files %q", program.Entry, program.Files)
	}
	var sourceMap struct{ Sources []string }
	err = json.Unmarshal(program.SourceMap, &sourceMap)
	if err != nil || !slices.Equal(sourceMap.Sources, []string{"lib/a b.ts", "lib/c.ts", "src/main.ts"}) {
		t.Errorf("sources %q, %v", sourceMap.Sources, err)
	}
	for _, name := range []string{"lib/a b.ts", "src/main.ts", "tsconfig.json"} {
		if !slices.Contains(inputs, filepath.Join(dir, name)) {
			t.Errorf("%s is not among the inputs %q", name, inputs)
		}
	}
}

func TestBuiltInsStayExternal(t *testing.T) {
	program, err := bundle.FromText(
		"a.js",
		`import "fs/promises"; import "node:os"; import "thunder:http"; import "tide"`,
		bundle.Options{},
	)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"node:fs/promises", "node:os", "thunder:http", "tide"} {
		if !strings.Contains(string(program.Code), `import "`+name+`"`) {
			t.Errorf("no import of %s in %s", name, program.Code)
		}
	}
	_, err = bundle.FromText("a.js", `import "tide"; import "fs"`, bundle.Options{Workflow: true})
	if err == nil || !strings.HasPrefix(err.Error(), "a.js:1:23: Importing from 'node:fs' is not allowed") {
		t.Errorf("in a workflow: %v", err)
	}
}

func BenchmarkSmallFile(b *testing.B) {
	file := filepath.Join(
		write(b, files{"hello.ts": `const name: string = "world"; console.log("hello", name)`}),
		"hello.ts",
	)
	for b.Loop() {
		if _, err := bundle.FromFile(file, bundle.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
