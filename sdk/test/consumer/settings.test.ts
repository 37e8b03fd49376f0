import assert from "node:assert/strict";
import { mkdtempSync } from "node:fs";
import { resolve } from "node:path";
import { test } from "node:test";
import { MiB } from "nativesandbox";
import { cli, fresh } from "./support.js";

const inspect = (name: string) => JSON.parse(cli("inspect", name, "--json", "--show-env"));

test("create keeps all that it does not name", async () => {
  const flags = ["--network", "none", "--memory", "64MiB", "--env", "A=1", "--cap-add", "CHOWN"];
  cli("create", "keep-a", ...flags, "--idle-timeout", "2h", "--mount", `${resolve(mkdtempSync("data"))}:/data:ro`);
  const before = inspect("keep-a");
  await using sandboxes = fresh({ prefix: "keep", housekeeping: false });
  assert.equal((await sandboxes.create("a")).action, "reused");
  assert.deepEqual(inspect("keep-a"), before);
  assert.deepEqual(await sandboxes.sweep(Date.now() + 5_400_000), { stopped: [], retired: [] });

  assert.equal((await sandboxes.create("a", { memory: MiB(96), env: { B: "2" } })).action, "rebuilt");
  const after = inspect("keep-a");
  assert.deepEqual(after.env, ["A=1", "B=2"]);
  for (const key of ["mounts", "capAdd", "idleTimeoutMs", "maxLifetimeMs"]) {
    assert.deepEqual(after[key], before[key], key);
  }

  await using strict = fresh({ prefix: "keep", hardening: { dropCapabilities: true }, idleTimeoutMs: 60_000 });
  await strict.create("a");
  assert.deepEqual([inspect("keep-a").capAdd, inspect("keep-a").idleTimeoutMs], [[], 60_000]);
});

test("a new sandbox gets the default lifetimes, and keeps those that it is given later", async () => {
  await using sandboxes = fresh({ prefix: "later" });
  const lifetimes = async () => (await sandboxes.list()).flatMap((info) => [info.idleTimeoutMs, info.maxLifetimeMs]);
  await using box = await sandboxes.create("a", { network: "none" });
  assert.deepEqual(await lifetimes(), [300_000, 3_600_000]);
  cli("update", "later-a", "--idle-timeout", "1h", "--max-lifetime", "0s");
  assert.equal((await sandboxes.create("a")).id, box.id);
  assert.deepEqual(await lifetimes(), [3_600_000, 0]);
});

test("update changes a sandbox while its processes run on", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none", env: { A: "1", B: "2" } });
  const job = (await box.exec("sleep 600 >/dev/null 2>&1 & echo $!")).stdout.trim();
  const limits = await box.update({ memory: MiB(64), pids: 600, env: { B: null, C: "3" }, idleTimeoutMs: 0 });
  assert.deepEqual([limits.memoryBytes, limits.pids, limits.cpus, box.limits], [64 << 20, 600, 1, limits]);
  const seen = await box.exec(`kill -0 ${job} && echo $(cat /sys/fs/cgroup/memory.max) "$A,$B,$C"`);
  assert.equal(seen.stdout, "67108864 1,,3\n");
  assert.equal((await sandboxes.list())[0]?.idleTimeoutMs, 0);
  await assert.rejects(box.update({ memory: MiB(0) }), { code: "refused" });
});

test("without selfStop, update changes the deadlines that this process keeps", async () => {
  await using sandboxes = fresh({ prefix: "timer", selfStop: false, housekeeping: false });
  await using box = await sandboxes.create("a", { network: "none" });
  await box.update({ idleTimeoutMs: 900_000 });
  assert.deepEqual([inspect("timer-a").idleTimeoutMs, await sandboxes.stopIdle(Date.now() + 600_000)], [0, []]);
  assert.deepEqual(await sandboxes.stopIdle(Date.now() + 1_000_000), ["a"]);
});

test("private ranges are opened, kept and closed", async () => {
  await using sandboxes = fresh({ prefix: "ranges" });
  await assert.rejects(sandboxes.create("a", { allowPrivateNet: ["nowhere"] }), { code: "refused" });
  await using box = await sandboxes.create("a", { network: "none", allowPrivateNet: ["10.1.0.0/16"] });
  await sandboxes.create("a");
  assert.deepEqual(inspect("ranges-a").allowPrivateNet, ["10.1.0.0/16"]);
  await box.update({ allowPrivateNet: [] });
  assert.deepEqual(inspect("ranges-a").allowPrivateNet ?? [], []);
});

test("labels are listed, and change with no rebuild", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none", labels: { team: "x", job: "1" } });
  assert.equal((await sandboxes.create("a", { labels: { job: "2" } })).action, "reused");
  await box.update({ labels: { team: null, stage: "" } });
  assert.deepEqual((await sandboxes.list())[0]?.labels, { job: "2", stage: "" });
});
