// Runs twice, with the server killed in between.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Sandbox, Template } from "e2b";
import { call, cli, eventually, listed, run } from "./operator.mjs";

const isBefore = process.env.PHASE === "before";
const withRole = (role) => listed({ query: { metadata: { role } } });

test("sandboxes, a process, a snapshot and a build are under way", { skip: !isBefore }, async () => {
  const worker = await Sandbox.create({ metadata: { role: "worker" } });
  const process = await worker.commands.run("read line; echo got $line", {
    background: true,
    stdin: true,
    timeoutMs: 0,
  });
  await process.disconnect();
  await worker.files.write("token", worker.trafficAccessToken);
  await worker.createSnapshot({ name: "saved" });
  await (await Sandbox.create({ metadata: { role: "paused" } })).pause();
  const build = await Template.buildInBackground(Template().runCmd("echo begun; sleep 1000"), "slow");
  await eventually("its step runs", async () => (await Template.getBuildStatus(build)).logs.includes("begun"));
  await worker.files.write("build", JSON.stringify(build));
});

test("a client finds them all again", { skip: isBefore }, async () => {
  const worker = await Sandbox.connect((await withRole("worker"))[0]);
  assert.equal(await worker.files.read("token"), worker.trafficAccessToken);
  const [{ pid }] = await worker.commands.list();
  const process = await worker.commands.connect(pid);
  await worker.commands.sendStdin(pid, "it\n");
  assert.equal((await process.wait()).stdout, "got it\n");

  const [paused] = await withRole("paused");
  assert.equal((await Sandbox.getInfo(paused)).state, "paused");
  assert.equal(await run(await Sandbox.connect(paused), "echo awake"), "awake");
  const build = await Template.getBuildStatus(JSON.parse(await worker.files.read("build")));
  assert.deepEqual([build.status, /restarted/.test(build.reason.message)], ["error", true]);
  await eventually("the timeouts have fired", async () => (await withRole("brief")).length === 0);
  assert.equal(JSON.parse(await cli("ls", "--json")).length, 2);
  assert.equal((await call("GET", "/quota")).body.held.sandboxes, 2);
  assert.equal(await (await Sandbox.create("saved")).files.exists("token"), true);
});
