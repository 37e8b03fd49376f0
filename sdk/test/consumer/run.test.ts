import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { KiB, MiB } from "nativesandbox";
import { fresh } from "./support.js";

test("a command gives its status, its streams and its ending", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const result = await box.exec(`cat; printf '%s' "$X"; pwd >&2; exit 3`, { env: { X: "é $(id) '\n" }, cwd: "/tmp" });
  assert.deepEqual(
    [result.code, result.reason, result.stdout, result.stderr, result.timedOut],
    [3, "exited", "é $(id) '\n", "/tmp\n", false],
  );
  const killed = await box.exec("kill -TERM $$");
  assert.deepEqual([killed.code, killed.reason, killed.signal], [143, "signal", "SIGTERM"]);
  const late = await box.exec("sleep 600", { timeoutMs: 100 });
  assert.deepEqual([late.code, late.reason, late.timedOut], [null, "timeout", true]);
});

test("an abort or a throwing onFrame ends the whole command", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const controller = new AbortController();
  const aborted = await box.exec("sleep 600 & echo so far; wait", {
    signal: controller.signal,
    onFrame: () => controller.abort(),
  });
  assert.deepEqual(
    [aborted.code, aborted.reason, aborted.timedOut, aborted.stdout],
    [null, "cancelled", false, "so far\n"],
  );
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
    assert.deepEqual(
      [result.code, result.stdout, result.stdoutTruncated, result.stderrTruncated],
      [0, "€".repeat(341), true, false],
    );
  }
  assert.equal(streamed, 3_000_000);
  assert.ok((await box.exec("yes € | head -c 3000000")).stdout === "€\n".repeat(750_000));
  assert.ok(!(await box.exec("head -c 1024 /dev/zero", { maxOutput: KiB(1) })).stdoutTruncated);
});

test("output takes little more memory than is kept, however small its frames are", () => {
  // It stands in for the child process, because a pipe joins the writes of a real command at will.
  const byteByByte = `#!${process.execPath}
    const { writeSync } = require("node:fs");
    require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
      const { id } = JSON.parse(line);
      const frames = (JSON.stringify({ id, frame: { kind: "stdout", data: "AA==" } }) + "\\n").repeat(1000);
      for (let i = 0; i < 1000; i++) writeSync(1, frames);
      writeSync(1, JSON.stringify({ id, result: { exitCode: 0 } }) + "\\n");
    });`;
  writeFileSync("byte-by-byte.cjs", byteByByte, { mode: 0o755 });
  const program = `import { Sandboxes } from "nativesandbox";
    console.log((await new Sandboxes({ binary: "./byte-by-byte.cjs" }).runJs("")).stdout.length)`;
  const args = ["--max-old-space-size=20", "--input-type=module", "-e", program];
  assert.equal(execFileSync(process.execPath, args, { encoding: "utf8" }), "1000000\n");
});

test("a flood of output leaves this process's peak of memory low", () => {
  const program = `import { readFileSync } from "node:fs";
    import { Sandboxes } from "nativesandbox";
    const peakMiB = () => /VmHWM:\\s*(\\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1] >> 10;
    const sandboxes = new Sandboxes({ prefix: "flood" });
    const box = await sandboxes.create("a", { network: "none" });
    const before = peakMiB();
    await box.exec("head -c 256M /dev/zero", { onFrame: () => {} });
    console.log(peakMiB() - before);
    await sandboxes.removeAll();`;
  const grownMiB = Number(execFileSync(process.execPath, ["--input-type=module", "-e", program], { encoding: "utf8" }));
  assert.ok(grownMiB < 128, `it grew by ${grownMiB} MiB`);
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
  const hog = await box.runJs("const kept = []; for (let i = 0; i < 300; i++) kept.push(Array(1e5).fill(i))", {
    heap: MiB(16),
  });
  assert.deepEqual([hog.code, hog.reason], [137, "heap-limit"]);
});
