// The kernel of JavaScript, TypeScript and bash. kernel.go has the protocol. Its arguments are the language and the
// source of an evaluator, which is a child process, so that no code can keep this one from hearing of an interrupt.
//
// The evaluator reads requests from descriptor 3, and writes events to its standard output, each as a line that starts
// with the mark. It ends a run with a mark and nothing else, on both streams.
const { spawn } = require("node:child_process");
const crypto = require("node:crypto");
const net = require("node:net");
const os = require("node:os");

const [language, evaluatorSource] = process.argv.slice(1);
const secret = Buffer.from(process.env.NATIVESANDBOX_KERNEL_SECRET + "\n");
delete process.env.NATIVESANDBOX_KERNEL_SECRET;
const stuckStatus = 75;
const stuckMs = 10_000;
const interruptMs = 500;
const mark = "\x1e" + crypto.randomUUID();

function fail(message) {
  console.error(message);
  process.exit(1);
}

if (language === "typescript" && !require("node:module").stripTypeScriptTypes) {
  fail(`TypeScript needs Node.js 22.13 or later, and the sandbox has ${process.version}`);
}

const bash = {
  command: ["bash", "-c", evaluatorSource, "bash", mark],
  encode: ({ code, env }) => {
    const variables = Object.entries(env ?? {}).map(([name, value]) => `${name}=${value}`);
    return [variables.length, ...variables, code.replaceAll("\0", "")].join("\0") + "\0";
  },
  interruption: "", // the signal is enough
};
const node = {
  // An interrupt can end a callback before Node has noted that it did, which that check would take for corruption.
  command: [process.execPath, "--no-force-async-hooks-checks", "-e", `{${evaluatorSource}}`, language, mark],
  encode: (request) => JSON.stringify(request) + "\n",
  interruption: "\n", // unlike a signal, it cannot be heard after the next request
};
const { command, encode, interruption } = language === "bash" ? bash : node;
const stdio = ["ignore", "pipe", "pipe", "pipe", "pipe"];
const evaluator = spawn(command[0], command.slice(1), { stdio, detached: true });
const [, stdout, stderr, requests, breaker] = evaluator.stdio;

const waiting = [];
let current;
let count = 0;

function send(event) {
  const connection = current?.connection;
  if (!connection?.writable || connection.write(JSON.stringify(event) + "\n")) return;
  stdout.pause();
  stderr.pause();
}

function resume() {
  stdout.resume();
  stderr.resume();
}

/** How much of the end of a text may be the start of a mark. */
function partialMark(text) {
  const start = text.lastIndexOf(mark[0]);
  return start >= 0 && mark.startsWith(text.slice(start)) ? text.length - start : 0;
}

function relay(stream, type) {
  let held = "";
  let event; // the parts of one, while its line has not ended
  stream.setEncoding("utf8").on("data", (text) => {
    text = held + text;
    held = "";
    while (text) {
      const end = text.indexOf(event ? "\n" : mark);
      if (event && end < 0) return event.push(text);
      if (event) {
        take(event.join("") + text.slice(0, end), type);
        event = undefined;
        text = text.slice(end + 1);
        continue;
      }
      const plain = end < 0 ? text.length - partialMark(text) : end;
      if (plain > 0) send({ type, text: text.slice(0, plain) });
      if (end < 0) return (held = text.slice(plain));
      event = [];
      text = text.slice(end + mark.length);
    }
  });
}

function take(line, stream) {
  if (line) {
    try {
      send(JSON.parse(line));
    } catch {
      send({ type: "stderr", text: "[a result was lost, because a background process wrote into it]\n" });
    }
    return;
  }
  current?.open.delete(stream);
  if (current?.open.size !== 0) return;
  send({ type: "end_of_execution" });
  clearInterval(current.interrupts);
  current.connection.end();
  current = undefined;
  resume();
  startNext();
}

function startNext() {
  if (current || waiting.length === 0) return;
  current = waiting.shift();
  send({ type: "number_of_executions", execution_count: ++count });
  requests.write(encode({ ...current.request, number: count }));
}

function signal(name) {
  if (evaluator.exitCode === null && evaluator.signalCode === null) process.kill(-evaluator.pid, name);
}

function interrupt(run) {
  const leftAt = performance.now();
  resume();
  requests.write(interruption);
  signal("SIGINT");
  run.interrupts = setInterval(() => {
    if (performance.now() - leftAt > stuckMs && waiting.length > 0) {
      signal("SIGKILL");
      process.exit(stuckStatus);
    }
    breaker.write(`${count}\n`);
    requests.write(interruption);
    signal("SIGINT");
  }, interruptMs);
}

function admit(connection) {
  const run = { connection, open: new Set(["stdout", "stderr"]) };
  const parts = [];
  let size = 0;
  connection.setTimeout(stuckMs, () => connection.destroy());
  connection.on("error", () => {}); // it closes too
  connection.on("drain", resume);
  connection.on("close", () => {
    if (run === current) interrupt(run);
    if (waiting.includes(run)) waiting.splice(waiting.indexOf(run), 1);
  });
  connection.on("data", (data) => {
    const isProven = size >= secret.length;
    parts.push(data);
    size += data.length;
    if (size < secret.length) return;
    if (!isProven && !crypto.timingSafeEqual(Buffer.concat(parts, secret.length), secret)) return connection.destroy();
    connection.setTimeout(0);
    if (size === secret.length || data.at(-1) !== 0x0a) return;
    run.request = JSON.parse(Buffer.concat(parts.splice(0)).subarray(secret.length));
    waiting.push(run);
    startNext();
  });
}

relay(stdout, "stdout");
relay(stderr, "stderr");
for (const pipe of [requests, breaker]) pipe.on("error", () => {}); // the exit says more
evaluator.on("error", (error) => fail(`cannot start ${command[0]}: ${error.code}`));
evaluator.on("exit", (status, signal) => {
  // Its last words may still be in the pipes, which what it started can hold open for ever.
  setTimeout(() => process.exit(status ?? 128 + os.constants.signals[signal]), 100);
});
evaluator.on("spawn", () => {
  const server = net.createServer({ noDelay: true }, admit);
  server.listen(0, "127.0.0.1", () => process.stdout.write(`${server.address().port}\n`));
});
