import assert from "node:assert/strict";
import { test } from "node:test";
import { Sandbox } from "e2b";
import { cli, create, run } from "./operator.mjs";

const storedSnapshots = async () => JSON.parse(await cli("snapshot", "ls", "--json")).length;

test("base has the account user, with sudo and a writable /usr/local", async (t) => {
  const sandbox = await create(t);
  assert.equal(await run(sandbox, "whoami; pwd; sudo whoami 2>&1"), "user\n/home/user\nroot");
  await run(sandbox, "touch /usr/local/bin/mine /workspace/mine ~/mine");
});

test("a snapshot has the files and the variables of its instant, and outlives its sandbox", async (t) => {
  const source = await create(t, { envs: { COLOUR: "red" } });
  await source.files.write("note", "before");
  const { snapshotId } = await source.createSnapshot();
  const named = await source.createSnapshot({ name: "Nightly" });
  assert.deepEqual(named.names, ["nightly:default"]);
  await source.files.write("note", "after");
  await assert.rejects(source.createSnapshot({ mode: "full" }), /400: .* files, not memory/);

  const pages = [];
  for (const paginator = source.listSnapshots({ limit: 1 }); paginator.hasNext;) {
    pages.push((await paginator.nextItems()).map((snapshot) => snapshot.snapshotId));
  }
  assert.deepEqual(pages, [[named.snapshotId], [snapshotId]]);
  assert.deepEqual(await Sandbox.listSnapshots({ name: "nightly" }).nextItems(), [named]);
  assert.deepEqual(await Sandbox.listSnapshots({ sandboxId: "other" }).nextItems(), []);
  await source.kill();

  const copy = await create(t, { template: snapshotId });
  assert.equal(await run(copy, "echo $(cat note) $COLOUR $E2B_SANDBOX_ID"), `before red ${copy.sandboxId}`);
  assert.equal(await (await create(t, { template: "nightly" })).files.read("note"), "before");
  assert.equal(await Sandbox.deleteSnapshot(snapshotId), true);
  assert.equal(await Sandbox.deleteSnapshot(snapshotId), false);
  await assert.rejects(Sandbox.create(snapshotId), /404/);
  assert.equal(await copy.files.read("note"), "before");
  await Sandbox.deleteSnapshot("nightly");
  assert.equal(await storedSnapshots(), 0);
});

test("a snapshot that takes a name replaces the one that had it", async (t) => {
  const source = await create(t);
  for (const text of ["first", "second"]) {
    await source.files.write("note", text);
    await source.createSnapshot({ name: "latest" });
  }
  assert.equal(await storedSnapshots(), 1);
  assert.equal(await (await create(t, { template: "latest" })).files.read("note"), "second");
  await Sandbox.deleteSnapshot("latest");
});

test("a paused sandbox can be forked, and stays paused", async (t) => {
  const source = await create(t);
  for (const mode of ["full", "filesystem"]) {
    await source.connect();
    await source.files.write("note", mode);
    await source.pause({ mode });
    const [fork] = await source.fork();
    assert.equal(await fork.files.read("note"), mode);
    assert.notDeepEqual(await fork.getMetrics(), []);
    await fork.kill();
    assert.equal((await source.getInfo()).state, "paused");
  }
});

test("forks have their source's files and rules, and tokens of their own", async (t) => {
  const source = await create(t, { allowInternetAccess: false, metadata: { job: "7" } });
  await source.files.write("note", "shared");
  const running = await source.commands.run("sleep 1000", { background: true });
  const forks = await source.fork({ count: 2 });
  t.after(() => Promise.all(forks.map((fork) => fork.kill())));
  await forks[0].files.write("note", "changed");
  assert.deepEqual(await Promise.all([source, ...forks].map((each) => each.files.read("note"))), [
    "shared",
    "changed",
    "shared",
  ]);
  assert.equal(new Set([source, ...forks].map((each) => each.trafficAccessToken)).size, 3);
  assert.equal(JSON.parse(await cli("inspect", forks[1].sandboxId, "--json")).limits.network, "none");
  assert.deepEqual(await forks[1].commands.list(), []);
  assert.equal(await running.kill(), true);
  assert.equal(await storedSnapshots(), 0);
});

test("a command finds what pip and installers put in the user's home", async (t) => {
  const sandbox = await create(t);
  await run(sandbox, "mkdir -p .local/bin; ln -s /bin/echo .local/bin/say; echo export WORD=found >>.bashrc");
  assert.equal(await run(sandbox, "say $WORD"), "found");
});

test("sudo works quietly in a copy of a sandbox whose /etc/hosts was edited", async (t) => {
  const sandbox = await create(t, { allowInternetAccess: false });
  await run(sandbox, "echo 127.0.0.1 db >>/etc/hosts", { user: "root" });
  const [fork] = await sandbox.fork();
  t.after(() => fork.kill());
  assert.equal(await run(fork, "sudo whoami 2>&1"), "root");
});
