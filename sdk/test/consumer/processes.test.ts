import assert from "node:assert/strict";
import { test } from "node:test";
import { cli, eventually, fresh } from "./support.js";

test("a background process outlives its client, and any other finds it", async () => {
  const prefix = `spawn${process.pid}`;
  const first = fresh({ prefix });
  const script = `echo "$X"; pwd >&2; until [ -e /workspace/go ]; do sleep 0.02; done; echo last; exit 4`;
  const { id } = await (await first.create("a", { network: "none" })).spawn(script, { env: { X: "é" }, cwd: "/tmp" });
  await first.close();

  await using sandboxes = fresh({ prefix });
  const box = await sandboxes.create("a");
  assert.match(cli("ps", `${prefix}-a`), new RegExp(`${id} .* running`));
  const [listed] = await box.processes();
  assert.deepEqual([listed?.id, listed?.running, listed?.startedAt instanceof Date], [id, true, true]);
  const found = box.process(id);
  await eventually(async () => (await found.logs()).stderr === "/tmp\n");
  const early = await found.logs();
  assert.deepEqual([early.stdout, early.ending], ["é\n", undefined]);
  const followed = found.logs({ follow: true, offset: early.nextOffset });
  await box.writeFile("go", "");
  const rest = await followed;
  assert.deepEqual([rest.stdout, rest.droppedBytes, rest.ending?.code], ["last\n", 0, 4]);
  assert.equal((await found.wait()).reason, "exited");
  await assert.rejects(box.process("nope").wait(), { code: "gone" });
  await sandboxes.remove("a");
});

test("an abort ends a wait or a reading, and only a kill ends the process", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const sleeper = await box.spawn("echo up; exec sleep 600");
  const reading = new AbortController();
  const read = await sleeper.logs({ follow: true, signal: reading.signal, onFrame: () => reading.abort() });
  assert.deepEqual([read.stdout, read.nextOffset, read.ending], ["up\n", 3, undefined]);
  await assert.rejects(sleeper.wait({ signal: AbortSignal.timeout(20) }), { name: "TimeoutError" });
  await assert.rejects(sleeper.write("x"), { code: "refused" });
  await assert.rejects(sleeper.kill("LOUD"), { code: "refused" });
  assert.equal((await sleeper.info()).running, true);
  await sleeper.kill("SIGTERM");
  assert.equal((await sleeper.wait()).signal, "SIGTERM");
  const other = await box.spawn("sleep 600");
  await other.kill();
  assert.equal((await other.info()).ending?.reason, "cancelled");
});

test("input arrives in order, through a pipe or a terminal", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const tail = await box.spawn("tail -c 4", { stdin: true });
  await Promise.all([tail.write(Buffer.alloc(3_000_000, "a")), tail.write("b"), tail.write("c"), tail.closeStdin()]);
  assert.equal((await tail.logs({ follow: true })).stdout, "aabc");

  await assert.rejects(box.spawn("sh", { terminal: { rows: 0, columns: 80 } }), { code: "refused" });
  const shell = await box.spawn("sh", { terminal: { rows: 24, columns: 80 } });
  await shell.resize({ rows: 40, columns: 120 });
  await shell.write("stty size; exit 5\n");
  const { stdout, ending } = await shell.logs({ follow: true });
  assert.match(stdout, /40 120\r\n/);
  assert.equal(ending?.code, 5);
});
