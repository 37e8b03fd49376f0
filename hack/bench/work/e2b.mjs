// For each line of input, times E2B's Sandbox.create() and one command, and prints the milliseconds.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { Sandbox } = createRequire(new URL("../../../integration/testdata/e2b/", import.meta.url))("e2b");

for await (const _ of createInterface({ input: process.stdin })) {
  const start = performance.now();
  const sandbox = await Sandbox.create();
  await sandbox.commands.run("true");
  const took = performance.now() - start;
  await sandbox.kill();
  console.log(took);
}
