// Runs twice, with the server killed and started again between.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Sandbox } from "@e2b/code-interpreter";

const sandbox = await Sandbox.connect(process.env.SANDBOX_ID);

if (process.env.STAGE === "before") {
  test("contexts are given a state", async () => {
    await sandbox.runCode("x = 41");
    const context = await sandbox.createCodeContext({ language: "javascript", cwd: "/tmp" });
    await sandbox.runCode("const y = 6", { context });
  });
} else {
  test("they still have it", async () => {
    assert.equal((await sandbox.runCode("x + 1")).text, "42");
    const context = (await sandbox.listCodeContexts()).find(({ cwd }) => cwd === "/tmp");
    assert.equal((await sandbox.runCode("y * 7", { context })).text, "42");
  });
}
