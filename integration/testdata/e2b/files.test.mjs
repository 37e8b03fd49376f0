import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { AuthenticationError, FileNotFoundError, InvalidArgumentError } from "e2b";
import { call, create, eventually, request } from "./data-plane.mjs";

test("files are written every way, belong to the user, and are read back", async (t) => {
  const { files, commands } = await create(t);
  const written = await files.write("new dir/ü.txt", "text");
  assert.deepEqual([written.name, written.path, written.type], ["ü.txt", "/home/user/new dir/ü.txt", "file"]);
  assert.equal(await files.read("~/new dir/ü.txt"), "text");
  await files.write("/etc/by-root/a", "", { user: "root" });
  await files.write("/etc/by-user", "x");
  const owners = await commands.run("stat -c '%U:%G %a' 'new dir' new*/* /etc/by-root/a /etc/by-user");
  assert.equal(owners.stdout, "user:user 755\nuser:user 644\nroot:root 644\nuser:user 644\n");
  assert.equal(await files.read("/etc/by-root/a"), "");

  const bytes = new Uint8Array(randomBytes(3 << 20));
  for (const options of [{}, { useOctetStream: true }, { gzip: true }]) {
    await files.write("bytes", bytes.buffer, options);
    assert.equal(Buffer.compare(await files.read("bytes", { format: "bytes", gzip: options.gzip }), bytes), 0);
  }
  await files.write("streamed", await files.read("bytes", { format: "stream" }));
  await commands.run("cmp bytes streamed");
  const many = Array.from({ length: 40 }, (_, i) => ({ path: `/tmp/many/${i % 2}/${i}`, data: `${i}` }));
  for (const options of [{}, { gzip: true }]) {
    assert.deepEqual(
      (await files.write(many, options)).map(({ path }) => path),
      many.map(({ path }) => path),
    );
  }
  await assert.rejects(files.read("missing"), FileNotFoundError);
  await assert.rejects(files.read("/tmp"), InvalidArgumentError);
  await assert.rejects(files.write("/tmp", "x"), InvalidArgumentError);
  await assert.rejects(files.read("bytes", { user: "nobody-here" }), AuthenticationError);
});

test("folders are made, listed, moved and removed", async (t) => {
  const { files, commands } = await create(t);
  assert.deepEqual([await files.makeDir("top/b/deep"), await files.makeDir("top/b")], [true, false]);
  await commands.run("cd top; echo 12 >a; chmod 600 a; ln -s b/../a link; ln -s none dangling; : >$'c\\xff'");
  const listed = await files.list("top", { depth: 2 });
  assert.deepEqual(
    listed.map(({ path, type }) => `${path.slice("/home/user/top/".length)} ${type}`),
    ["a file", "b dir", "b/deep dir", "c\uFFFD file", "dangling symlink", "link symlink"],
  );
  const { size, mode, permissions, owner, group, modifiedTime } = await files.getInfo("top/a");
  assert.deepEqual([size, mode, permissions, owner, group], [3, 0o600, "-rw-------", "user", "user"]);
  assert.ok(Math.abs(Date.now() - modifiedTime) < 600_000);
  const link = await files.getInfo("top/link");
  assert.deepEqual([link.symlinkTarget, link.mode], ["/home/user/top/a", 0o600]);
  await assert.rejects(files.list("top/a"), InvalidArgumentError);
  await assert.rejects(files.makeDir("top/a"), InvalidArgumentError);
  await assert.rejects(files.list("missing"), FileNotFoundError);
  assert.ok((await files.list("/", { depth: 2 })).some(({ path }) => path === "/home/user"));

  assert.equal((await files.rename("top", "/tmp/new/name")).path, "/tmp/new/name");
  await assert.rejects(files.rename("top", "other"), FileNotFoundError);
  await files.remove("/tmp/new");
  await files.remove("/tmp/new");
  assert.deepEqual([await files.exists("/tmp/new"), await files.exists("/tmp")], [false, true]);
  assert.equal(await files.exists("/etc/passwd/beneath"), false);
});

test("each write replaces a file's metadata", async (t) => {
  const { files, commands } = await create(t);
  assert.deepEqual((await files.write("a", "1", { metadata: { Kind: "x", n: "1" } })).metadata, { kind: "x", n: "1" });
  await commands.run("ln a second-name"); // so that it is written in place
  await files.write("a", "2", { metadata: { n: "2" } });
  assert.deepEqual((await files.rename("a", "b")).metadata, { n: "2" });
  await files.write("b", "3");
  assert.equal((await files.getInfo("b")).metadata, undefined);
  await assert.rejects(files.write("b", "4", { metadata: { n: "x".repeat(5000) } }), InvalidArgumentError);
});

