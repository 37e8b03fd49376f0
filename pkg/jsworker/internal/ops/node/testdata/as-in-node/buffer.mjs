import buffer from "node:buffer";
import { StringDecoder } from "node:string_decoder";
import { below, cases, pick, report, some } from "./compare.mjs";

const ENCODINGS = ["utf8", "utf16le", "latin1", "ascii", "hex", "base64", "base64url"];
const ODD = [undefined, null, NaN, -1, 1.5, Infinity, "1", {}, 0, 1, 2, 3, 6, 8, 9, 100];
const VALUES = [
  0,
  -0,
  1,
  -1,
  1.9,
  -1.9,
  127,
  128,
  255,
  256,
  -129,
  65_536,
  16_777_217,
  2 ** 31,
  2 ** 40,
  -(2 ** 47),
  NaN,
];
const sample = () => Buffer.from([1, 255, 128, 97, 98, 97, 0, 200]);

function call(name, ...args) {
  const bytes = sample();
  report([name, args], () => [bytes[name](...args), bytes]);
}

const kinds = ["Int8", "UInt8", "Uint8"];
for (const kind of "Int16 UInt16 Int32 UInt32 Int UInt Float Double BigInt64 BigUInt64".split(" ")) {
  kinds.push(`${kind}LE`, `${kind}BE`);
}
for (let i = 0; i < 800; i++) {
  const kind = pick(kinds);
  const value = kind.startsWith("Big") ? pick([0n, -5n, 2n ** 63n, 2n ** 64n]) : pick(VALUES);
  // Which of two bad arguments is blamed is left open.
  const [offset, width] = below(2) ? [pick(ODD), 1 + below(6)] : [below(3), pick(ODD)];
  call(`read${kind}`, offset, width);
  if (below(2)) call(`write${kind}`, value, below(3), 1 + below(6));
  else call(`write${kind}`, kind.startsWith("Big") ? 1n : 1, offset, width);
}
for (let i = 0; i < 250; i++) {
  const needle = pick([
    "",
    "a",
    "ab",
    "ba",
    "zz",
    97,
    353,
    -1,
    Buffer.of(97),
    new Uint8Array(),
    Uint8Array.of(0, 200),
    {},
  ]);
  call(pick(["indexOf", "lastIndexOf", "includes"]), needle, pick([...ODD, -3, -100].filter((one) => one !== "1")));
  call("fill", pick([1, 257, "", "xy", "é", Buffer.of(1, 2, 3), true, null]), ...some([0, 2, 5, 9, -1, 1.5], 2));
  call("write", pick(["é€", "abcd", "\u{1f600}"]), ...some([0, 2, 7, 9, -1, 1.5], 2), pick([undefined, ...ENCODINGS]));
  call("toString", pick([undefined, "nope", null, ...ENCODINGS]), ...some(ODD, 2));
  call(pick(["slice", "subarray"]), ...some(ODD, 2));
  call("compare", Buffer.of(1, 255, 3), ...some([0, 1, 2, 3, 4, -1, undefined], 4));
  const [target, places] = [Buffer.alloc(4), some(ODD, 3)];
  report(["copy", places], () => [sample().copy(target, ...places), target]);
}
for (const value of [undefined, 5, {}, [1, "2", 300], { length: 2 }, new String("ab"), Uint16Array.of(258), () => {}]) {
  for (const name of ["from", "alloc", "allocUnsafeSlow", "byteLength", "concat", "copyBytesFrom"]) {
    report([name, value], () => Buffer[name](value).length);
  }
}
for (let i = 0; i < 600; i++) {
  const encoding = pick(ENCODINGS);
  const chunks = some([[0x61], [0xe2], [0x82], [0xac], [0xf0, 0x9f], [0x98, 0x80], [0x3d, 0xd8], [0, 0xde], [0xff]], 5);
  const decoder = new StringDecoder(encoding);
  report(
    [encoding, chunks],
    () => chunks.map((chunk) => decoder.write(Uint8Array.from(chunk))).join("") + decoder.end(),
  );
}
cases(
  () => Buffer.from(new ArrayBuffer(4), 5),
  () => Buffer.from(new ArrayBuffer(4), 1, 4),
  () => Buffer.alloc(-1),
  () => Buffer.alloc(3, "zz", "hex"),
  () => Buffer.alloc(3, "a", "nope"),
  () => Buffer.concat([Buffer.of(1), Uint8Array.of(2, 3)], 5),
  () => Buffer.concat([Buffer.of(1), "a"]),
  () => Buffer.compare(Buffer.alloc(300), Buffer.alloc(301)),
  () => Buffer.from("abcab", "utf16le").lastIndexOf("ab", undefined, "utf16le"),
  () => Buffer.of(0, 97, 0, 0).indexOf("a", 0, "utf16le"),
  () => sample().swap32(),
  () => Buffer.alloc(3).swap16(),
  () => sample().map((byte) => byte + 1),
  () => Object.assign(Buffer.alloc(51), { k: 1 }),
  () => ENCODINGS.map((encoding) => Buffer.byteLength("aé==", encoding)),
  () => buffer.transcode(Buffer.from("é€"), "utf8", "latin1"),
  () => buffer.isUtf8("a"),
  () => new StringDecoder("utf16le").write(Buffer.of(0x3d, 0xd8, 0x4d)),
  () => new StringDecoder("nope"),
  () => new StringDecoder().write(null),
);
