import assert from "node:assert/strict";
import { test } from "node:test";
import { MiB } from "nativesandbox";
import { fresh } from "./support.js";

test("a snapshot starts other sandboxes, and puts one back", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none", env: { A: "1" } });
  await box.exec("mkdir dir; echo good >dir/file; echo root >/opt/file");
  const saved = await box.snapshot("sdk-good", { labels: { step: "1" } });
  assert.deepEqual([saved.name, saved.labels, saved.createdAt instanceof Date], ["sdk-good", { step: "1" }, true]);
  assert.deepEqual(await sandboxes.snapshots(), [saved]);
  await assert.rejects(box.snapshot("sdk-good"), { code: "refused" });

  await using copy = await sandboxes.create("b", { from: "sdk-good", network: "none" });
  assert.equal((await copy.exec("cat dir/file /opt/file; echo a$A")).stdout, "good\nroot\na\n");
  assert.equal((await sandboxes.create("b", { from: "sdk-good" })).action, "reused");
  assert.deepEqual(
    ["dir", "dir/file", "none"].map((path) => copy.exists(path)),
    [true, true, false],
  );
  assert.throws(() => copy.hostPath("dir/file"), { code: "unsupported" });

  await box.writeFile("dir/file", "bad");
  await box.restore("sdk-good");
  assert.equal((await box.exec("cat dir/file; echo $A")).stdout, "good\n1\n");
  assert.deepEqual(
    [await sandboxes.removeSnapshot("sdk-good"), await sandboxes.removeSnapshot("sdk-good")],
    [true, false],
  );
  await assert.rejects(sandboxes.create("c", { from: "sdk-good" }), { code: "gone" });
});

test("a fork has its parent's files and settings, and goes its own way", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none", memory: MiB(200), pids: 77, env: { A: "1" } });
  await box.writeFile("file", "parent");
  await using fork = await box.fork("b", { memory: MiB(100), env: { B: "2" } });
  assert.deepEqual([fork.limits.memoryBytes, fork.limits.pids, fork.limits.network], [100 << 20, 77, "none"]);
  assert.equal((await fork.exec("cat file; echo $A$B; echo fork >file")).stdout, "parent12\n");
  assert.equal((await box.readFile("file")).toString(), "parent");
  assert.deepEqual(
    (await sandboxes.list()).map(({ name }) => name),
    ["a", "b"],
  );
  await assert.rejects(box.fork("b"), { code: "refused" });
});
