import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { test } from "node:test";
import { WORKSPACE } from "nativesandbox";
import { fresh } from "./support.js";

test("three spellings name one file, which the sandbox owns", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const bytes = randomBytes(3 << 20).subarray(7);
  await box.writeFile("new dir/ü.bin", bytes);
  for (const path of ["new dir/ü.bin", "/new dir/ü.bin", `${WORKSPACE}/new dir/ü.bin`]) {
    assert.ok(
      box.exists(path) && bytes.equals(await box.readFile(path)) && bytes.equals(readFileSync(box.hostPath(path))),
      path,
    );
  }
  assert.equal(box.workspaceDir, sandboxes.workspaceDir("a"));
  assert.equal((await box.exec(": > 'new dir/ü.bin' && touch 'new dir/b'")).code, 0);
  assert.equal((await box.readFile("new dir/ü.bin")).length, 0);
  await assert.rejects(box.readFile("missing"), { code: "ENOENT", errno: -2 });
  assert.ok(!box.exists("new dir/b/c"));
});

test("no path or link leads to a host file", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const secret = resolve("host-only.txt");
  writeFileSync(secret, "host");
  await box.exec(
    `ln -s "$S" out; ln -s "../../../../../../../../..$S" up; ln -s loop loop; ` +
      `mkfifo pipe; echo in >f; ln -s /workspace/f in`,
    { env: { S: secret } },
  );
  for (const link of ["out", "up", "loop"]) {
    await assert.rejects(box.readFile(link), { code: /ENOENT|ELOOP/ });
    await box.writeFile(link, "sandbox").catch(() => {});
    assert.ok(!box.exists(link));
    assert.throws(() => box.hostPath(link), { code: "refused" });
    await box.exec(`rm -f "$S"`, { env: { S: secret } });
  }
  assert.equal(readFileSync(secret, "utf8"), "host");
  assert.equal(readFileSync(box.hostPath("in"), "utf8"), "in\n");
  await assert.rejects(box.readFile("pipe"), { code: "refused" });
  await assert.rejects(box.writeFile("a/../b", ""), {
    code: "refused",
    message: "Refusing a path outside the workspace: a/../b",
  });
});

test("await using removes the sandbox and its workspace", async () => {
  await using sandboxes = fresh();
  {
    await using box = await sandboxes.create("a", { network: "none" });
    assert.ok(existsSync(box.workspaceDir));
  }
  assert.deepEqual(
    [existsSync(sandboxes.workspaceDir("a")), await sandboxes.list(), await sandboxes.remove("a")],
    [false, [], false],
  );
});
