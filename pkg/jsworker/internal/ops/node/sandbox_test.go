package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

// preamble defines `codes`, which prints how a call ends in each of its three forms, if those differ, or else once.
const preamble = `
import fs from "node:fs";
import promises from "node:fs/promises";
import { promisify } from "node:util";
const outcome = (run) => Promise.resolve().then(run).then(() => "ok", (error) => error.code);
async function codes(name, ...args) {
	const forms = [fs[name + "Sync"], promisify(fs[name]), promises[name]];
	const found = new Set();
	for (const form of forms) found.add(await outcome(() => form(...args)));
	console.log(...found);
}
`

func expect(t *testing.T, config jshost.Config, code, want string) {
	t.Helper()
	source := jstest.Source(t, preamble+code)
	if config.Source.Files != nil {
		source.Files = config.Source.Files
	}
	config.Source = source
	result := jstest.Run(t, config)
	got := strings.TrimSpace(result.Stdout)
	if got != strings.TrimSpace(want) || result.Status != 0 || result.Failure != nil {
		t.Errorf(
			"status %d, failure %v\n%s\ngot:\n%s\nwant:\n%s",
			result.Status,
			result.Failure,
			result.Stderr,
			got,
			want,
		)
	}
}

func withFiles(files map[string][]byte) jshost.Config {
	return jshost.Config{Source: jshost.Source{Files: files}}
}

func TestThereAreThreeMountsAndNothingElse(t *testing.T) {
	expect(
		t,
		withFiles(map[string][]byte{"data/a.txt": nil}),
		`console.log(...fs.readdirSync("/", { recursive: true }))`,
		"bundle dev tmp bundle/data dev/null bundle/data/a.txt",
	)
}

func TestBundleIsReadOnly(t *testing.T) {
	expect(t, withFiles(map[string][]byte{"config.json": []byte("{}")}), `
		for (const name of ["writeFile", "appendFile", "truncate", "unlink", "rm"])
			await codes(name, "/bundle/config.json", ...(name.endsWith("File") ? ["x"] : []));
		await codes("mkdir", "/bundle/a/b", { recursive: true });
		await codes("rename", "/bundle/config.json", "/tmp/a");
		await codes("open", "/bundle/config.json", "r+");
		await codes("access", "/bundle/config.json", fs.constants.W_OK);
		console.log(fs.readFileSync("file:///bundle/config.json", "utf8"));`,
		strings.Repeat("EROFS\n", 9)+"{}")
}

func TestDevNullDiscardsWritesAndReadsAsEmpty(t *testing.T) {
	expect(t, jshost.Config{}, `
		await codes("writeFile", "/dev/null", new Uint8Array(11 << 20));
		console.log(fs.readFileSync("/dev/null").length, fs.statSync("/dev/null").isCharacterDevice());`, "ok\n0 true")
}

func TestTheHostsFilesAreOutOfReach(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "secret"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, jshost.Config{}, fmt.Sprintf(`
		const folder = %q;
		fs.symlinkSync("../../..", "/tmp/up");
		for (const start of ["", "/tmp/../../..", "/tmp/up", "..\\.."])
			await codes("readFile", start + folder + "/secret");
		for (const path of ["/etc/hosts", "/tmp/../../x", "relative", "/dev/sda"]) await codes("writeFile", path, "x");
		await codes("mkdir", "/var");
		fs.mkdirSync("/tmp/" + folder.replace(/^\/tmp\//, ""), { recursive: true });
		await outcome(() => fs.writeFileSync(folder + "/written", "x"));`, folder),
		strings.Repeat("ENOENT\n", 4)+strings.Repeat("EOPNOTSUPP\n", 5))
	if _, err := os.Stat(filepath.Join(folder, "written")); err == nil {
		t.Error("a write reached the host's disk")
	}
}

func TestTheDefaultQuotasAre5And10MiB(t *testing.T) {
	expect(t, jshost.Config{}, `
		await codes("writeFile", "/tmp/a", new Uint8Array((5 << 20) + 1));
		await codes("writeFile", "/tmp/a", new Uint8Array(5 << 20));
		await codes("appendFile", "/tmp/a", "x");
		await codes("copyFile", "/tmp/a", "/tmp/b");
		await codes("writeFile", "/tmp/c", "x");
		fs.unlinkSync("/tmp/a");
		await codes("writeFile", "/tmp/c", "x");
		await codes("truncate", "/tmp/c", 2 ** 40);`, "ENOSPC\nok\nENOSPC\nok\nENOSPC\nok\nENOSPC")
}

