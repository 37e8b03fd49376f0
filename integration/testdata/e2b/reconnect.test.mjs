// Runs twice, with the server killed and started again between.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Sandbox } from "e2b";
import { eventually } from "./data-plane.mjs";

const sandbox = await Sandbox.connect(process.env.SANDBOX_ID);

if (process.env.STAGE === "before") {
  test("processes are started", async () => {
    const reader = await sandbox.commands.run("cat", { background: true, stdin: true, timeoutMs: 0, envs: { A: "1" } });
    await reader.disconnect();
  });
} else {
  test("they are listed and followed, and a timeout still fires", async () => {
    await eventually(async () => (await sandbox.commands.list()).every(({ tag }) => tag !== "timed"));
    const [reader, flood, ...others] = await sandbox.commands.list();
    assert.deepEqual([reader.args.at(-1), reader.envs, flood.tag, others], ["cat", { A: "1" }, "flood", []]);
    await eventually(() => sandbox.files.exists("flooded")); // the reader that held it back has gone
    const handle = await sandbox.commands.connect(reader.pid);
    await handle.sendStdin("still here");
    await handle.closeStdin();
    assert.equal((await handle.wait()).stdout, "still here");
  });
}
