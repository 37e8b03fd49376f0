import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { AuthenticationError, CommandExitError, InvalidArgumentError, NotFoundError, TimeoutError } from "e2b";
import { call, create, eventually, request } from "./data-plane.mjs";

const pids = async (sandbox) => (await sandbox.commands.list()).map(({ pid }) => pid);

test("a command has its user, folder and variables", async (t) => {
  const sandbox = await create(t, { envs: { A: "sandbox", B: "sandbox" } });
  const run = async (command, options) => (await sandbox.commands.run(command, options)).stdout.trim();
  const who = 'echo "$(id -un) $USER $LOGNAME $HOME $PWD"';
  assert.equal(await run(who), "user user user /home/user /home/user");
  assert.equal(await run(who, { user: "root", cwd: "/tmp" }), "root root root /root /tmp");
  const variables = await run('echo "$A $B $E2B_SANDBOX $E2B_SANDBOX_ID"', { envs: { B: "$(call)" } });
  assert.equal(variables, `sandbox $(call) true ${sandbox.sandboxId}`);
  await assert.rejects(run("true", { user: "nobody-here" }), AuthenticationError);
  await assert.rejects(run("true", { cwd: "/missing" }), InvalidArgumentError);
  const failure = await sandbox.commands.run("echo out; echo érr >&2; exit 3").catch((error) => error);
  assert.ok(failure instanceof CommandExitError);
  const { exitCode, stdout, stderr, error } = failure;
  assert.deepEqual([exitCode, stdout, stderr, error], [3, "out\n", "érr\n", "exit status 3"]);
});

test("a client that reads slowly loses nothing of a flood", async (t) => {
  const sandbox = await create(t);
  const hash = createHash("sha256");
  let isFirst = true;
  const onStdout = async (text) => {
    hash.update(text);
    if (!isFirst) return;
    isFirst = false;
    // More processes than the table holds end meanwhile.
    for (let i = 0; i < 13; i++) await Promise.all(Array.from({ length: 10 }, () => sandbox.commands.run(":")));
  };
  await sandbox.commands.run("seq 3000000", { onStdout, retainOutput: false, timeoutMs: 0 });
  const { stdout } = await sandbox.commands.run("seq 3000000 | sha256sum");
  assert.equal(hash.digest("hex"), stdout.split(" ")[0]);
});

test("the end waits for the pipes to close, but not after a kill, which spares the children", async (t) => {
  const sandbox = await create(t);
  assert.equal((await sandbox.commands.run("(sleep 0.2; echo late) & echo early")).stdout, "early\nlate\n");
  const handle = await sandbox.commands.run("sleep 600 & echo $!; wait", { background: true });
  await eventually(() => handle.stdout.endsWith("\n"));
  assert.equal(await handle.kill(), true);
  await assert.rejects(handle.wait(), { exitCode: -1, error: "signal: killed" });
  await sandbox.commands.run(`kill -0 ${handle.stdout}`);
  assert.deepEqual([await pids(sandbox), await handle.kill()], [[], false]);
});

test("a process outlives its stream, and several clients follow it from when they come", async (t) => {
  const sandbox = await create(t);
  const options = { background: true, stdin: true, envs: { A: "1" }, cwd: "/tmp" };
  const first = await sandbox.commands.run("echo $$; cat", options);
  await eventually(() => first.stdout === `${first.pid}\n`);
  await first.disconnect();
  const config = { cmd: "/bin/bash", args: ["-l", "-c", "echo $$; cat"], envs: { A: "1" }, cwd: "/tmp" };
  assert.deepEqual(await sandbox.commands.list(), [{ pid: first.pid, ...config }]);

  const followers = await Promise.all([1, 2].map(() => sandbox.commands.connect(first.pid)));
  await sandbox.commands.sendStdin(first.pid, "one ");
  const input = sandbox.commands.streamInput(first.pid);
  for (const piece of ["two ", "three"]) await input.send(piece);
  await input.close();
  await sandbox.commands.closeStdin(first.pid);
  for (const follower of followers) assert.equal((await follower.wait()).stdout, "one two three");
  assert.equal((await (await sandbox.commands.connect(first.pid)).wait()).exitCode, 0, "just after its end");
  await assert.rejects(sandbox.commands.connect(999_999), NotFoundError);
  await assert.rejects(sandbox.commands.sendStdin(first.pid, "x"), NotFoundError);
  await assert.rejects(sandbox.commands.streamInput(999_999).close(), NotFoundError);
});

