// Evaluates JavaScript and TypeScript for supervisor.js. V8's own REPL mode gives top-level await, and declarations
// that last and can be made again.
const { writeSync } = require("node:fs");
const { Session } = require("node:inspector");
const { createRequire, stripTypeScriptTypes } = require("node:module");
const net = require("node:net");
const readline = require("node:readline");
const { inspect, types } = require("node:util");
const { Worker } = require("node:worker_threads");

const [language, mark] = process.argv.splice(1);
process.execArgv = []; // or a fork would run this program again
const mostJSON = 4 << 20;
const AsyncFunction = (async () => {}).constructor;
const session = new Session();
session.connect();

function writeAll(descriptor, bytes) {
  for (let written = 0; written < bytes.length; ) {
    try {
      written += writeSync(descriptor, bytes, written);
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
}

// Writes wait, since a loop that prints never lets a queue drain. They have no state for an interrupt to spoil.
for (const stream of [process.stdout, process.stderr]) {
  stream.write = (data, ...others) => {
    const encoding = others.find((other) => typeof other === "string");
    writeAll(stream.fd, Buffer.from(data, encoding));
    if (typeof others.at(-1) === "function") process.nextTick(others.at(-1), null);
    return true;
  };
}
const writeOut = (text) => writeAll(1, Buffer.from(text));
const writeErr = (text) => writeAll(2, Buffer.from(text));
const emit = (event) => writeOut(mark + JSON.stringify(event) + "\n");

let current;
// The number of the current run, which is negative while it is being broken off, and otherwise 0.
const running = new Int32Array(new SharedArrayBuffer(4));

const post = (method, parameters) =>
  new Promise((resolve, reject) => {
    session.post(method, parameters, (error, reply) => (error ? reject(error) : resolve(reply)));
  });

/** Turns the inspector's handle of a value into the value, in an array so that a promise is not awaited. */
async function valueOf({ objectId, unserializableValue, value }) {
  const { result: global } = await post("Runtime.evaluate", { expression: "globalThis", objectGroup: "run" });
  await post("Runtime.callFunctionOn", {
    objectId: global.objectId,
    functionDeclaration: "function (value) { this[Symbol.for('kernel')].passed.push(value) }",
    arguments: [{ objectId, unserializableValue, value }],
  });
  return kernel.passed.splice(0);
}

function parses(code) {
  try {
    return Boolean(new AsyncFunction(code));
  } catch {
    return false;
  }
}

const importStatement = /\bimport\b\s*(?:([\w$\s,*{}]+?)\s*from\s*)?(["'][^"'\n]+["'])(?:\s*with\s*(\{[^}]*\}))?/;
const exportKeyword = /\bexport\s+(?=(?:const|let|var|function|class|async)\b)/;
const moduleSyntax = new RegExp(`${importStatement.source}|${exportKeyword.source}`, "g");
const importCall = /(?<![.#\w$])import(?=\s*\()/g;
const loader = 'globalThis[Symbol.for("kernel")].load';

function importAsDeclarations(clause = "", specifier, attributes = "{}") {
  const load = `await ${loader}(${specifier}, { with: ${attributes} })`;
  const [, defaultName] = clause.match(/^([\w$]+)/) ?? [];
  const [, namespace] = clause.match(/\*\s*as\s+([\w$]+)/) ?? [];
  const [, names] = clause.match(/\{(.*)\}/s) ?? [];
  const targets = [defaultName && `{ default: ${defaultName} }`, namespace, names && `{${names}}`];
  const declarations = targets.filter(Boolean).map((to) => `const ${to.replace(/\s+as\s+/g, ": ")} = ${load};`);
  return `;${declarations.join("").replaceAll("\n", " ") || `void (${load});`}`;
}

/** Rewrites imports and exports, and keeps the lines' numbers. A match is a statement if what is before it parses. */
function asScript(code) {
  let script = "";
  let copied = 0;
  for (const { 0: text, 1: clause, 2: specifier, 3: attributes, index } of code.matchAll(moduleSyntax)) {
    const before = script + code.slice(copied, index);
    const isInLineComment = parses(before + "@");
    if (!parses(before) || isInLineComment) continue;
    script = before + (specifier ? importAsDeclarations(clause, specifier, attributes) : "");
    script += text.replace(/[^\n]/g, "");
    copied = index + text.length;
  }
  return script + code.slice(copied);
}

/** What the inspector evaluates has no import(). A match is code, and not text, if a stray sign there is an error. */
function withLoader(script) {
  return script.replace(importCall, (keyword, index) => {
    const parsesWith = (text) => parses(script.slice(0, index) + text + script.slice(index + keyword.length));
    return !parsesWith("@") && parsesWith(loader) ? loader : keyword;
  });
}

function jsonOf(value) {
  const isPlain = Array.isArray(value) || (value && Object.getPrototypeOf(value) === Object.prototype);
  try {
    const text = isPlain ? JSON.stringify(value) : undefined;
    return text?.length <= mostJSON ? JSON.parse(text) : undefined;
  } catch {
    return undefined; // the text still shows it
  }
}

function resultOf(value) {
  const text = typeof value === "string" ? value : inspect(value);
  return { type: "result", is_main_result: true, text, json: jsonOf(value) };
}

function errorOf(thrown) {
  if (!types.isNativeError(thrown) && !(thrown instanceof Error)) {
    const value = typeof thrown === "string" ? thrown : inspect(thrown);
    return { type: "error", name: "Error", value, traceback: `Uncaught ${inspect(thrown)}` };
  }
  const isOurs = (line) => /^\s+at .*(\[eval\]|node:inspector|node:internal\/readline)/.test(line);
  const lines = String(thrown.stack).split("\n");
  const traceback = lines.slice(0, lines.some(isOurs) ? lines.findIndex(isOurs) : undefined).join("\n");
  return { type: "error", name: String(thrown.name), value: String(thrown.message), traceback };
}

async function evaluate(run, code) {
  const script = withLoader(asScript(language === "typescript" ? stripTypeScriptTypes(code) : code));
  const expression = `${script}\n//# sourceURL=${run.name}`;
  const reply = await post("Runtime.evaluate", { expression, replMode: true, awaitPromise: true, objectGroup: "run" });
  const [outcome] = await valueOf(reply.exceptionDetails?.exception ?? reply.result);
  if (reply.exceptionDetails) throw outcome;
  const value = types.isPromise(outcome) ? await outcome : outcome;
  return value === undefined ? undefined : resultOf(value);
}

function start({ number, code, env }) {
  const replaced = Object.keys(env ?? {}).map((name) => [name, process.env[name]]);
  const run = { number, name: `<run-${number}>`, timers: [], replaced };
  current = run;
  Atomics.store(running, 0, number);
  Object.assign(process.env, env);
  evaluate(run, code)
    .catch(errorOf)
    .then((event) => finish(run, event));
}

function finish(run, event) {
  if (run !== current) return;
  // A break that is on its way must not hit the next run. Another interrupt follows it.
  if (Atomics.compareExchange(running, 0, run.number, 0) !== run.number) return;
  current = undefined;
  for (const [name, value] of run.replaced) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  session.post("Runtime.releaseObjectGroup", { objectGroup: "run" });
  if (event) emit(event);
  writeOut(mark + "\n");
  writeErr(mark + "\n");
}

// Nothing cancels a promise. An interrupt clears the timers that the run's own code set, which ends a loop that sleeps.
for (const name of ["setTimeout", "setInterval"]) {
  globalThis[name] = new Proxy(globalThis[name], {
    apply(set, _, args) {
      const timer = set(...args);
      if (current && new Error().stack.includes(current.name)) current.timers.push(new WeakRef(timer));
      return timer;
    },
  });
}

function interrupt() {
  current?.timers.forEach((timer) => clearTimeout(timer.deref()));
  if (current) finish(current);
}

// A busy loop never reads of its interrupt. So another thread ends whatever JavaScript runs, when descriptor 4 gives
// it the number of the current run.
function breakLoops() {
  const { workerData: running } = require("node:worker_threads");
  const session = new (require("node:inspector").Session)();
  const input = new (require("node:net").Socket)({ fd: 4 });
  const numbers = require("node:readline").createInterface({ input });
  numbers.on("line", (line) => {
    const number = Number(line);
    if (Atomics.compareExchange(running, 0, number, -number) !== number) return;
    session.connectToMainThread();
    session.post("Runtime.terminateExecution", () => {
      session.disconnect();
      Atomics.store(running, 0, number);
    });
  });
}
new Worker(`(${breakLoops})()`, { eval: true, execArgv: [], workerData: running }).unref();

process.on("SIGINT", () => {}); // it is for subprocesses
process.on("uncaughtException", (error) => writeErr(`Uncaught ${errorOf(error).traceback}\n`));
process.removeAllListeners("warning"); // that the stripping of types is experimental

const kernel = { passed: [], load: (specifier, options) => import(specifier, options) };
globalThis[Symbol.for("kernel")] = kernel;
globalThis.require = createRequire(process.cwd() + "/");
const requests = readline.createInterface({ input: new net.Socket({ fd: 3 }) });
requests.on("line", (line) => (line ? start(JSON.parse(line)) : interrupt()));
requests.on("close", () => process.exit());
