import assert from "node:assert/strict";
import { test } from "node:test";
import { KiB, MiB, GiB, TiB, Sandboxes, type SandboxSpec } from "nativesandbox";
import { fresh } from "./support.js";

test("the snippets of the limits page run as written", async () => {
  await using sandboxes = new Sandboxes();
  {
    const box = await sandboxes.create("job", {
      memory: MiB(512),
      cpus: 1,
      pids: 512,
      network: "bridge",
    });
    assert.deepEqual(box.limits, { memoryBytes: 512 << 20, cpus: 1, pids: 512, network: "bridge", shmBytes: 64 << 20 });
  }
  const box = await sandboxes.create("check", { memory: MiB(256) });
  const { stdout } = await box.exec("cat /sys/fs/cgroup/memory.max");
  assert.equal(stdout.trim(), "268435456");

  await sandboxes.create("offline", { network: "none" });
  const larger = await sandboxes.create("offline", { memory: GiB(2) });
  assert.equal((await larger.exec("grep -c : /proc/net/dev")).stdout, "1\n", "raising the memory connects nothing");
  assert.equal(await sandboxes.removeAll(), 3);
});

test("units are part of the type", () => {
  // @ts-expect-error a bare number has no unit
  const spec: SandboxSpec = { memory: 512 };
  assert.deepEqual([spec.memory, KiB(512), GiB(2), TiB(1)], [MiB(512), 0.5, 2048, 1048576]);
});

test("less is reused, and more is rebuilt around the workspace", async () => {
  await using sandboxes = fresh();
  const first = await sandboxes.create("a", { memory: MiB(128), network: "none" });
  await first.writeFile("kept", "yes");
  const smaller = await sandboxes.create("a", { memory: MiB(64) });
  assert.deepEqual([smaller.action, smaller.id, smaller.limits.memoryBytes], ["reused", first.id, 128 << 20]);
  const larger = await sandboxes.create("a", { memory: MiB(64), pids: 600 });
  assert.deepEqual([larger.action, (await larger.exec("cat kept")).stdout], ["rebuilt", "yes"]);
  await assert.rejects(first.exec("true"), { name: "SandboxError", code: "gone" });
  await first[Symbol.asyncDispose]();
  assert.ok(larger.exists("kept"), "an old handle does not remove the new build");
  assert.ok(!(await sandboxes.create("a", { replace: true, network: "none" })).exists("kept"));
});

test("a bad limit or name is refused, never taken for the default", async () => {
  await using sandboxes = fresh();
  const specs = [
    { memory: 0 },
    { memory: "512MiB" },
    { cpus: NaN },
    { cpus: 0 },
    { pids: 1.5 },
    { network: "host" },
    { runtime: "media" },
  ];
  for (const spec of specs)
    await assert.rejects(sandboxes.create("a", spec as SandboxSpec), { code: "refused" }, JSON.stringify(spec));
  for (const name of ["", "../x", "a b", "x".repeat(64)])
    await assert.rejects(sandboxes.create(name), { code: "refused" });
  assert.deepEqual(await sandboxes.list(), []);
  assert.throws(() => fresh({ hardening: { noNewPrivileges: false } }), { code: "unsupported" });
});

test("an unknown option is refused wherever options are taken", async () => {
  const refusal = { name: "SandboxError", code: "refused", message: /no option "netwrok"/ };
  const wrong = { netwrok: "none" } as object;
  assert.throws(() => fresh(wrong), refusal);
  assert.throws(() => fresh({ hardening: wrong }), refusal);
  await using sandboxes = fresh();
  await assert.rejects(sandboxes.create("a", wrong), refusal);
  await assert.rejects(sandboxes.create("a", "none" as never), { code: "refused", message: /takes an object/ });
  assert.deepEqual(await sandboxes.list(), []);
  await using box = await sandboxes.create("a", { network: "none" });
  await assert.rejects(box.exec("touch ran", wrong), refusal);
  await assert.rejects(box.update(wrong), refusal);
  for (const runner of [sandboxes, box]) {
    await assert.rejects(runner.runJs("1", wrong), refusal);
    await assert.rejects(runner.runJs({ file: "a.js", ...wrong }), refusal);
  }
  assert.ok(!box.exists("ran"));
});

test("the kernel's limits have names", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { memory: MiB(32), pids: 8, network: "none" });
  assert.equal((await box.exec("cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/pids.max")).stdout, "33554432\n8\n");
  const hog = await box.exec("dd if=/dev/zero of=/dev/null bs=100M count=1");
  assert.deepEqual([hog.code, hog.reason, hog.oomKilled], [137, "oom", true]);
  assert.ok((await box.exec("for i in $(seq 20); do sleep 5 & done")).pidsLimitHit);
});

test("hardening, runtimes and images reach the sandbox", async () => {
  const image = process.env.TEST_IMAGE!;
  await using sandboxes = fresh({
    images: { tiny: image },
    hardening: { readOnlyRoot: true, dropCapabilities: false },
  });
  await using box = await sandboxes.create("a", { network: "none" });
  assert.match((await box.exec("touch /etc/x")).stderr, /Read-only/);
  assert.doesNotMatch((await box.exec("grep CapEff /proc/self/status")).stdout, /\s0+\n/);
  assert.deepEqual(await sandboxes.pull(["tiny", image]), [image]);
  await using tiny = await sandboxes.create("b", { runtime: "tiny", network: "none" });
  assert.equal((await tiny.runJs("console.log(1)")).stdout, "1\n");
  assert.equal((await sandboxes.list())[1]?.image, image);
});