test("a download honours Range and gzip, and an upload that is cut off changes nothing", async (t) => {
  const sandbox = await create(t);
  await sandbox.files.write("page.html", "0123456789");
  const part = await request(sandbox, "/files?path=page.html", { headers: { Range: "bytes=2-4" } });
  assert.deepEqual([part.status, await part.text()], [206, "234"]);
  assert.equal(part.headers.get("Content-Security-Policy"), "sandbox");
  for (const [offer, encoding] of Object.entries({ "br, gzip": "gzip", "gzip;q=0": null })) {
    const whole = await request(sandbox, "/files?path=page.html", { headers: { "Accept-Encoding": offer } });
    assert.deepEqual([whole.headers.get("Content-Encoding"), await whole.text()], [encoding, "0123456789"]);
  }
  const headers = { "Content-Type": "multipart/form-data; boundary=b" };
  const body = '--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nonly the start';
  assert.equal((await request(sandbox, "/files?path=page.html", { method: "POST", headers, body })).status, 400);
  assert.equal(await sandbox.files.read("page.html"), "0123456789");
});

test("a signed URL opens one file for one purpose, until it expires", async (t) => {
  const [sandbox, other] = await Promise.all([create(t), create(t)]);
  const body = new FormData();
  body.append("file", new Blob(["signed"]), "ignored");
  assert.equal((await fetch(await sandbox.uploadUrl("a b+c"), { method: "POST", body })).status, 200);
  const url = await sandbox.downloadUrl("a b+c", { useSignatureExpiration: 600 });
  assert.equal(await (await fetch(url)).text(), "signed");
  assert.equal(await other.files.exists("a b+c"), false);

  const refusal = async (response) => [response.status, (await response.json()).message];
  const forged = [401, "invalid signature"];
  assert.deepEqual(await refusal(await fetch(url, { method: "POST", body })), forged);
  for (const change of [{ path: "/etc/passwd" }, { username: "root" }, { signature_expiration: "9999999999" }]) {
    const changed = new URL(url);
    for (const [name, value] of Object.entries(change)) changed.searchParams.set(name, value);
    assert.deepEqual(await refusal(await fetch(changed)), forged);
  }
  assert.deepEqual(await refusal(await fetch(url, { headers: { "E2b-Sandbox-Id": other.sandboxId } })), forged);
  const expired = await sandbox.downloadUrl("a b+c", { useSignatureExpiration: -10 });
  assert.deepEqual(await refusal(await fetch(expired)), [401, "signature is already expired"]);
});

test("a watch follows new folders and moved ones, and ends with its sandbox", async (t) => {
  const sandbox = await create(t);
  const { files, commands } = sandbox;
  await files.makeDir("top/old");
  const seen = [];
  let ended;
  const note = ({ type, name, entry }) => void seen.push(`${type} ${name}${entry ? ` ${entry.owner}` : ""}`);
  await files.watchDir("top", note, { recursive: true, includeEntry: true, onExit: (error) => (ended = error) });
  const expect = async (command, ...events) => {
    seen.length = 0;
    await commands.run(`cd top; ${command}`);
    await eventually(() => seen.length >= events.length);
    assert.deepEqual(seen, events);
  };
  await expect("mkdir -p a/b; : >a/b/c", "create a user", "create a/b user", "create a/b/c user");
  await expect("echo x >>a/b/c; chmod 600 a/b/c", "write a/b/c user", "chmod a/b/c user");
  await expect("mv a old/moved", "rename a", "create old/moved user");
  await expect("rm old/moved/b/c", "remove old/moved/b/c");

  // An upload is one step to a reader, and is seen as a write of its own name.
  seen.length = 0;
  await files.write("top/uploaded", "x");
  await eventually(() => seen.length >= 2);
  assert.deepEqual(seen, ["create uploaded user", "write uploaded user"]);
  await expect("mkdir last", "create last user");

  await assert.rejects(files.watchDir("missing", note), FileNotFoundError);
  await assert.rejects(files.watchDir("top/uploaded", note), InvalidArgumentError);
  await sandbox.kill();
  await eventually(() => ended);
  assert.match(ended.message, /in flight/);
});

test("a polled watcher keeps its events for its own sandbox", async (t) => {
  const [sandbox, other] = await Promise.all([create(t), create(t)]);
  const watcher = await call(sandbox, "filesystem.Filesystem/CreateWatcher", { path: "/tmp" });
  await sandbox.files.makeDir("/tmp/a/b");
  const poll = (of) => call(of, "filesystem.Filesystem/GetWatcherEvents", watcher);
  assert.equal((await poll(other)).code, "not_found");
  let events;
  await eventually(async () => ({ events } = await poll(sandbox)).events);
  assert.deepEqual(events, [{ name: "a", type: "EVENT_TYPE_CREATE" }]);
  await call(sandbox, "filesystem.Filesystem/RemoveWatcher", watcher);
  assert.equal((await poll(sandbox)).code, "not_found");
});

test("a file on which the sandbox holds a lease is refused, and not waited for", async (t) => {
  const sandbox = await create(t);
  const lease = "import fcntl, signal, time; signal.signal(signal.SIGIO, signal.SIG_IGN); f = open('leased', 'w'); ";
  const hold = "fcntl.fcntl(f, fcntl.F_SETLEASE, fcntl.F_WRLCK); open('held', 'w'); time.sleep(100)";
  await sandbox.commands.run(`python3 -c "${lease}${hold}"`, { background: true });
  await eventually(() => sandbox.files.exists("held"));
  await assert.rejects(sandbox.files.read("leased"), /temporarily unavailable/);
});
