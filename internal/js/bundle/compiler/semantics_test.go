package compiler_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

func bundled(t *testing.T, entry string, tree files, options bundle.Options) *bundle.Program {
	t.Helper()
	program, err := bundle.FromFile(filepath.Join(write(t, tree), entry), options)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// Each program prints the same under Node.
func TestLinkingChangesNoMeaning(t *testing.T) {
	const sleep = `await new Promise((resolve) => setTimeout(resolve, 20));`
	for name, c := range map[string]struct {
		entry string
		tree  files
		want  string
	}{
		"the default import of CommonJS in a package of modules is its exports": {"main.js", files{
			"package.json": `{"type":"module"}`,
			"main.js":      `import d from "./a.cjs"; console.log(JSON.stringify(d))`,
			"a.cjs":        `exports.__esModule = true; exports.default = 1`,
		}, `{"__esModule":true,"default":1}`},
		"CommonJS is sloppy unless it says otherwise": {"main.cjs", files{
			"main.cjs": `with ({ n: 010 }) implicit = n;
				console.log((function (a) { a = 2; return arguments[0] })(1), implicit, this === exports,
					(function () { return this })() === globalThis, require("./strict.js"))`,
			"strict.js": `"use strict"; module.exports = (function () { return this })()`,
		}, "2 8 true true undefined"},
		"require.main is the entry": {"main.js", files{
			"main.js": "\ufeff#!/usr/bin/env node\r\n" +
				`console.log(require.main === module, module.parent, module.id, require("./a"), module.loaded)`,
			"a.js": `module.exports = [require.main === module, module.parent === require.main, __filename].join()`,
		}, "true null . false,true,/bundle/a.js false"},
		"CommonJS has no main when a module is the entry": {"main.mjs", files{
			"main.mjs": `import a from "./a.cjs"; console.log(a)`, "a.cjs": `module.exports = require.main`,
		}, "undefined"},
		"CommonJS may have a cycle, return early and compute a built-in's name": {"main.cjs", files{
			"main.cjs": `exports.first = 1; console.log(require("./b.cjs"), require("pa" + String("th")).sep)`,
			"b.cjs":    `module.exports = require("./main.cjs").first; return; module.exports = 2`,
		}, "1 /"},
		"a stack names the CommonJS file": {"main.cjs", files{
			"main.cjs":  `console.log(require("./lib/a.cjs")().split("\n")[1].trim())`,
			"lib/a.cjs": "\nmodule.exports = function make() { return new Error().stack }",
		}, "at make (lib/a.cjs:2:43)"},
		"a module that waits holds up only those that import it": {"main.mjs", files{
			"main.mjs": `import "./a.mjs"; import "./b.mjs"; import "./c.mjs"; import "./d.cjs"; console.log("main")`,
			"a.mjs":    sleep + `console.log("a")`,
			"b.mjs":    `import "./a.mjs"; console.log("b")`,
			"c.mjs":    `console.log("c")`,
			"d.cjs":    `console.log("d")`,
		}, "c\nd\na\nb\nmain"},
		"modules that wait may have a cycle": {"main.mjs", files{
			"main.mjs": `import { a } from "./a.mjs"; console.log(a); export default 1`,
			"a.mjs":    `import { b } from "./b.mjs"; export const a = b + "a"; export function f() {}`,
			"b.mjs":    `import { f } from "./a.mjs";` + sleep + `export const b = f.name + "b"`,
		}, "fba"},
		"nested and nameless functions keep their names": {"main.mjs", files{
			"main.mjs": `class Job {}; function run() {}; const next = () => {};
				console.log(Job.name, run.name, next.name, ...(({ early = () => {} }) => {
					class Job {}; function run() {}; const next = async () => {};
					return [Job, run, next, early, function* next() {}, { key: () => {} }.key].map((f) => f.name);
				})({}))`,
		}, "Job run next Job run next early next key"},
		"text that looks like naming is left alone": {"main.mjs", files{
			"main.mjs": "const f = () => / __name(f, \"f\")/.source + `${1 / 2} __name(f, \"f\")`;" +
				"console.log(f(), f.name)",
		}, `__name(f, "f")0.5 __name(f, "f") f`},
	} {
		t.Run(name, func(t *testing.T) {
			if got := run(t, bundled(t, c.entry, c.tree, bundle.Options{})); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestWhatKeepsItsNameIsNotNamedAgainAtRunTime(t *testing.T) {
	program := bundled(t, "main.ts", files{"main.ts": `export class A { static make = () => new A(); #own = () => 1 }
		export function outer(done = () => {}) {
			function inner() {}
			const arrow = (a) => a / 2, named = async function* own() {};
			return [/[)]/, { key: () => {} }, inner, arrow, named, done, function last() {}];
		}`}, bundle.Options{})
	if strings.Contains(string(program.Code), "__name(") {
		t.Errorf("a call is left:\n%s", program.Code)
	}
}

func TestAWorkflowGetsAPackagesStubsForNodesModules(t *testing.T) {
	program := bundled(t, "main.ts", files{
		"main.ts":                     `import p from "p"; console.log(p)`,
		"node_modules/p/package.json": `{"browser":{"fs":false,"./node.js":false}}`,
		"node_modules/p/node.js":      `exports.real = true`,
		"node_modules/p/index.js":     `module.exports = JSON.stringify([require("fs"), require("./node.js")])`,
	}, bundle.Options{Workflow: true})
	if got := run(t, program); got != "[{},{}]" {
		t.Error(got)
	}
}

func TestDefinedNamesAndAliasesAreReplaced(t *testing.T) {
	program := bundled(t, "src/main.ts", files{
		"package.json":            `{}`,
		"src/main.ts":             `import p from "p"; import f from "node-fetch"; console.log(p, f, BUILD)`,
		"node_modules/p/index.js": `module.exports = process.env.NODE_ENV`,
		"shims/fetch.js":          `export default "shim"`,
	}, bundle.Options{
		Define: map[string]string{"process.env.NODE_ENV": `"production"`, "BUILD": "7"},
		Alias:  map[string]string{"node-fetch": "./shims/fetch.js"},
	})
	if got := run(t, program); got != "production shim 7" {
		t.Error(got)
	}
}
