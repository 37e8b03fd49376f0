import assert from "node:assert";
import { isDeepStrictEqual } from "node:util";
import { check } from "./check.mjs";

// The other scripts rely on assert, so this one judges it with plain code.
async function expect(passes, run) {
  const code = await Promise.resolve()
    .then(run)
    .then(
      () => "passed",
      (error) => error.code,
    );
  if (code !== (passes ? "passed" : "ERR_ASSERTION")) throw new Error(`${run}: ${code}`);
}

const cycle = (value) => {
  const object = { value };
  return Object.assign(object, { object });
};

check("deep equality", async () => {
  const symbol = Symbol();
  const [neither, loosely, strictly] = [0, 1, 2];
  const rows = [
    [{ a: [1, { b: 2 }] }, { a: [1, { b: 2 }] }, strictly],
    [NaN, NaN, strictly],
    [cycle(1), cycle(1), strictly],
    [new Set([{ a: 1 }, 2]), new Set([2, { a: 1 }]), strictly],
    [new Map([[{}, [1]]]), new Map([[{}, [1]]]), strictly],
    [[1], ["1"], loosely],
    [0, -0, loosely],
    [Object.create(null), {}, loosely],
    [{ [symbol]: 1 }, {}, loosely],
    [Buffer.from([1]), new Uint8Array([1]), loosely],
    [{ a: 1 }, { a: 1, b: undefined }, neither],
    [{ a: undefined }, { b: undefined }, neither],
    [[], {}, neither],
    [cycle(1), cycle(2), neither],
    [new Date(1), new Date(2), neither],
    [/a/g, /a/, neither],
    [new Error("a"), new Error("b"), neither],
    [Object(1), Object(2), neither],
    [new Set([{}, {}]), new Set([{}, { a: 1 }]), neither],
    [new Map([[1, 1]]), new Map([[1, 2]]), neither],
    [Array(1), [undefined], neither],
    [new Uint8Array([1]), new Uint8Array([2]), neither],
    [new URL("a:b"), new URL("a:c"), neither],
    [new Set([1]), new Set([1, 2]), neither],
  ];
  for (const [index, [a, b, level]] of rows.entries()) {
    if (isDeepStrictEqual(a, b) !== (level === strictly)) throw new Error(`row ${index}`);
    await expect(level === strictly, () => assert.strict.deepEqual(a, b));
    await expect(level >= loosely, () => assert.deepEqual(a, b));
    await expect(level === neither, () => assert.notDeepEqual(a, b));
  }
});

check("the other assertions pass and fail", async () => {
  const boom = () => {
    throw Object.assign(new TypeError("boom"), { code: "X" });
  };
  for (const run of [
    () => assert(1),
    () => assert.equal(1, "1"),
    () => assert.match("ab", /b/),
    () => assert.ifError(null),
    () => assert.throws(boom, TypeError),
    () => assert.throws(boom, { code: "X", message: /oo/ }),
    () => assert.throws(boom, /boom/),
    () =>
      assert.rejects(
        async () => boom(),
        () => true,
      ),
  ])
    await expect(true, run);
  for (const run of [
    () => assert(0),
    () => assert.fail(),
    () => assert.strict.equal(1, "1"),
    () => assert.match("a", /b/),
    () => assert.ifError(0),
    () => assert.throws(() => {}),
    () => assert.throws(boom, RangeError),
    () => assert.throws(boom, { code: "Y" }),
    () => assert.throws(boom, () => false),
    () => assert.doesNotThrow(boom),
    () => assert.rejects(async () => {}),
    () => assert.rejects(async () => boom(), /other/),
  ])
    await expect(false, run);
});
