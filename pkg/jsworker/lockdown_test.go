package jsworker_test

import (
	"os"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

func expectOutput(t *testing.T, code, want string) {
	t.Helper()
	if got := strings.TrimSpace(jstest.Output(t, code)); got != strings.TrimSpace(want) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func expectFileOutput(t *testing.T, file, want string) {
	t.Helper()
	code, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	expectOutput(t, string(code), want)
}

const attempt = `const attempt = async (f) => { try { await f();
	return "allowed" } catch (e) { return e.name + ": " + e.message } };`

func TestNoRouteMakesCodeFromText(t *testing.T) {
	expectOutput(
		t,
		attempt+`
		const routes = [
			() => (0, eval)("1"), () => globalThis["eval"]("1"), () => setTimeout("1"),
			() => new Function("1"), () => Function("1"), () => Reflect.construct(Function, ["1"]),
			() => (() => {}).constructor("1"), () => (async () => {}).constructor("1"),
			() => (function* () {}).constructor("1"), () => (async function* () {}).constructor("1"),
			() => Object.getPrototypeOf((async () => {}).constructor)("1"), () => console.log.constructor("1"),
			() => ({}).constructor.constructor("1"), () => new (class extends Function {})("1"),
		];
		const said = await Promise.all(routes.map(attempt));
		console.log(said.map((text) => text.replace(/ for security.*/, "")).join("\n"));`,
		strings.Repeat(
			"Error: eval() is disabled\n",
			3,
		)+strings.Repeat(
			"Error: Function constructor is disabled\n",
			11,
		),
	)
}

func TestImportsAtRunTimeAreRefused(t *testing.T) {
	expectOutput(t, attempt+`
		for (const name of ["https://example.test/a.js", "HTTP://example.test/a.js", "data:text/javascript,1",
			"/etc/passwd", "core/native"])
			console.log((await attempt(() => import(name))).replace(/(allowed|'): .*|\. Only.*/, "$1"));`, `
TypeError: Importing from 'https://' is not allowed
TypeError: Importing from 'http://' is not allowed
TypeError: Importing from 'data:' is not allowed
Error: Cannot find module '/etc/passwd'
Error: Cannot find module 'core/native'`)
}

func TestAllThatIsReachableIsFrozen(t *testing.T) { expectFileOutput(t, "walk.js", "open: []") }

func TestGlobalsCanBeAddedButNotReplaced(t *testing.T) {
	expectOutput(t, attempt+`
		globalThis.mine = 1;
		for (const change of [() => { globalThis.Array = 1 }, () => { delete globalThis.console },
			() => { globalThis.setTimeout = 1 },
			() => { Object.prototype.polluted = 1 }, () => { Array.prototype[0] = 1 },
				() => { Array.prototype.length = 1 }, () => { JSON.parse = 1 },
			() => Object.setPrototypeOf(Array.prototype, null)])
			console.log((await attempt(change)).split(":")[0]);
		console.log(mine, "$1" in RegExp, "lastMatch" in RegExp);`, strings.Repeat("TypeError\n", 8)+"1 false false")
}

func TestOrdinaryOverridesStillWork(t *testing.T) {
	expectOutput(t, attempt+`
		function E() {}
		E.prototype = Object.create(Error.prototype); E.prototype.constructor = E; E.prototype.name = "E";
		const o = {}; o.toString = () => "ok";
		console.log(String(new E()) + " " + o, (await attempt(() => { Object.prototype.toString = 1 })).split(":")[0]);

		class Mine extends TypeError { constructor() { super(); this.name = "Mine"; this.message = "m" } }
		const promise = Promise.resolve(1); promise.catch = () => "caught";
		const iterator = Object.create(Object.getPrototypeOf(Object.getPrototypeOf([].keys())));
			iterator[Symbol.iterator] = () => [2].values();
		const f = () => {}; f.toString = () => "f"; f.bind = 3;
		Error.stackTraceLimit = 0; Error.prepareStackTrace = () => "ignored";
		console.log(String(new Mine()), new Mine() instanceof Error, promise.catch(), [...iterator][0], f + f.bind,
			new Error("e").stack.includes("main.ts"));`,
		"E ok TypeError\nMine: m true caught 2 f3 true")
}

func TestQuickRegExpMethodsAgreeWithV8s(t *testing.T) {
	expectFileOutput(t, "regexp.js", "differences: []")
}

func TestWebAssemblyCannotSwitchStacks(t *testing.T) {
	expectOutput(t, `console.log("Suspending" in WebAssembly, "promising" in WebAssembly)`, "false false")
}

func TestAnHeirMayOverrideEveryInheritedMethod(t *testing.T) {
	expectFileOutput(t, "overrides.js", "faults: []")
}

// V8 skips looking these methods up for as long as it believes that nobody has changed one.
func TestTheLanguageCallsAnHeirsOwnMethods(t *testing.T) {
	expectOutput(t, `
		class Mine extends Map {}
		Mine.prototype.get = () => 7;
		const array = [1]; array[Symbol.iterator] = function* () { yield 2 };
		const iterator = [1].values(); let left = 1; iterator.next = () => ({ value: 3, done: left-- === 0 });
		const generator = (function* () { yield 1 })();
		generator.return = () => (console.log("closed"), {});
		for (const _ of generator) break;
		const set = new Set([1]); set[Symbol.iterator] = () => [4].values();
		const regexp = /a/; regexp.exec = () => null;
		const promise = Promise.resolve(1); promise.then = (resolve) => resolve(5);
		console.log(new Mine().get(1), ...array, ...iterator, ...set, regexp.test("a"), "a".replace(regexp, "b"),
			await Promise.all([promise]));`, "closed\n7 2 3 4 false a [ 5 ]")
}

func TestProcessMayBeReplacedAndOtherGlobalsAssignedTheirOwnValue(t *testing.T) {
	expectOutput(t, attempt+`
		import real from "node:process";
		real.env = { ...real.env, A: "a" };
		globalThis.process = { env: { A: "b" } };
		globalThis.Buffer = Buffer; globalThis.global = globalThis;
		console.log(process.env.A, real.env.A, (await attempt(() => { globalThis.fetch = () => {} })).split(":")[0]);`,
		"b a TypeError")
}
