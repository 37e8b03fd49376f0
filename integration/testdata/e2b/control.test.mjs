import assert from "node:assert/strict";
import { test } from "node:test";
import { AuthenticationError, Sandbox, SandboxNotFoundError, Volume } from "e2b";
import { call, cli, create, eventually, listed } from "./operator.mjs";

const stateOf = async (id) => JSON.parse(await cli("inspect", id, "--json")).state;
const secondsLeft = async (sandbox) => ((await sandbox.getInfo()).endAt - Date.now()) / 1000;

test("a sandbox is one that ls shows, until it is killed", async () => {
  const sandbox = await Sandbox.create({ metadata: { job: "7" }, envs: { COLOUR: "red" } });
  const id = sandbox.sandboxId;
  assert.match(await cli("ls"), new RegExp(id));
  assert.equal(await cli("exec", id, "sh", "-c", "echo $COLOUR $E2B_SANDBOX_ID"), `red ${id}`);
  const info = await sandbox.getInfo();
  assert.deepEqual(
    [info.templateId, info.state, info.metadata, info.memoryMB, info.cpuCount, info.endAt - info.startedAt],
    ["base", "running", { job: "7" }, 512, 1, 300_000],
  );
  assert.equal(await Sandbox.kill(id), true);
  assert.equal(await Sandbox.kill(id), false);
  await assert.rejects(Sandbox.getInfo(id), SandboxNotFoundError);
  await assert.rejects(Sandbox.connect(id), SandboxNotFoundError);
  assert.doesNotMatch(await cli("ls"), new RegExp(id));
});

test("a call needs a key", async () => {
  await assert.rejects(Sandbox.create({ apiKey: "e2b_" + "0".repeat(40) }), AuthenticationError);
  assert.equal((await call("GET", "/v2/sandboxes", undefined, "")).status, 401);
});

test("every reply names a domain of ours", async (t) => {
  const { port } = new URL(process.env.E2B_API_URL);
  const sandbox = await create(t);
  const host = `8080-${sandbox.sandboxId}.localhost:${port}`;
  assert.equal(sandbox.getHost(8080), host);
  assert.equal((await Sandbox.connect(sandbox.sandboxId)).getHost(8080), host);
  assert.equal((await sandbox.getInfo()).sandboxDomain, `localhost:${port}`);
});

test("a list is filtered and paged, and holds no token", async (t) => {
  const odd = "a b+c&d=é%41";
  const made = [];
  for (const metadata of [{ [odd]: odd, n: "0" }, { [odd]: odd, n: "1" }, { n: "2" }]) {
    made.push(await create(t, { metadata }));
  }
  const [first, second, third] = made.map((sandbox) => sandbox.sandboxId);
  await made[1].pause();

  assert.deepEqual(await listed({ query: { metadata: { [odd]: odd } } }), [second, first]);
  assert.deepEqual(await listed({ query: { metadata: { [odd]: odd, n: "0" } } }), [first]);
  assert.deepEqual(await listed({ query: { state: ["paused"] } }), [second]);
  assert.deepEqual(await listed({ query: { state: ["running"] }, order: "asc" }), [first, third]);
  assert.deepEqual(await listed({ query: { template: "other" } }), []);
  const { startedAt } = await made[1].getInfo();
  assert.deepEqual(await listed({ query: { template: "base", startedAfter: startedAt } }), [third, second]);

  const pages = [];
  for (const paginator = Sandbox.list({ limit: 2 }); paginator.hasNext;) {
    pages.push((await paginator.nextItems()).map((info) => info.sandboxId));
  }
  assert.deepEqual(pages, [[third, second], [first]]);
  assert.doesNotMatch(JSON.stringify((await call("GET", "/v2/sandboxes")).body), /token/i);
  assert.equal((await call("GET", "/sandboxes")).body.length, 2);
});

test("connect only lengthens a timeout, and setTimeout may shorten it", async (t) => {
  const sandbox = await create(t, { timeoutMs: 1000_000 });
  await Sandbox.connect(sandbox.sandboxId, { timeoutMs: 1000 });
  assert.ok((await secondsLeft(sandbox)) > 800);
  await Sandbox.connect(sandbox.sandboxId, { timeoutMs: 2000_000 });
  assert.ok((await secondsLeft(sandbox)) > 1800);
  await sandbox.setTimeout(1000);
  await eventually("it is gone", async () => (await listed()).length === 0);
});

test("a pause keeps processes and tokens, and one without memory keeps only files", async (t) => {
  const sandbox = await create(t);
  const id = sandbox.sandboxId;
  await cli("exec", "-d", id, "sleep", "1000");
  await cli("exec", id, "sh", "-c", "echo kept >/home/user/note");
  assert.equal(await sandbox.pause(), true);
  assert.equal(await sandbox.pause(), false);
  assert.equal(await stateOf(id), "paused");
  await assert.rejects(sandbox.setTimeout(5000), /409: .* is paused/);

  const resumed = await call("POST", `/v2/sandboxes/${id}/connect`, {});
  assert.deepEqual([resumed.status, resumed.body.trafficAccessToken], [201, sandbox.trafficAccessToken]);
  assert.match(await cli("ps", id), /sleep 1000/);

  await sandbox.pause({ mode: "filesystem" });
  assert.equal((await sandbox.getInfo()).state, "paused");
  await sandbox.connect();
  assert.doesNotMatch(await cli("ps", id), /sleep 1000/);
  assert.equal(await cli("exec", id, "cat", "/home/user/note"), "kept");
});

