import { deepEqual, equal, ok, rejects, throws } from "node:assert/strict";
import fs from "node:fs";
import promises from "node:fs/promises";
import { promisify } from "node:util";
import { calledBack, check } from "./check.mjs";

const root = fs.mkdtempSync("/tmp/fs-");
process.on("exit", () => fs.rmSync(root, { recursive: true }));

const forms = {
  sync: async (name, ...args) => fs[`${name}Sync`](...args),
  callback: (name, ...args) => promisify(fs[name])(...args),
  promise: (name, ...args) => promises[name](...args),
};

function inFreshFolder(name, run) {
  check(name, () => {
    process.chdir(fs.mkdtempSync(`${root}/`));
    return run();
  });
}

for (const [form, call] of Object.entries(forms)) {
  inFreshFolder(`files, ${form}`, async () => {
    await call("writeFile", "a file.txt", "héllo");
    await call("appendFile", "a file.txt", Buffer.from(" wörld"));
    equal(await call("readFile", "a file.txt", "utf8"), "héllo wörld");
    await call("truncate", "a file.txt", 3);
    deepEqual(await call("readFile", "a file.txt"), Buffer.from("hé"));
    await call("truncate", "a file.txt", 4);
    equal(await call("readFile", "a file.txt", { encoding: "hex" }), "68c3a900");
    await call("rename", "a file.txt", "b");
    await call("copyFile", "b", "c");
    await call("unlink", "b");
    deepEqual(await call("readdir", "."), ["c"]);
    await call("utimes", "c", 1, new Date(2000));
    await call("chmod", "c", "600");
    const stats = await call("stat", "c");
    deepEqual(
      [stats.size, stats.isFile(), stats.isDirectory(), stats.mtimeMs, stats.atime, stats.mode],
      [4, true, false, 2000, new Date(1000), 0o100600],
    );
  });

  inFreshFolder(`folders and links, ${form}`, async () => {
    ok((await call("mkdir", "a/b", { recursive: true })).endsWith("a"));
    equal(await call("mkdir", "a/b", { recursive: true }), undefined);
    await call("writeFile", "a/b/f", "x");
    await call("symlink", "b/f", "a/link");
    equal(await call("readlink", "a/link"), "b/f");
    equal(await call("readFile", "a/link", "utf8"), "x");
    equal(await call("realpath", "a/link"), `${process.cwd()}/a/b/f`);
    ok((await call("lstat", "a/link")).isSymbolicLink());
    await call("cp", "a", "copy", { recursive: true });
    deepEqual((await call("readdir", "copy", { recursive: true })).sort(), ["b", "b/f", "link"]);
    const entries = await call("readdir", "a", { withFileTypes: true });
    deepEqual(
      entries.map((entry) => [entry.name, entry.parentPath, entry.isDirectory()]),
      [
        ["b", "a", true],
        ["link", "a", false],
      ],
    );
    await call("rm", "a", { recursive: true });
    await call("rm", "a", { force: true });
    equal(fs.existsSync("a"), false);
  });

  inFreshFolder(`error codes, ${form}`, async () => {
    fs.mkdirSync("dir/inner", { recursive: true });
    fs.writeFileSync("file", "");
    fs.symlinkSync("loop", "loop");
    for (const [code, ...args] of [
      ["ENOENT", "readFile", "none"],
      ["ENOENT", "stat", "none"],
      ["ENOENT", "readdir", "none"],
      ["ENOENT", "access", "none"],
      ["ENOENT", "writeFile", "none/x", ""],
      ["ENOENT", "mkdir", "none/x"],
      ["ENOENT", "unlink", "none"],
      ["ENOENT", "rm", "none"],
      ["ENOENT", "rename", "none", "x"],
      ["ENOENT", "truncate", "none"],
      ["ENOENT", "readFile", ""],
      ["EEXIST", "mkdir", "dir"],
      ["EEXIST", "writeFile", "file", "", { flag: "wx" }],
      ["EEXIST", "symlink", "x", "file"],
      ["EEXIST", "mkdir", "file", { recursive: true }],
      ["EEXIST", "copyFile", "file", "loop", fs.constants.COPYFILE_EXCL],
      ["EISDIR", "readFile", "dir"],
      ["EISDIR", "writeFile", "dir", ""],
      ["EISDIR", "unlink", "dir"],
      ["ERR_FS_EISDIR", "rm", "dir"],
      ["ENOTDIR", "readdir", "file"],
      ["ENOTDIR", "readFile", "file/x"],
      ["ENOTDIR", "rmdir", "file"],
      ["ENOTDIR", "readFile", "file/"],
      ["ENOTEMPTY", "rmdir", "dir"],
      ["EINVAL", "readlink", "file"],
      ["ELOOP", "stat", "loop"],
      ["ENAMETOOLONG", "mkdir", "n".repeat(256)],
      ["ERR_FS_CP_EINVAL", "cp", "dir", "dir/inner/copy", { recursive: true }],
      ["ERR_INVALID_ARG_TYPE", "readFile", {}],
      ["ERR_INVALID_ARG_TYPE", "writeFile", "file", 5],
      ["ERR_INVALID_ARG_VALUE", "stat", "a\0b"],
    ]) {
      await rejects(async () => call(...args), { code }, `${args} should fail with ${code}`);
    }
    deepEqual(fs.readdirSync("dir/inner"), []);
  });
}