test("input is refused where there is none, and a large one arrives whole", async (t) => {
  const sandbox = await create(t);
  const deaf = await sandbox.commands.run("sleep 600", { background: true });
  await assert.rejects(deaf.sendStdin("x"), /takes no input/);
  const counter = await sandbox.commands.run("wc -c", { background: true, stdin: true });
  await counter.sendStdin(new Uint8Array(5 << 20));
  await assert.rejects(counter.sendStdin(new Uint8Array(13 << 20)));
  await counter.closeStdin();
  assert.equal((await counter.wait()).stdout, `${5 << 20}\n`);
});

test("the timeout of a start kills the command, and that of a connect only ends the stream", async (t) => {
  const sandbox = await create(t);
  const lasting = await sandbox.commands.run("sleep 600", { background: true, timeoutMs: 0 });
  await assert.rejects(
    async () => (await sandbox.commands.connect(lasting.pid, { timeoutMs: 300 })).wait(),
    TimeoutError,
  );
  await assert.rejects(sandbox.commands.run("sleep 600", { timeoutMs: 300 }), TimeoutError);
  await eventually(async () => (await pids(sandbox)).length === 1);
  assert.deepEqual(await pids(sandbox), [lasting.pid]);
});

test("a terminal takes input, changes its size, and is found again", async (t) => {
  const sandbox = await create(t);
  let screen = "";
  const onData = (data) => void (screen += Buffer.from(data));
  const terminal = await sandbox.pty.create({ cols: 80, rows: 24, onData });
  const type = (text) => sandbox.pty.sendInput(terminal.pid, Buffer.from(text));
  await type("stty size; echo $TERM\n");
  await eventually(() => /24 80\r\nxterm-256color/.test(screen));
  await terminal.disconnect();
  const again = await sandbox.pty.connect(terminal.pid, { onData });
  await sandbox.pty.resize(terminal.pid, { cols: 100, rows: 30 });
  await type("stty size; exit 4\n");
  await assert.rejects(again.wait(), { exitCode: 4 });
  assert.match(screen, /30 100/);
});

test("an idle stream gets keepalives, and a tag names its process", async (t) => {
  const sandbox = await create(t);
  const message = Buffer.from(JSON.stringify({ process: { cmd: "sleep", args: ["600"] }, tag: "mine" }));
  const body = Buffer.concat([Buffer.from([0, 0, 0, 0, message.length]), message]);
  const headers = { "Content-Type": "application/connect+json", "Keepalive-Ping-Interval": "1" };
  const response = await request(sandbox, "/process.Process/Start", { method: "POST", headers, body });
  let events = "";
  const reading = (async () => {
    for await (const chunk of response.body) events += Buffer.from(chunk);
  })();
  await eventually(() => events.includes("keepalive"));
  assert.equal((await sandbox.commands.list())[0].tag, "mine");
  await call(sandbox, "process.Process/SendSignal", { process: { tag: "mine" }, signal: "SIGNAL_SIGTERM" });
  await reading;
  assert.match(events, /"start".*"keepalive".*signal: terminated/s);
});

test("a pause cuts the streams and keeps the processes, and a kill is a death in flight", async (t) => {
  const sandbox = await create(t);
  const handle = await sandbox.commands.run("sleep 600", { background: true, timeoutMs: 0 });
  await sandbox.pause();
  await assert.rejects(handle.wait(), /in flight/);
  assert.equal(await sandbox.isRunning(), false);
  await assert.rejects(sandbox.commands.list(), /was not found/);
  await sandbox.connect();
  assert.equal(await sandbox.isRunning(), true);
  const again = await sandbox.commands.connect(handle.pid);
  await sandbox.kill();
  await assert.rejects(again.wait(), /in flight/);
});

test("no call works with a missing token, or with another sandbox's", async (t) => {
  const [sandbox, other] = await Promise.all([create(t), create(t)]);
  for (const token of ["", other.envdAccessToken, sandbox.trafficAccessToken]) {
    const headers = { "X-Access-Token": token };
    assert.equal((await call(sandbox, "process.Process/List", {}, headers)).code, "unauthenticated");
    assert.equal((await request(sandbox, "/files?path=/etc/passwd", { headers })).status, 401);
    assert.equal((await request(sandbox, "/health", { headers })).status, 401);
  }
});
