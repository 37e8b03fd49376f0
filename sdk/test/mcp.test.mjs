// Drives `nativesandbox mcp` with the official client. integration/mcp_test.go runs it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const cli = (...args) => execFileSync("nativesandbox", args, { encoding: "utf8" });

async function connect(t, ...flags) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: "nativesandbox", args: ["mcp", ...flags], env: process.env }),
  );
  t.after(() => client.close());
  const { tools } = await client.listTools(); // from here on the client checks each result against its schema
  const call = async (name, args, options) => {
    const result = await client.callTool({ name, arguments: args }, undefined, options);
    if (result.isError) throw new Error(result.content[0].text);
    return result.structuredContent;
  };
  return { client, tools, call, sh: (command, more) => call("run_command", { command, ...more }) };
}

async function eventually(done) {
  for (const deadline = Date.now() + 60_000; !(await done()); await sleep(20)) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${done}`);
  }
}

test("an agent writes, runs and reads", async (t) => {
  const { tools, call, sh } = await connect(t);
  const names = ["kill_processes", "list_files", "read_file", "run_command", "run_javascript", "write_file"];
  names.push("run_code", "list_processes", "read_process", "start_process", "stop_process");
  names.push("create_snapshot", "restore_snapshot");
  assert.deepEqual(tools.map(({ name }) => name).sort(), names.sort());
  await call("write_file", { path: "my app/shout.sh", content: 'tr a-z A-Z >out; echo "$X" >&2; exit 3' });
  const ended = await sh("sh shout.sh", { cwd: "my app", stdin: "hello", env: { X: "$(id)" } });
  assert.deepEqual([ended.exitCode, ended.reason, ended.stderr], [3, "exited", "$(id)\n"]);
  assert.deepEqual(await call("read_file", { path: "/workspace/my app/out" }), { content: "HELLO", encoding: "utf8" });
  await call("write_file", { path: "raw", content: "AP8=", encoding: "base64" });
  assert.deepEqual(await call("read_file", { path: "raw" }), { content: "AP8=", encoding: "base64" });
  assert.deepEqual(
    (await call("list_files", {})).entries.map(({ name, type }) => `${name} ${type}`),
    ["my app directory", "raw file"],
  );
  assert.equal((await call("run_javascript", { code: "const n: number = 6; console.log(n * 7)" })).stdout, "42\n");
});

test("commands run in bash, and in sh once there is none", async (t) => {
  const { call, sh } = await connect(t);
  assert.equal((await sh("a=({1..3}); [[ -n $BASH ]] && echo ${a[2]}")).stdout, "3\n");
  const { id } = await call("start_process", { command: "echo {a,b}" });
  assert.equal((await call("read_process", { id, waitMs: 60_000 })).stdout, "a b\n");
  assert.equal((await sh('chmod -x "$BASH"')).exitCode, 0);
  assert.equal((await sh("echo $0")).stdout, "sh\n");
});

test("an image is read as one, whatever its name", async (t) => {
  const { client, call, sh } = await connect(t);
  const read = async (path) => (await client.callTool({ name: "read_file", arguments: { path } })).content;
  const images = {
    "image/png": "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
    "image/jpeg": "/9j/4AAQSkZJRgABAQAAAQABAAD/wAALCAABAAEBAREA/9k=",
    "image/gif": "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7",
    "image/webp": "UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==",
  };
  for (const [mimeType, data] of Object.entries(images)) {
    await call("write_file", { path: "plot", content: data, encoding: "base64" });
    assert.deepEqual(await read("plot"), [{ type: "image", mimeType, data }]);
  }
  await sh("truncate -s 4M plot; echo GIF89a is a format >text.gif");
  assert.match((await read("plot"))[0].text, /too large to show/);
  assert.match((await read("text.gif"))[0].text, /is a format/);
});

test("a long call reports progress to a client that asks for it", async (t) => {
  const { call, sh } = await connect(t);
  const seen = [];
  let touched;
  const onprogress = ({ progress }) => {
    if (seen.push(progress) === 2) touched = sh("touch seen");
  };
  const command = "until test -e seen; do sleep 0.1; done";
  const ended = await call("run_command", { command, timeoutMs: 30_000 }, { onprogress });
  await touched; // or the session's end would reject it
  assert.equal(ended.reason, "exited");
  assert.ok(seen[0] < seen[1]);
});

test("no argument raises a ceiling", async (t) => {
  const { call, sh } = await connect(t, "--memory", "128MiB", "--timeout", "3s", "--cpu-time-limit-ms", "200");
  assert.equal((await sh("cat /sys/fs/cgroup/memory.max; grep -c : /proc/net/dev")).stdout, "134217728\n1\n");
  for (const more of [{ memory: "1GiB" }, { network: "bridge" }, { sandbox: "other" }])
    await assert.rejects(sh("true", more), /additional properties/);
  for (const timeoutMs of [3001, -1]) await assert.rejects(sh("true", { timeoutMs }), /ceiling/);
  await assert.rejects(call("run_javascript", { code: "1", timeoutMs: 60_001 }), /ceiling/);
  assert.equal((await sh("sleep 600", { timeoutMs: 0 })).reason, "timeout");
  assert.equal((await call("run_javascript", { code: "for (;;);" })).reason, "cpu-limit");
});

test("no argument reaches a host path", async (t) => {
  const { call, sh } = await connect(t);
  const hostFile = fileURLToPath(new URL("../package.json", import.meta.url));
  const before = readFileSync(hostFile, "utf8");
  for (const path of [hostFile, `../..${hostFile}`, "/workspace2/x"]) {
    await assert.rejects(call("read_file", { path }), /outside the workspace/);
    await assert.rejects(call("list_files", { path }), /outside the workspace/);
  }
  await sh('ln -s "$F" link; mkfifo pipe', { env: { F: hostFile } });
  await assert.rejects(call("read_file", { path: "link" }), /no such file/);
  await assert.rejects(call("read_file", { path: "pipe" }), /not a plain file/);
  const imported = await call("run_javascript", { code: `import p from ${JSON.stringify(hostFile)}; console.log(p)` });
  assert.deepEqual([imported.exitCode, imported.stdout], [1, ""]);
  assert.equal(readFileSync(hostFile, "utf8"), before);
});

test("output, files and listings are capped", async (t) => {
  const { call, sh } = await connect(t, "--max-output", "1KiB");
  const { stdout, truncated } = await sh(
    "seq 100000 | tee long; truncate -s 1T sparse; mkdir many; cd many; touch $(seq 100)",
  );
  assert.ok(truncated && stdout.length < 1100);
  assert.match(stdout, /^1\n2\n.*\[587871 bytes left out\].*\n100000\n$/s);
  const part = await call("read_file", { path: "long" });
  assert.deepEqual([part.content.length, part.nextOffset], [1024, 1024]);
  assert.equal((await call("read_file", { path: "sparse", offset: 2 ** 40 - 3 })).content, "AAAA");
  const names = new Set();
  for (let offset = 0, page; offset !== undefined; offset = page.nextOffset) {
    page = await call("list_files", { path: "many", offset });
    assert.ok(JSON.stringify(page).length < 1100);
    page.entries.forEach(({ name }) => names.add(name));
  }
  assert.equal(names.size, 100);
});

test("a cancelled call, kill_processes and the session's end leave nothing running", async (t) => {
  const { client, call, sh } = await connect(t);
  const sleeping = async () => /sleep/.test((await sh("cat /proc/[0-9]*/comm")).stdout);
  const controller = new AbortController();
  const cancelled = assert.rejects(call("run_command", { command: "sleep 600" }, { signal: controller.signal }));
  await eventually(sleeping);
  controller.abort();
  await cancelled;
  await eventually(async () => !(await sleeping()));
  await sh("sleep 600 &");
  await eventually(sleeping);
  await call("kill_processes", {});
  assert.ok(!(await sleeping()));
  const cutOff = sh("sleep 600").catch(() => {});
  await eventually(sleeping);
  await client.close();
  await cutOff;
  await eventually(() => JSON.parse(cli("ls", "--json")).length === 0);
});

test("--sandbox keeps the files and the limits of a named sandbox", async (t) => {
  cli("create", "kept", "--memory", "64MiB", "--network", "none");
  const { client, call } = await connect(t, "--sandbox", "kept");
  assert.match(client.getInstructions(), /64MiB.*no network/);
  await call("write_file", { path: "note", content: "still here" });
  await client.close();
  assert.equal(cli("exec", "kept", "cat", "note"), "still here");
});

test("an agent starts, reads and stops background processes", async (t) => {
  const { call, sh } = await connect(t);
  const command = 'echo "$X"; until test -e go; do sleep 0.02; done; echo done >&2';
  const { id } = await call("start_process", { command, env: { X: "up" } });
  await eventually(async () => (await call("read_process", { id })).stdout === "up\n");
  const early = await call("read_process", { id, waitMs: 20 });
  assert.deepEqual(early, { running: true, stdout: "up\n", stderr: "", nextOffset: 3 });
  await sh("touch go");
  const ended = { running: false, exitCode: 0, reason: "exited" };
  const rest = await call("read_process", { id, offset: early.nextOffset, waitMs: 50_000 });
  assert.deepEqual(rest, { ...ended, stdout: "", stderr: "done\n", nextOffset: 8 });
  assert.deepEqual((await call("list_processes", {})).processes, [{ id, command, ...ended }]);

  const flood = await call("start_process", { command: "seq 300000; exec sleep 600" });
  await eventually(async () => (await call("read_process", flood)).stdout.endsWith("300000\n"));
  await call("stop_process", flood);
  const last = await call("read_process", flood);
  assert.deepEqual([last.reason, last.truncated, last.droppedBytes > 0], ["cancelled", true, true]);
  await assert.rejects(call("read_process", { id: "nope" }), /list_processes/);
  await assert.rejects(call("read_process", { id, waitMs: 1e9 }), /ceiling/);
});