inFreshFolder("a directory cannot move into itself", () => {
  fs.mkdirSync("p/q", { recursive: true });
  throws(() => fs.renameSync("p", "p/q/r"), { code: "EINVAL" });
  deepEqual(fs.readdirSync("p"), ["q"]);
});

inFreshFolder("paths may be URLs and Buffers", () => {
  fs.writeFileSync(new URL(`file://${process.cwd()}/a%20b`), "eA==", "base64");
  equal(fs.readFileSync(Buffer.from("a b"), "latin1"), "x");
  equal(fs.statSync("none", { throwIfNoEntry: false }), undefined);
  equal(fs.statSync("a b", { bigint: true }).size, 1n);
});

inFreshFolder("a BOM, CRLF and bad UTF-8 are read as they are", () => {
  fs.writeFileSync("f", new Uint8Array([0xef, 0xbb, 0xbf, 0x61, 0x0d, 0x0a, 0xff]));
  equal(fs.readFileSync("f", "utf8"), "\ufeffa\r\n\ufffd");
});

inFreshFolder("what is read is a copy", () => {
  fs.writeFileSync("f", "abc");
  fs.readFileSync("f").fill(0);
  equal(fs.readFileSync("f", "utf8"), "abc");
});

inFreshFolder("a callback comes later, once", async () => {
  const order = [];
  const done = calledBack(fs.writeFile, "f", "x").then((results) => order.push(results));
  order.push("returned");
  await done;
  deepEqual(order, ["returned", [null]]);
  throws(() => fs.readFile("f"), { code: "ERR_INVALID_ARG_TYPE" });
  deepEqual(await calledBack(fs.exists, "f"), [true]);
});

inFreshFolder("descriptors", async () => {
  const fd = fs.openSync("f", "w+");
  equal(fs.writeSync(fd, "abcdef"), 6);
  fs.writeSync(fd, Buffer.from("-XY-"), 1, 2, 1);
  const buffer = Buffer.alloc(4, ".");
  deepEqual(await calledBack(fs.read, fd, buffer, 1, 3, 0), [null, 3, Buffer.from(".aXY")]);
  equal(fs.readSync(fd, buffer), 0);
  fs.unlinkSync("f");
  equal(fs.fstatSync(fd).size, 6);
  fs.closeSync(fd);
  throws(() => fs.fstatSync(fd), { code: "EBADF" });
});

inFreshFolder("file handles, folder handles and iterables", async () => {
  await promises.writeFile("f", ["a", Buffer.from("b")]);
  const handle = await promises.open("f", "a+");
  await handle.appendFile("c");
  equal((await handle.stat()).size, 3);
  equal(String((await handle.read(Buffer.alloc(2), 0, 2, 1)).buffer), "bc");
  await handle.close();
  await rejects(handle.stat(), { code: "EBADF" });
  const names = [];
  for await (const entry of await promises.opendir(".")) names.push(entry.name);
  deepEqual(names, ["f"]);
  equal(fs.promises, promises);
  await rejects(promises.readFile("f", { signal: AbortSignal.abort() }), { name: "AbortError" });
});
