// Two routers before three nodes that hold two sandboxes each. With REGISTRY, the nodes share one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Sandbox, Template } from "e2b";
import { call, create, run } from "./operator.mjs";
import { countByNode, listAll, nodeOf } from "./routed.mjs";

const { OTHER_ROUTER, REGISTRY } = process.env;
const other = { apiUrl: OTHER_ROUTER, sandboxUrl: OTHER_ROUTER };
const createMany = (t, count, options) => Promise.all(Array.from({ length: count }, () => create(t, options)));
const spreadOf = (sandboxes) => Object.values(countByNode(sandboxes.map((sandbox) => sandbox.sandboxId)));

test("every place is used before one is refused, and a freed place at once", { skip: REGISTRY }, async (t) => {
  const made = (await Promise.all([createMany(t, 3), createMany(t, 3, other)])).flat();
  assert.deepEqual(spreadOf(made), [2, 2, 2]);
  const refused = await call("POST", "/v2/sandboxes", {});
  assert.equal(refused.status, 503);
  assert.match(refused.body.message, /no room/);

  const newestFirst = (await call("GET", "/v2/sandboxes")).body;
  const times = newestFirst.map((listed) => Date.parse(listed.startedAt));
  assert.deepEqual(times, times.toSorted((a, b) => b - a));
  for (const limit of [1, 2, 4, 6]) {
    assert.deepEqual(await listAll({ limit }), newestFirst.map((listed) => listed.sandboxID));
  }
  assert.equal((await call("GET", "/sandboxes")).body.length, 6);
  assert.equal((await call("GET", "/quota")).body.held.sandboxes, 6);

  for (const sandbox of made) {
    const form = new FormData();
    form.append("file", new Blob([sandbox.sandboxId]), "signed");
    assert.equal((await fetch(await sandbox.uploadUrl("signed"), { method: "POST", body: form })).status, 200);
    const url = await sandbox.downloadUrl("signed");
    assert.equal(await (await fetch(url)).text(), sandbox.sandboxId);
    assert.equal((await fetch(url.replace("path=signed", "path=other"))).status, 401);
  }

  await Sandbox.kill(made[0].sandboxId, other);
  assert.equal(nodeOf((await create(t)).sandboxId), nodeOf(made[0].sandboxId));
});

test("an idempotency key gives one sandbox through any router", { skip: REGISTRY }, async (t) => {
  for (const idempotencyKey of ["a", "b", "c"]) {
    const first = await create(t, { idempotencyKey });
    assert.equal((await create(t, { idempotencyKey, ...other })).sandboxId, first.sandboxId);
  }
});

test("a template starts on every node, or with no registry on its own", async (t) => {
  await Template.build(Template().runCmd("echo built >stamp").setEnvs({ KIND: "first" }), "first");
  const made = await createMany(t, REGISTRY ? 6 : 2, { template: "first", ...other });
  assert.deepEqual(spreadOf(made), REGISTRY ? [2, 2, 2] : [2]);
  for (const sandbox of made) assert.equal(await run(sandbox, "echo $KIND $(cat stamp)"), "first built");
  const names = (await call("GET", "/templates")).body.flatMap((template) => template.names);
  assert.deepEqual(names.filter((name) => ["base", "first"].includes(name)), ["base", "first"]);
  assert.equal((await call("DELETE", "/templates/first")).status, 204);
  await assert.rejects(create(t, { template: "first", ...other }), /not found/);
});

test("a build starts from a template of another node", { skip: !REGISTRY }, async (t) => {
  await Template.build(Template().runCmd("echo 0 >steps"), "step-0");
  for (const step of [1, 2, 3]) {
    const template = Template().fromTemplate(`step-${step - 1}`).runCmd(`echo ${step} >>steps`);
    await Template.build(template, `step-${step}`, step % 2 ? other : {});
  }
  assert.equal(await run(await create(t, { template: "step-3" }), "echo $(cat steps)"), "0 1 2 3");
});

test("a name means its latest snapshot, on whichever node that was taken", async (t) => {
  const sources = await createMany(t, 3);
  for (const source of sources) {
    await source.files.write("source", source.sandboxId);
    await source.createSnapshot({ name: "latest" });
    if (!REGISTRY) await source.kill(); // to leave room on its node
    const copy = await create(t, { template: "latest", ...other });
    assert.equal(await copy.files.read("source"), source.sandboxId);
    await copy.kill();
  }
  assert.equal((await call("GET", "/snapshots")).body.length, 1);
});

/** Gives two sandboxes on different nodes, which have room for one more. Each has its id in the file `source`. */
async function createApart(t) {
  const made = await createMany(t, 3);
  const apart = made.find((sandbox) => nodeOf(sandbox.sandboxId) !== nodeOf(made[0].sandboxId));
  const pair = [made[0], apart];
  for (const sandbox of made) {
    await (pair.includes(sandbox) ? sandbox.files.write("source", sandbox.sandboxId) : sandbox.kill());
  }
  return pair;
}

async function sourceOf(template) {
  const copy = await Sandbox.create(template);
  return copy.files.read("source").finally(() => copy.kill());
}

test("snapshots that take one name at once on two nodes do not delete each other", async (t) => {
  const [a, b] = await createApart(t);
  for (const name of ["rival-1", "rival-2", "rival-2"]) {
    await Promise.all([a.createSnapshot({ name }), b.createSnapshot({ name, ...other })]);
    assert.ok([a.sandboxId, b.sandboxId].includes(await sourceOf(name)));
    await Template.assignTags(name, "kept");
    assert.equal(await sourceOf(`${name}:kept`), await sourceOf(name));
  }
});

test("a name's tags are one set, though its snapshots are on two nodes", async (t) => {
  const [a, b] = await createApart(t);
  const older = await a.createSnapshot({ name: "spread:a" });
  await b.createSnapshot({ name: "spread:b", ...other });
  const listTags = async () => (await Template.getTags("spread")).map(({ tag }) => tag);
  assert.deepEqual(await listTags(), ["a", "b"]);

  await Template.assignTags("spread:b", "live");
  await Template.assignTags(older.snapshotId, " Live ", other);
  assert.equal(await sourceOf("spread:live"), a.sandboxId);
  await Template.removeTags("spread", ["a", "b"]);
  assert.deepEqual(await listTags(), ["live"]);
});
