// One client's part in the test of a cluster. It prints its result as JSON.
//   create COUNT   gives the ids of new sandboxes, each with a file and a running command
//   visit ID...    gives for each "ok", or the error that the SDK threw
//   list           gives the ids of all
import assert from "node:assert/strict";
import { Sandbox } from "e2b";
import { inBatches, listAll } from "./routed.mjs";

async function create() {
  const sandbox = await Sandbox.create({ timeoutMs: 3_600_000 });
  await sandbox.files.write("name", sandbox.sandboxId);
  const command = await sandbox.commands.run("sleep 3600", { background: true, timeoutMs: 0 });
  await command.disconnect();
  return sandbox.sandboxId;
}

async function visit(id) {
  try {
    const sandbox = await Sandbox.connect(id);
    assert.equal((await sandbox.commands.list()).length, 1);
    assert.equal((await sandbox.commands.run("cat name")).stdout, id);
    return "ok";
  } catch (error) {
    return error.message;
  }
}

const jobs = {
  create: (count) => inBatches(Array.from({ length: Number(count) }), create),
  visit: (...ids) => inBatches(ids, visit),
  list: () => listAll({ limit: 25 }),
};
const [job, ...args] = process.argv.slice(2);
console.log(JSON.stringify(await jobs[job](...args)));
