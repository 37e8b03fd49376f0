// What the tests do besides calling the SDK: the operator's commands, and plain HTTP.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Sandbox } from "e2b";

/** Runs the command line on the server's state folder, and returns what it printed. */
export async function cli(...args) {
  const { stdout } = await promisify(execFile)("nativesandbox", args);
  return stdout.trim();
}

/** Adds a key. By default its tenant has no ceiling on disk, under which each sandbox would take 1 GiB at once. */
export const addKey = (...args) => cli("api", "keys", "add", "--max-disk", "none", ...args);

/** Makes a control call. */
export async function call(method, path, body, apiKey = process.env.E2B_API_KEY) {
  const response = await fetch(process.env.E2B_API_URL + path, {
    method,
    headers: { "X-API-Key": apiKey },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
  const text = await response.text();
  const isJSON = response.headers.get("Content-Type") === "application/json";
  return { status: response.status, headers: response.headers, body: isJSON ? JSON.parse(text) : text };
}

/** Creates a sandbox that is killed when the test ends. */
export async function create(t, options = {}) {
  const sandbox = await Sandbox.create(options.template ?? "base", options);
  t.after(() => sandbox.kill());
  return sandbox;
}

/** Runs a command that must succeed, and returns what it printed. */
export async function run(sandbox, command, options) {
  return (await sandbox.commands.run(command, options)).stdout.trim();
}

export async function eventually(what, isDone) {
  const deadline = Date.now() + 120_000;
  while (!(await isDone())) {
    assert.ok(Date.now() < deadline, `gave up waiting until ${what}`);
    await sleep(50);
  }
}

export async function listed(options) {
  return (await Sandbox.list(options).nextItems()).map((info) => info.sandboxId);
}