func TestAnErrorNamesTheCallThePathAndTheQuota(t *testing.T) {
	limits := jsproto.DefaultLimits()
	limits.VFSTotalBytes = 6
	limits.VFSFileBytes = 4
	expect(t, jshost.Config{Settings: jsproto.Settings{Limits: limits}}, `
		fs.writeFileSync("/tmp/a", "1234");
		for (const text of ["ééé", "123"]) await promises.writeFile("tmp/./b",
			text).catch((error) => console.log(error.message, JSON.stringify(error)));`, `
ENOSPC: writeFile '/tmp/b': exceeds VFS per-file quota (4 bytes) `+
		`{"code":"ENOSPC","errno":28,"syscall":"writeFile","path":"/tmp/b"}
ENOSPC: writeFile '/tmp/b': exceeds VFS total quota (6 bytes) `+
		`{"code":"ENOSPC","errno":28,"syscall":"writeFile","path":"/tmp/b"}`)
}

func TestEntriesAndOpenFilesAreLimited(t *testing.T) {
	expect(t, jshost.Config{}, `
		async function until(make) {
			let count = 0;
			console.log(await outcome(() => { while (count < 20000) make(count), count++; }), count);
		}
		await until(() => fs.openSync("/dev/null"));
		await until((i) => (i % 2 ? fs.mkdirSync("/tmp/" + i) : fs.writeFileSync("/tmp/" + i, "")));`,
		"EMFILE 1024\nENOSPC 10000")
}

func TestTmpLastsOnlyAsLongAsItsIsolate(t *testing.T) {
	worker := jstest.Worker(t)
	source := jstest.Source(t, `import fs from "node:fs"; fs.writeFileSync("/tmp/once", "", { flag: "wx" });`)
	for range 2 {
		status, err := worker.RunScript(
			t.Context(),
			jshost.Config{Source: source, Settings: jsproto.Settings{Limits: jsproto.DefaultLimits()}},
		)
		if status != 0 || err != nil {
			t.Fatalf("status %d: %v", status, err)
		}
	}
}

func TestStreamsAndWatchingAreNotSupported(t *testing.T) {
	expect(t, jshost.Config{}, `
		for (const call of [fs.createReadStream, fs.createWriteStream, fs.watch, fs.watchFile, promises.watch])
			console.log(await outcome(() => call("/dev/null")));`,
		strings.Repeat("EOPNOTSUPP\n", 5))
}

func TestEachModuleLoadsAndIsFrozen(t *testing.T) {
	expect(t, jshost.Config{}, `
		import { builtinModules } from "node:module";
		const promised = "assert async_hooks buffer console crypto diagnostics_channel dns events " +
			"fs fs/promises http https module net os path " +
			"perf_hooks process punycode querystring request stream string_decoder timers " +
			"timers/promises tls url util v8 zlib " +
			"child_process cluster dgram http2 inspector readline repl sqlite test vm worker_threads";
		const open = new Map();
		function walk(value, path) {
			if (Object(value) !== value || open.has(value) || value === globalThis) return;
			open.set(value, Object.isFrozen(value) ? "" : path);
			if (!Object.isFrozen(value)) return walk(Object.getPrototypeOf(value), path + ".__proto__");
			for (const [key, { value: held, get }] of Object.entries(Object.getOwnPropertyDescriptors(value)))
				walk(held ?? get, path + "." + key);
		}
		for (const name of new Set([...promised.split(" "), ...builtinModules]))
			walk((await import("node:" + name.replace("node:", ""))).default, name);
		console.log(...[...open.values()].filter(Boolean));`, "process.argv process.stdout process.stderr")
}

