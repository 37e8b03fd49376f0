import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { test } from "node:test";
import { fresh } from "./support.js";

async function* failsHalfWay(): AsyncGenerator<string> {
  yield "half";
  throw new Error("the source broke");
}

test("exec takes standard input, whole or as a stream", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  assert.equal((await box.exec("tr a-z A-Z", { stdin: "héllo" })).stdout, "HéLLO");
  assert.equal((await box.exec("wc -c", { stdin: "" })).stdout, "0\n");
  const bytes = randomBytes(5 << 20);
  const summed = await box.exec("sha256sum", { stdin: Readable.from([bytes.subarray(0, 9), bytes.subarray(9)]) });
  assert.equal(summed.stdout.split(" ")[0], createHash("sha256").update(bytes).digest("hex"));
  assert.equal((await box.exec("exit 3", { stdin: bytes })).code, 3, "a command need not read it");
  await assert.rejects(box.exec("cat && touch whole", { stdin: failsHalfWay() }), /the source broke/);
  assert.equal(await box.files.exists("whole"), false, "a broken stream is no end of input");
  await assert.rejects(box.exec("cat", { stdin: true as never }), { code: "refused" });
});

test("exec runs on a terminal", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const terminal = { rows: 30, columns: 100 };
  const { stdout } = await box.exec('test -t 0 && stty size >&2; read a; echo "[$a]"', { terminal, stdin: "typed\n" });
  assert.match(stdout, /30 100\r\n.*\[typed\]/s);
});

test("files reaches any path, and writeFile still only the workspace", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  await box.files.write("/opt/my app/run.sh", "echo ran");
  await box.writeFile("/opt/my app/run.sh", "in the workspace");
  await box.files.chmod("/opt/my app/run.sh", 0o750);
  assert.equal((await box.exec("'/opt/my app/run.sh'")).stdout, "ran\n");
  assert.equal(String(await box.files.read("opt/my app/run.sh")), "in the workspace");

  await box.files.mkdir("/opt/my app/data/deep", { user: "1000:1000" });
  await box.files.chown("/opt/my app/run.sh", "7:8");
  await box.files.rename("/opt/my app", "moved/app"); // to another mount
  const listed = await box.files.list("moved/app", { depth: 2 });
  assert.deepEqual(
    listed.map(({ path, type, uid, gid, mode }) => `${path} ${type} ${uid}:${gid} ${mode.toString(8)}`),
    [
      "/workspace/moved/app/data directory 1000:1000 755",
      "/workspace/moved/app/data/deep directory 1000:1000 755",
      "/workspace/moved/app/run.sh file 7:8 750",
    ],
  );
  await assert.rejects(box.files.stat("/opt/my app"), { code: "ENOENT" });
  await assert.rejects(box.files.remove("moved"), { code: "ENOTEMPTY" });
  await box.files.remove("moved", { recursive: true });
  assert.equal(await box.files.exists("moved"), false);
  assert.equal((await box.files.stat("/etc")).owner, "root");
});

test("a file streams both ways, and a broken stream leaves the old one", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const bytes = randomBytes(6 << 20);
  await box.files.write("/tmp/a", bytes);
  await box.files.write("/tmp/b", box.files.readStream("/tmp/a"));
  await assert.rejects(box.files.write("/tmp/b", failsHalfWay()), /the source broke/);
  assert.ok(bytes.equals(await box.files.read("/tmp/b")));
  for await (const piece of box.files.readStream("/tmp/a")) if (piece) break;
  await assert.rejects(box.files.readStream("/tmp/none").next(), { code: "ENOENT" });
});

test("a watch reports changes until it is left or aborted", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("a", { network: "none" });
  const changes = await box.files.watch(".", { recursive: true });
  await box.exec("mkdir -p a/b && : >a/b/c");
  const seen: string[] = [];
  for await (const { kind, name } of changes) if (seen.push(`${kind} ${name}`) === 3) break;
  assert.deepEqual(seen, ["create a", "create a/b", "create a/b/c"]);

  const abort = new AbortController();
  const next = (await box.files.watch("/tmp", { signal: abort.signal })).next();
  abort.abort();
  assert.equal((await next).done, true);
  await assert.rejects(box.files.watch("missing"), { code: "ENOENT" });
});
