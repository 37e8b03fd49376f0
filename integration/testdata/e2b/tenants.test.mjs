import assert from "node:assert/strict";
import { statfsSync } from "node:fs";
import { totalmem } from "node:os";
import { test } from "node:test";
import { AuthenticationError, RateLimitError, Sandbox, SandboxNotFoundError, Template } from "e2b";
import { addKey, call, cli, create, listed, run } from "./operator.mjs";

/** Makes that many calls at once, and returns the sandboxes that they made. The others must be told of a ceiling. */
async function createAtOnce(t, count, options) {
  const outcomes = await Promise.allSettled(Array.from({ length: count }, () => create(t, { ...options, retries: 0 })));
  for (const { reason } of outcomes.filter(({ status }) => status === "rejected")) {
    assert.ok(reason instanceof RateLimitError, reason);
  }
  return outcomes.flatMap(({ value }) => value ?? []);
}

test("a key works from when it is added until it is revoked", async () => {
  const { id, key } = JSON.parse(await addKey("passing", "--json"));
  assert.deepEqual(await listed({ apiKey: key }), []);
  assert.match(await cli("api", "keys", "ls"), new RegExp(`${id} +passing`));
  await cli("api", "keys", "revoke", id);
  await assert.rejects(listed({ apiKey: key }), AuthenticationError);
});

test("the tokens and links that a key was given end with it, and another key's go on", async (t) => {
  const leaked = JSON.parse(await addKey("rotating", "--json"));
  const apiKey = await addKey("rotating");
  const before = await Sandbox.create({ apiKey: leaked.key, network: { allowPublicTraffic: false } });
  const after = await Sandbox.connect(before.sandboxId, { apiKey });
  t.after(() => after.kill());
  await after.files.write("note", "text");
  const { templateID } = (await call("POST", "/v3/templates", { name: "late" }, apiKey)).body;
  const accessOf = async (sandbox, key) => {
    const { url } = (await call("GET", `/templates/${templateID}/files/${"a".repeat(64)}`, undefined, key)).body;
    const headers = {
      "E2b-Sandbox-Id": sandbox.sandboxId,
      "E2b-Sandbox-Port": "49999",
      "E2b-Traffic-Access-Token": sandbox.trafficAccessToken,
    };
    return async () => [
      await run(sandbox, "cat note").catch(({ name }) => name),
      (await fetch(await sandbox.downloadUrl("note"))).status,
      (await fetch(`${process.env.E2B_SANDBOX_URL}/contexts`, { headers })).status,
      (await fetch(url, { method: "PUT", body: "text" })).status,
    ];
  };
  const ofLeaked = await accessOf(before, leaked.key);
  const ofKept = await accessOf(after, apiKey);
  assert.deepEqual(await ofLeaked(), ["text", 200, 200, 200]);
  await cli("api", "keys", "revoke", leaked.id);
  assert.deepEqual(await ofLeaked(), ["AuthenticationError", 401, 403, 401]);
  assert.deepEqual(await ofKept(), ["text", 200, 200, 200]);
});

test("a tenant with no key left can neither use its sandboxes nor wake them", async (t) => {
  const last = JSON.parse(await addKey("dismissed", "--json"));
  const lifecycle = { onTimeout: "pause", autoResume: true };
  const sandbox = await Sandbox.create({ apiKey: last.key, lifecycle });
  const id = sandbox.sandboxId;
  t.after(() => cli("rm", id));
  await sandbox.files.write("note", "kept");
  await sandbox.pause();
  await cli("api", "keys", "revoke", last.id);
  await assert.rejects(run(sandbox, "true"), /was not found/);
  assert.equal((await fetch(await sandbox.downloadUrl("note"))).status, 401);
  await fetch(process.env.E2B_SANDBOX_URL, { headers: { "E2b-Sandbox-Id": id, "E2b-Sandbox-Port": "80" } });
  assert.equal(JSON.parse(await cli("inspect", id, "--json")).state, "paused");

  const readmitted = await Sandbox.connect(id, { apiKey: await addKey("dismissed") });
  assert.equal(await readmitted.files.read("note"), "kept");
});

