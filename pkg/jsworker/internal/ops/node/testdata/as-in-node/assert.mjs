import assert from "node:assert";
import { createSecretKey } from "node:crypto";
import util from "node:util";
import { below, cases, pick, report, reportLater, some } from "./compare.mjs";

const LEAVES = [0, -0, 1, "1", NaN, null, undefined, true, "a longer text", "a longer test", "two\nlines", 5n];

function generate(depth) {
  const children = () => Array.from({ length: below(4) }, () => generate(depth - 1));
  const makers = [
    () => pick(LEAVES),
    () => pick(LEAVES),
    children,
    () => Object.fromEntries(children().map((child) => [pick(["a", "b", "c"]), child])),
    () => new Set(some([1, 2, "a"], 3)),
    () => new Map(children().map((child, i) => [i, child])),
    () => new Date(below(2)),
    () => Uint8Array.from(some([1, 2], 3)),
  ];
  return makers[below(depth > 0 ? makers.length : 1)]();
}

const METHODS = "equal notEqual strictEqual notStrictEqual deepEqual notDeepEqual deepStrictEqual notDeepStrictEqual";
for (let i = 0; i < 1200; i++) {
  const actual = generate(2);
  const expected = below(4) ? generate(2) : structuredClone(actual);
  const method = pick(METHODS.split(" "));
  report([method, actual, expected], () => assert[method](actual, expected));
  report("partially", () => assert.partialDeepStrictEqual(actual, expected), false);
}
for (let i = 0; i < 150; i++) {
  const actual = Array.from({ length: below(25) }, (_, index) => index);
  const expected = actual.toSpliced(below(25), below(2), ...some([7, 70], 2));
  report([actual, expected], () => assert.deepStrictEqual(actual, expected));
  const texts = [0, 1].map(() => some(["a", "b", "c"], 6).join(""));
  report(texts, () => util.diff(...texts));
}

const secret = (byte) => crypto.subtle.importKey("raw", new Uint8Array(16).fill(byte), "AES-GCM", false, ["encrypt"]);
const makers = [
  (n) => createSecretKey("ab"[n]),
  secret,
  (n) => new Blob(["a".repeat(n)]),
  (n) => Object.assign(Buffer.of(1), { k: n }),
  (n) => Object.assign([1], { [Symbol.for("k")]: n }),
  (n) => new URL(`http://a/${n}`),
  (n) => new Error("a", { cause: n }),
  (n) => Object(n),
  (n) => new Event(`e${n}`),
  (n) => AbortSignal.abort(n),
  (n) => new TextDecoder("utf-8", { fatal: n > 0 }),
  (n) => new File([], `f${n}`, { lastModified: 1 }),
  (n) => Float32Array.of(n ? 0 : -0),
  (n) => new DataView(Uint8Array.of(n).buffer),
];
for (const make of makers) {
  const [a, twin, b] = await Promise.all([0, 0, 1].map(make));
  report("same and not", () => [util.isDeepStrictEqual(a, twin), util.isDeepStrictEqual(a, b)]);
}

function fail() {
  throw Object.assign(new TypeError("boom"), { code: 1 });
}
for (const expected of [
  RangeError,
  TypeError,
  /bang/,
  { code: 2 },
  { message: /oo/, other: 1 },
  {},
  () => 0,
  5,
  "boom",
]) {
  report("throws", () => assert.throws(fail, expected));
  report("throws nothing", () => assert.throws(() => {}, expected));
  report("does not throw", () => assert.doesNotThrow(fail, expected), !(expected instanceof Function));
}
cases(
  () => assert(),
  () => assert(0, "mine"),
  () => assert.fail(),
  () => assert.equal(1),
  () => assert.strictEqual(1, 2, "mine"),
  () => assert.strictEqual(1, 2, "a %s", "b"),
  () => assert.strictEqual(1, 2, (a, b) => `${a} and ${b}`),
  () => assert.match("a", /b/),
  () => assert.match(1, /b/),
  () => assert.doesNotMatch("a", /a/),
  () => assert.ifError(new Error("why")),
  () => new assert.Assert().equal(1, "1"),
  () => new assert.Assert({ strict: false }).equal(1, "1"),
  () => new assert.Assert({ skipPrototype: true }).deepStrictEqual(Object.create(null), {}),
  () => new assert.Assert({ diff: "some" }),
  () =>
    assert.partialDeepStrictEqual(
      { a: [1, 2, 3], b: new Set([{ c: 1, d: 2 }]) },
      { a: [1, 3], b: new Set([{ c: 1 }]) },
    ),
  () => String(new assert.AssertionError({ message: "a" })),
);
await reportLater("rejects", () => assert.rejects(async () => {}));
await reportLater("rejects", () => assert.rejects(() => 1));
