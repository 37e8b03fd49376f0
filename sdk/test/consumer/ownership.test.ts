import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { GiB, type Sandboxes } from "nativesandbox";
import { cli, fresh } from "./support.js";

const offline = { network: "none" } as const;
const names = async (sandboxes: Sandboxes) => (await sandboxes.list()).map(({ name }) => name);

test("await using removes only a sandbox that its create began", async () => {
  await using sandboxes = fresh();
  await (await sandboxes.create("a", offline)).writeFile("kept", "");
  for (const [spec, action] of [
    [{}, "reused"],
    [{ memory: GiB(1) }, "rebuilt"],
    [{}, "reused"],
  ] as const) {
    await using box = await sandboxes.create("a", spec);
    assert.deepEqual([box.action, box.exists("kept")], [action, true]);
  }
  await (await sandboxes.create("a", { ...offline, replace: true }))[Symbol.asyncDispose]();
  assert.deepEqual(await names(sandboxes), []);
});

test("two prefixes that spell one name have a sandbox each, even when they race", async () => {
  await using acme = fresh({ prefix: "acme" });
  await using europe = fresh({ prefix: "acme-eu" });
  const job = "j".repeat(55); // the longest name that fits
  const [first, second] = await Promise.all([acme.create(`eu-${job}`, offline), europe.create(job, offline)]);
  assert.deepEqual([first.action, second.action], ["created", "created"]);
  await first.writeFile("whose", "acme");
  await second.writeFile("whose", "europe");
  assert.equal((await first.exec("cat whose")).stdout, "acme");
  assert.equal((await second.exec("cat whose")).stdout, "europe");
  assert.equal(readFileSync(join(acme.workspaceDir(`eu-${job}`), "whose"), "utf8"), "acme");
  assert.equal(readFileSync(join(europe.workspaceDir(job), "whose"), "utf8"), "europe");
  assert.deepEqual([await names(acme), await names(europe)], [[`eu-${job}`], [job]]);
  assert.deepEqual([await acme.removeAll(), await names(europe), await europe.removeAll()], [1, [job], 1]);
});

test("a name stays with its prefix whatever the other one and the command line do", async () => {
  await using app = fresh({ prefix: "app" });
  await using other = fresh({ prefix: "app-test" });
  const removed = await other.create("a", offline);
  await other.remove("a");
  await (await app.create("test-a", offline)).writeFile("kept", "app");
  await assert.rejects(removed.readFile("kept"), { code: "gone" });
  cli("create", "app-test-a", "--env", "A=1");
  assert.deepEqual([await other.remove("a"), await other.removeAll()], [false, 0]);
  const predicted = other.workspaceDir("a");
  const spare = await other.create("a", { ...offline, replace: true });
  assert.deepEqual([spare.workspaceDir, cli("exec", "app-test-a", "cat", "kept")], [predicted, "app"]);
  assert.ok(await app.remove("test-a"));
  assert.equal((await other.create("a")).id, spare.id, "it is still found once the plain name is free");
});

test("a sandbox whose prefix is stored in a variable is found by that prefix alone", async () => {
  // This is what the SDK of release 080eb3b asked for.
  const flags = ["--env", "NATIVESANDBOX_PREFIX=old-eu", "--idle-timeout", "5m", "--max-lifetime", "1h"];
  const { id } = JSON.parse(cli("create", "old-eu-job", "--json", "--network", "none", ...flags));
  await using owner = fresh({ prefix: "old-eu" });
  await using other = fresh({ prefix: "old" });
  assert.deepEqual([await names(owner), await names(other), await other.remove("eu-job")], [["job"], [], false]);
  assert.notEqual(other.workspaceDir("eu-job"), owner.workspaceDir("job"));
  assert.equal((await other.create("eu-job", offline)).action, "created");
  const box = await owner.create("job");
  assert.deepEqual([box.action, box.id, box.workspaceDir], ["reused", id, owner.workspaceDir("job")]);
});
