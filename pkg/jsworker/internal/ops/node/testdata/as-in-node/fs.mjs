import fs from "node:fs";
import { tmpdir } from "node:os";
import { below, pick, report, reportLater, some } from "./compare.mjs";

const root = fs.realpathSync(fs.mkdtempSync(`${tmpdir()}/as-in-node-`));
process.chdir(root);

function describe(path) {
  const stats = fs.lstatSync(path);
  if (stats.isSymbolicLink()) return `${path} -> ${fs.readlinkSync(path).replace(root, "")}`;
  if (stats.isDirectory())
    return fs
      .readdirSync(path)
      .sort()
      .map((name) => describe(`${path}/${name}`));
  return `${path} ${fs.readFileSync(path)} ${stats.nlink} ${stats.mode.toString(8)}`;
}

function plant() {
  fs.rmSync("t", { recursive: true, force: true });
  for (const folder of ["t/a/b", "t/c", "t/.hid"]) fs.mkdirSync(folder, { recursive: true });
  for (const file of ["t/f.js", "t/a/g.js", "t/a/b/h.txt", "t/c/g.js", "t/.hid/i.js"])
    fs.writeFileSync(file, file, { mode: 0o640 });
  fs.symlinkSync("g.js", "t/a/l");
}

for (let i = 0; i < 80; i++) {
  plant();
  const [from, to] = [0, 1].map(() => pick(["t/a", "t/a/b", "t/c", "t/f.js", "t/c/g.js", "t/new", "t/new/deep"]));
  const options = { recursive: below(4) > 0, force: below(2) > 0, verbatimSymlinks: below(2) > 0 };
  await reportLater(
    `cp ${from} ${to} ${JSON.stringify(options)}`,
    () => fs.promises.cp(from, to, options).then(() => describe("t")),
    false,
  );
}
plant();
for (let i = 0; i < 150; i++) {
  const pattern = [
    "t",
    ...some(["*", "**", "a", "b", "{a,c}", "?", "[ab]", ".hid"], 2),
    pick(["*.js", "*", "**", "g.js", "*/"]),
  ].join("/");
  report(pattern, () => fs.globSync(pattern).sort());
}
report("glob", () => fs.globSync("**/*.js", { cwd: "t", exclude: ["a/**"] }).sort());
report("glob", () => fs.globSync("t/*.js", { withFileTypes: true }).map((entry) => [entry.name, entry.isFile()]));
await reportLater("glob", () => Array.fromAsync(fs.promises.glob("t/c/*")));

const fd = fs.openSync("t/f.js", "r+");
const BAD = [undefined, null, false, {}, -1, 1.5, "x", 2 ** 32];
const calls = {
  access: ["t", 0],
  chmod: ["t/f.js", 0o600],
  copyFile: ["t/f.js", "t/copy", 0],
  fchmod: [fd, 0o600],
  fstat: [fd],
  fsync: [fd],
  futimes: [fd, 1, 1],
  link: ["t/none", "t/other"],
  lstat: ["t"],
  readdir: ["t/c", "utf8"],
  readFile: ["t/c/g.js", "utf8"],
  readlink: ["t/a/l", "utf8"],
  rename: ["t/none", "t/other"],
  rm: ["t/none", {}],
  writeFile: ["t/copy", "text", "utf8"],
  readv: [fd, []],
  read: [fd, Buffer.alloc(4), 0, 1, 0],
  write: [fd, Buffer.alloc(4), 0, 1],
  cp: ["t/none", "t/other", {}],
  statfs: ["t"],
};
for (const [name, good] of Object.entries(calls)) {
  for (const place of good.keys()) {
    // To the calls on whole files, -1 is a descriptor, which Node leaves to the kernel.
    for (const value of BAD.filter((one) => one !== -1 || !name.endsWith("File"))) {
      report([name, place, value], () => {
        try {
          fs[`${name}Sync`](...good.with(place, value));
        } catch (error) {
          // The message of a failed system call has a form of our own.
          return error.errno ? error.code : `${error.name} ${error.code} ${error.message}`;
        }
      });
    }
  }
}

const steps = [
  () => (
    fs.utimesSync("t/f.js", 5, 5),
    fs.cpSync("t/f.js", "g", { preserveTimestamps: true }),
    fs.statSync("g").mtimeMs
  ),
  () => fs.cpSync("t", "u", { recursive: true, filter: async () => true }),
  () => fs.cpSync("t", "u", { dereference: true, verbatimSymlinks: true }),
  () => fs.cpSync("t/f.js", "g", { force: false, errorOnExist: true }),
  () => (fs.linkSync("g", "h"), fs.writeFileSync("h", "both"), describe("g")),
  () => (fs.unlinkSync("g"), describe("h")),
  () => fs.linkSync("t", "j"),
  () => fs.rmdirSync("h"),
  () => (fs.mkdirSync("n"), fs.writeFileSync(Buffer.of(110, 47, 255), "a"), fs.existsSync(Buffer.of(110, 47, 254))),
  () => (fs.writeFileSync("n/\u{10feff}", ""), fs.readdirSync("n", "hex").sort()),
  () => fs.readdirSync("n").sort(),
  () => fs.accessSync("h", fs.constants.X_OK),
  () => (fs.mkdirSync("m/n", { recursive: true, mode: 0o700 }), fs.statSync("m").mode),
  () => fs.stat("t"),
  () => fs.symlinkSync("a", "b", "other"),
];
steps.forEach((step, i) => report(`step ${i}`, step, false));
await reportLater("filter", async () => {
  await fs.promises.cp("t/a", "v", { recursive: true, filter: async (from) => !from.endsWith("b") });
  return describe("v");
});
fs.rmSync(root, { recursive: true });