func TestWhatIsUnsupportedSaysSo(t *testing.T) {
	expect(t, jshost.Config{}, `
		import { execSync } from "node:child_process";
		import { checkPrime } from "node:crypto";
		import { createServer } from "node:http";
		import { Script } from "node:vm";
		import { Worker } from "node:worker_threads";
		for (const run of [() => execSync("true"), () => checkPrime(7n), () => createServer().listen(80),
			() => new Script("1"), () => new Worker("x")]) {
			try { run(); } catch (error) { console.log(error.code, error.message); }
		}`, `
ERR_NOT_IMPLEMENTED child_process.execSync is not implemented in this runtime profile; `+
		`a function cannot start processes or threads
ERR_NOT_IMPLEMENTED crypto.checkPrime is not implemented in this runtime profile
ERR_NOT_IMPLEMENTED Server.listen in a script is not implemented in this runtime profile; `+
		"run this module with `nativesandbox serve`"+`
ERR_NOT_IMPLEMENTED vm.Script is not implemented in this runtime profile; no code can be made from text
ERR_NOT_IMPLEMENTED worker_threads.Worker is not implemented in this runtime profile; `+
		`a function cannot start processes or threads`)
}

// It works in /tmp, since the root is not writable.
func TestADirectoryCannotBeRenamedIntoItself(t *testing.T) {
	expect(t, jshost.Config{}, `
		process.chdir("/tmp");
		fs.mkdirSync("p/q", { recursive: true });
		await codes("rename", "p", "p/q/r");
		console.log(fs.readdirSync("p"));`, "EINVAL\n[ 'q' ]")
}

func TestZlibCallsAreBounded(t *testing.T) {
	const code = `
		import zlib from "node:zlib";
		const bomb = Buffer.concat(Array(17).fill(zlib.gzipSync(new Uint8Array(1 << 20))));
		console.log(await outcome(() => zlib.gzipSync(new Uint8Array((8 << 20) + 1))),
			await outcome(() => zlib.gunzipSync(bomb)));`
	expect(t, jshost.Config{}, code, "ERR_BUFFER_TOO_LARGE ERR_BUFFER_TOO_LARGE")
	options := map[string]any{"zlibMaxInputLength": 9 << 20, "zlibMaxOutputLength": 17 << 20}
	expect(t, jshost.Config{Settings: jsproto.Settings{Options: options}}, code, "ok ok")
}

func TestProcessShowsOnlyWhatItWasGiven(t *testing.T) {
	expect(t, jshost.Config{Settings: jsproto.Settings{Env: map[string]string{"A": "1"}, Args: []string{"x y"}}}, `
		process.env.B = "2";
		console.log(process.env, process.argv.slice(1), process.cwd(), global === globalThis, Reflect.set(process,
			"exit", null));
		process.stdout.write("no ");
		fs.writeSync(1, "newline");`, "{ A: '1', B: '2' } [ '/bundle/main.ts', 'x y' ] / true false\nno newline")
}

func TestHowAScriptEnds(t *testing.T) {
	const onExit = `process.on("exit", (code) => console.log("exit", code));`
	for code, want := range map[string]jstest.Result{
		onExit + `process.exitCode = 3`: {Stdout: "exit 3\n", Status: 3},
		onExit + `setTimeout(() => console.log("late"), 50000);
			try { process.exit(4) } finally { console.log("after") }`: {Stdout: "exit 4\n", Status: 4},
		`process.on("exit", () => process.exitCode = 5);
			process.exit()`: {Status: 5},
		`process.on("unhandledRejection", (reason) => console.log(reason));
			Promise.reject("handled")`: {Stdout: "handled\n"},
		`process.on("uncaughtException", (error) => console.error(error));
			process.nextTick(() => { throw "caught" })`: {Stderr: "caught\n"},
	} {
		if got := jstest.Run(t, jshost.Config{Source: jstest.Source(t, code)}); got != want {
			t.Errorf("%s\ngot %+v, want %+v", code, got, want)
		}
	}
}

func TestConsoleSendsWarningsToStderr(t *testing.T) {
	got := jstest.Run(t, jshost.Config{Source: jstest.Source(t, `
		console.info("%d", "1"); console.debug(new URL("a:b").href); console.dir("s"); console.warn(1n);
			console.assert(false, "%s", "why");
		console.assert(true); console.timeEnd("none");`)})
	if want := (jstest.Result{Stdout: "1\na:b\n's'\n", Stderr: "1n\nAssertion failed: why\n" +
		"No such timer: 'none'\n"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