test("at its timeout a sandbox with autoPause is paused, and autoResume lets a call wake it", async (t) => {
  const sandbox = await create(t, { timeoutMs: 1000, lifecycle: { onTimeout: "pause", autoResume: true } });
  await eventually("it is paused", async () => (await sandbox.getInfo()).state === "paused");
  assert.deepEqual((await sandbox.getInfo()).lifecycle, { onTimeout: "pause", autoResume: true });
  assert.equal(
    (await call("POST", `/sandboxes/${sandbox.sandboxId}/js`, { code: "console.log(1)" })).body.stdout,
    "1\n",
  );
  assert.equal((await sandbox.getInfo()).state, "running");
});

test("what the operator does to a sandbox shows", async (t) => {
  const sandbox = await create(t);
  await cli("stop", sandbox.sandboxId);
  assert.equal((await sandbox.getInfo()).state, "paused");
  await sandbox.connect();
  assert.equal(await stateOf(sandbox.sandboxId), "running");
  await cli("rm", sandbox.sandboxId);
  await assert.rejects(sandbox.getInfo(), SandboxNotFoundError);
  assert.deepEqual(await listed(), []);
});

test("calls with one idempotency key make one sandbox", async (t) => {
  const made = await Promise.all([1, 2, 3].map(() => create(t, { idempotencyKey: "once" })));
  assert.deepEqual([...new Set(made.map((sandbox) => sandbox.sandboxId))], await listed());
});

test("metrics and logs say what a sandbox did", async (t) => {
  const sandbox = await create(t);
  const id = sandbox.sandboxId;
  await cli("exec", id, "sh", "-c", "head -c 30000000 /dev/zero >/dev/shm/held");
  const latest = (await sandbox.getMetrics()).at(-1);
  assert.deepEqual([latest.cpuCount, latest.memTotal], [1, 512 << 20]);
  assert.ok(latest.memUsed > 30e6 && latest.memCache > 0 && latest.diskUsed < latest.diskTotal, JSON.stringify(latest));
  assert.deepEqual(await sandbox.getMetrics({ end: new Date(1000_000) }), []);

  await cli("wait", id, await cli("exec", "-d", id, "true"));
  const { logs } = (await call("GET", `/sandboxes/${id}/logs`)).body;
  const messages = logs.map(({ line }) => JSON.parse(line).message).join("\n");
  assert.match(messages, /started from the template base\nprocess \d+ started: \["true"\]\nprocess \d+ ended: exited/);
});

test("what is not offered is refused, and makes no sandbox", async () => {
  for (const [options, message] of [
    [{ volumeMounts: { "/data": "shared" } }, /400: .* volumeMounts/],
    [{ network: { egressProxy: { address: "proxy.invalid:1080" } } }, /400: .* network.egressProxy/],
    [{ network: { rules: { "api.invalid": [{}] } } }, /400: .* network.rules/],
    [{ network: { maskRequestHost: "localhost" } }, /400: .* network.maskRequestHost/],
    [{ network: { allowOut: ["api.invalid"] } }, /400: .* 0\.0\.0\.0\/0/],
    [{ network: { denyOut: ["api.invalid"] } }, /400: .*api\.invalid/],
    [{ iam: { tokens: { aws: { audience: "a", tokenType: "b" } } } }, /400: .* iam/],
    [{ timeoutMs: 1e15 }, /400: timeout must be/],
    [{ envs: { "A=B": "c" } }, /400: .* no name for a variable/],
    [{ metadata: { big: "x".repeat(20_000) } }, /400: metadata is over/],
  ]) {
    await assert.rejects(Sandbox.create(options), message);
  }
  for (const template of ["missing", "base:v2", "../tenants", "oci:/etc", "host"]) {
    await assert.rejects(Sandbox.create(template), /404: template .* was not found/);
  }
  await assert.rejects(Volume.create("shared"), /501: this server does not offer volumes/);
  assert.equal((await call("PATCH", "/v2/templates/base", { public: true })).status, 501);
  assert.equal((await call("POST", "/v2/sandboxes", { mounts: ["/:/host"] })).status, 400);
  assert.equal((await call("POST", "/v2/sandboxes", "{")).status, 400);
  assert.equal((await call("POST", "/v2/sandboxes", " ".repeat(1 << 20) + "{}")).status, 413);
  assert.equal((await call("PUT", "/nowhere")).body.code, 404);
  assert.equal(await cli("ls", "--json"), "[]");
});
