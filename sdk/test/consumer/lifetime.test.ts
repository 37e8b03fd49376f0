import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { WATCHDOG, type Sandboxes } from "nativesandbox";
import { children, eventually, fresh } from "./support.js";

const stateOf = async (sandboxes: Sandboxes) => (await sandboxes.list())[0]?.state;

test("one child serves every call, and another replaces it if it dies", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const before = children();
  const results = await Promise.all(Array.from({ length: 30 }, (_, i) => box.exec(`echo ${i}`)));
  results.forEach(({ stdout }, i) => assert.equal(stdout, `${i}\n`));
  assert.deepEqual([before.length, children()], [1, before]);
  await assert.rejects(box.exec("echo; sleep 600", { onFrame: () => process.kill(before[0]!, "SIGKILL") }), {
    code: "unavailable",
  });
  assert.equal((await box.exec("true")).code, 0);
});

test("close lets calls finish, and a program that forgets it still exits", async () => {
  const sandboxes = fresh();
  const box = await sandboxes.create("a", { network: "none" });
  const running = box.exec("sleep 0.2; echo done");
  sandboxes.close();
  assert.equal((await running).stdout, "done\n");
  await eventually(() => children().length === 0);
  const program = `import { Sandboxes } from "nativesandbox"; console.log((await new Sandboxes().check()).ok)`;
  assert.equal(
    execFileSync(process.execPath, ["--input-type=module", "-e", program], { encoding: "utf8", timeout: 60_000 }),
    "true\n",
  );
});

test("a missing program is unavailable", async () => {
  await using sandboxes = fresh({ binary: "/no/such/nativesandbox" });
  await assert.rejects(sandboxes.ping(), { code: "unavailable", message: /install nativesandbox/ });
  assert.equal((await sandboxes.check()).ok, false);
});

test("stop gives its grace, kill gives none, and the next command starts it again", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const script = "trap ': >graceful; exit' TERM; echo; for i in 1 2 3; do sleep 200 & wait; done";
  let stopping;
  assert.equal((await box.exec(script, { onFrame: () => (stopping = box.kill()) })).reason, "stopped");
  await stopping;
  assert.deepEqual([await stateOf(sandboxes), box.exists("graceful")], ["exited", false]);
  await box.exec(script, { onFrame: () => (stopping = box.stop()) });
  await stopping;
  assert.ok(box.exists("graceful"));
  assert.match((await box.exec("cat /proc/1/cmdline")).stdout, new RegExp(WATCHDOG));
});

test("a sweep stops the idle and retires the expired, but spares the busy", async () => {
  await using sandboxes = fresh({ housekeeping: false });
  const box = await sandboxes.create("a", { network: "none" });
  await box.writeFile("kept", "");
  const [soon, late] = [Date.now() + 600_000, Date.now() + 7_200_000];
  const controller = new AbortController();
  const busy = box.exec("sleep 600", { signal: controller.signal });
  assert.deepEqual(await sandboxes.sweep(late), { stopped: [], retired: [] });
  controller.abort();
  await busy;
  assert.deepEqual(await sandboxes.sweep(), { stopped: [], retired: [] });
  assert.deepEqual(await sandboxes.sweep(soon), { stopped: ["a"], retired: [] });
  assert.deepEqual([await sandboxes.retireExpired(late), await sandboxes.retireExpired(late)], [["a"], []]);
  await using again = await sandboxes.create("a");
  assert.deepEqual([again.action, again.exists("kept")], ["rebuilt", true]);
});

test("a sweep ends no command of another instance, and no background job", async () => {
  await using sweeper = fresh({ prefix: "shared", housekeeping: false });
  await using worker = fresh({ prefix: "shared", housekeeping: false });
  await using box = await worker.create("a", { network: "none" });
  const late = Date.now() + 7_200_000;
  const nothing = { stopped: [], retired: [] };
  const command = box.exec("touch began; until test -e end; do sleep 0.05; done");
  await eventually(() => box.exists("began"));
  assert.deepEqual(await sweeper.sweep(late), nothing);
  await box.writeFile("end", "");
  assert.equal((await command).reason, "exited");

  const job = (await box.exec("sleep 600 >/dev/null 2>&1 & echo $!")).stdout;
  assert.deepEqual([await sweeper.sweep(late), await worker.sweep(late)], [nothing, nothing]);
  assert.equal((await box.exec(`kill ${job}`)).code, 0);
  await eventually(async () => (await sweeper.sweep(late)).retired.length > 0);
});

test("either the sandbox or the timer keeps the idle timeout", async () => {
  for (const selfStop of [true, false]) {
    await using sandboxes = fresh({ selfStop, housekeeping: !selfStop });
    await sandboxes.create("a", { network: "none", idleTimeoutMs: 500 });
    await eventually(async () => (await stateOf(sandboxes)) === "exited");
  }
});