test("no key can book the host's memory for itself, though no ceiling was set", async (t) => {
  const resize = async (apiKey, memoryBytes) => {
    const { sandboxId } = await create(t, { apiKey });
    return (await call("PATCH", `/sandboxes/${sandboxId}/limits`, { memoryBytes }, apiKey)).status;
  };
  const apiKey = await addKey("greedy");
  const { ceilings } = (await call("GET", "/quota", undefined, apiKey)).body;
  assert.equal(ceilings.memoryBytes / 2 ** 20, Math.floor(totalmem() / 2 ** 21));
  assert.equal(await resize(apiKey, 3 * totalmem()), 503);
  assert.equal(await resize(process.env.E2B_API_KEY, 3 * totalmem()), 503);
});

test("no key can fill the host's disk, though no ceiling was set", async (t) => {
  const apiKey = await cli("api", "keys", "add", "hoarding");
  const quota = async () => (await call("GET", "/quota", undefined, apiKey)).body;
  const ceiling = (await quota()).ceilings.diskBytes;
  const { blocks, bsize } = statfsSync(process.env.NATIVESANDBOX_ROOT);
  assert.ok(ceiling > 0 && ceiling <= (blocks * bsize) / 2, `a ceiling of ${ceiling}`);
  const sandbox = await create(t, { apiKey });
  const cap = (await quota()).held.diskBytes;
  await assert.rejects(run(sandbox, `fallocate -l ${cap} big`), ({ stderr }) => /No space/.test(stderr));

  await cli("api", "tenants", "set", "hoarding", "--max-disk", "none");
  await cli("api", "keys", "add", "hoarding");
  assert.equal((await quota()).ceilings.diskBytes, 0);
});

test("a key sees only its tenant's sandboxes, snapshots and templates", async (t) => {
  const owner = { apiKey: await addKey("owner") };
  const other = { apiKey: await addKey("other") };
  const sandbox = await create(t, { ...owner, idempotencyKey: "same" });
  const id = sandbox.sandboxId;
  const { snapshotId } = await sandbox.createSnapshot({ name: "mine" });
  await cli("create", "operators", "--network", "none");
  t.after(() => cli("rm", "operators"));

  assert.deepEqual(await listed({ apiKey: await addKey("owner") }), [id]);
  assert.deepEqual([await listed(other), await listed()], [[], []]);
  await assert.rejects(Sandbox.connect(id, other), SandboxNotFoundError);
  const routes = [
    ["GET", ""],
    ["DELETE", ""],
    ["POST", "/pause"],
    ["POST", "/timeout", { timeout: 0 }],
    ["POST", "/fork"],
    ["POST", "/snapshots"],
    ["PUT", "/network"],
    ["GET", "/metrics"],
    ["GET", "/logs"],
    ["GET", "/limits"],
    ["PATCH", "/limits", { pids: 1 }],
    ["POST", "/js", { code: "1" }],
    ["GET", "/processes"],
  ];
  for (const name of [id, "operators"]) {
    for (const [method, path, body] of routes) {
      assert.equal((await call(method, `/sandboxes/${name}${path}`, body, other.apiKey)).status, 404, method + path);
    }
  }
  assert.deepEqual(await Sandbox.listSnapshots(other).nextItems(), []);
  assert.equal(await Template.exists("mine", other), false);
  await assert.rejects(Sandbox.create(snapshotId, other), /404/);
  await assert.rejects(Template.build(Template().fromTemplate(snapshotId), "copy", other), /was not found/);
  assert.equal(await Sandbox.deleteSnapshot(snapshotId, other), false);
  assert.notEqual((await create(t, { ...other, idempotencyKey: "same" })).sandboxId, id);
  assert.equal((await call("GET", "/metrics", undefined, other.apiKey)).status, 403);
  assert.equal(await Sandbox.deleteSnapshot(snapshotId, owner), true);
});

