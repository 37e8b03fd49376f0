import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { KiB, MiB } from "nativesandbox";
import { fresh } from "./support.js";

test("a command gives its status, its streams and its ending", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const result = await box.exec(`cat; printf '%s' "$X"; pwd >&2; exit 3`, { env: { X: "é $(id) '\n" }, cwd: "/tmp" });
  assert.deepEqual([result.code, result.reason, result.stdout, result.stderr, result.timedOut], [3, "exited", "é $(id) '\n", "/tmp\n", false]);
  const killed = await box.exec("kill -TERM $$");
  assert.deepEqual([killed.code, killed.reason, killed.signal], [143, "signal", "SIGTERM"]);
  const late = await box.exec("sleep 600", { timeoutMs: 100 });
  assert.deepEqual([late.code, late.reason, late.timedOut], [null, "timeout", true]);
});

test("an abort or a throwing onFrame ends the whole command", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const controller = new AbortController();
  const aborted = await box.exec("sleep 600 & echo so far; wait", { signal: controller.signal, onFrame: () => controller.abort() });
  assert.deepEqual([aborted.code, aborted.reason, aborted.timedOut, aborted.stdout], [null, "cancelled", false, "so far\n"]);
  assert.equal((await box.exec("touch ran", { signal: controller.signal })).reason, "cancelled");
  assert.ok(!box.exists("ran"));
  await assert.rejects(box.exec("sleep 600 & echo x; wait", { onFrame: () => assert.fail("mine") }), /mine/);
  assert.doesNotMatch((await box.exec("cat /proc/[0-9]*/comm")).stdout, /sleep/);
});

test("the result is capped, and frames are not", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  let streamed = 0;
  for (const onFrame of [undefined, ({ data }: { data: Buffer }) => (streamed += data.length)]) {
    const result = await box.exec("yes € | tr -d '\\n' | head -c 3000000", { maxOutput: KiB(1), onFrame });
    assert.deepEqual([result.code, result.stdout, result.stdoutTruncated, result.stderrTruncated], [0, "€".repeat(341), true, false]);
  }
  assert.equal(streamed, 3_000_000);
  assert.ok((await box.exec("yes € | head -c 3000000")).stdout === "€\n".repeat(750_000));
  assert.ok(!(await box.exec("head -c 1024 /dev/zero", { maxOutput: KiB(1) })).stdoutTruncated);
});

test("runJs runs text and files, and names its limits", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  assert.equal((await sandboxes.runJs("const n: number = await 6; console.log(n * 7)")).stdout, "42\n");
  writeFileSync("a script.mjs", "console.log('from a file')");
  assert.equal((await box.runJs({ file: "a script.mjs" })).stdout, "from a file\n");
  const refused = await box.runJs("eval('1')");
  assert.equal(refused.code, 1);
  assert.match(refused.stderr, /eval\(\) is disabled/);
  assert.equal((await box.runJs("for (;;);", { cpuTimeMs: 100 })).reason, "cpu-limit");
  assert.ok((await box.runJs("setInterval(() => {}, 10)", { timeoutMs: 100 })).timedOut);
  const hog = await box.runJs("const kept = []; for (let i = 0; i < 300; i++) kept.push(Array(1e5).fill(i))", { heap: MiB(16) });
  assert.deepEqual([hog.code, hog.reason], [137, "heap-limit"]);
});