test("the ceiling on sandboxes holds under calls that come at once, forks included", async (t) => {
  const apiKey = await addKey("counted", "--max-sandboxes", "3");
  const made = await createAtOnce(t, 10, { apiKey });
  assert.equal(made.length, 3);
  await made[0].kill();
  const forks = await made[1].fork({ count: 3 });
  assert.equal(forks.filter((fork) => fork instanceof RateLimitError).length, 2);
  t.after(() => forks.find((fork) => fork instanceof Sandbox).kill());
  await cli("api", "tenants", "set", "counted", "--max-sandboxes", "4");
  assert.equal((await createAtOnce(t, 2, { apiKey })).length, 1);
});

test("the ceiling on memory holds for new sandboxes and for new limits", async (t) => {
  const apiKey = await addKey("weighed", "--max-memory", "1200MiB");
  const made = await createAtOnce(t, 5, { apiKey });
  assert.equal(made.length, 2);
  const resize = (sandbox, MiB) =>
    call("PATCH", `/sandboxes/${sandbox.sandboxId}/limits`, { memoryBytes: MiB << 20 }, apiKey);
  const replies = await Promise.all(made.map((sandbox) => resize(sandbox, 650)));
  assert.deepEqual(replies.map(({ status }) => status).sort(), [200, 429]);
  await assert.rejects(Template.build(Template(), "big", { apiKey, memoryMB: 2048 }), /ceiling of/);
});

test("the ceiling on disk caps each sandbox, and counts snapshots for as long as their files stay", async (t) => {
  const apiKey = await addKey("stored", "--max-disk", "256MiB");
  const held = async () => (await call("GET", "/quota", undefined, apiKey)).body.held.diskBytes >> 20;
  const sandbox = await create(t, { apiKey });
  await assert.rejects(run(sandbox, "head -c 100000000 /dev/zero >big"), ({ stderr }) => /No space/.test(stderr));
  await run(sandbox, "rm big; head -c 40000000 /dev/urandom >kept");
  const first = await sandbox.createSnapshot();
  const second = await sandbox.createSnapshot();
  await Sandbox.deleteSnapshot(first.snapshotId, { apiKey });
  assert.equal(await held(), 64 + 38);
  assert.equal((await createAtOnce(t, 4, { apiKey })).length, 2);
  await assert.rejects(sandbox.createSnapshot({ retries: 0 }), RateLimitError);
  const { templateID } = (await call("POST", "/v3/templates", { name: "uploads" }, apiKey)).body;
  const { url } = (await call("GET", `/templates/${templateID}/files/${"a".repeat(64)}`, undefined, apiKey)).body;
  await cli("api", "tenants", "set", "stored", "--max-disk", "200MiB");
  await held(); // a call with the key has the server read the new ceiling
  assert.equal((await fetch(url, { method: "PUT", body: "text" })).status, 429);
  await Sandbox.deleteSnapshot(second.snapshotId, { apiKey });
  assert.equal(await held(), 3 * 64);
});

test("a tenant that runs out of disk is told how to get more", async (t) => {
  const apiKey = await addKey("cramped", "--max-disk", "64MiB");
  const filling = Template().fromTemplate("base").runCmd("head -c 20000000 /dev/zero >big");
  await assert.rejects(Template.build(filling, "filling", { apiKey }), /No space.*minFreeDiskMb/);
  const sandbox = await create(t, { apiKey });
  // The disk runs out of inodes, which unlike blocks are not held back for a while.
  await run(sandbox, "for i in {1..5000}; do true >$i || break; done");
  await assert.rejects(sandbox.files.write("more", "x"), /no space.*minFreeDiskMb/);
  await cli("api", "tenants", "set", "cramped", "--max-disk", "16MiB");
  await assert.rejects(Sandbox.create({ apiKey }), /ceiling of 16MiB.*--max-disk/);
});

test("a key over its rate is told when to come back", async () => {
  const apiKey = await addKey("hasty", "--max-rate", "0.001");
  assert.equal((await call("GET", "/v2/sandboxes", undefined, apiKey)).status, 200);
  const refused = await call("GET", "/v2/sandboxes", undefined, apiKey);
  assert.deepEqual([refused.body.code, refused.headers.get("Retry-After")], [429, "1"]);
  assert.equal((await call("GET", "/v2/sandboxes")).status, 200);
});
