import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import zlib from "node:zlib";
import { below, cases, pick, report, reportLater, some } from "./compare.mjs";

const { constants } = zlib;
const PAIRS = [
  ["gzip", "gunzip"],
  ["gzip", "unzip"],
  ["deflate", "inflate"],
  ["deflate", "unzip"],
  ["deflateRaw", "inflateRaw"],
  ["brotliCompress", "brotliDecompress"],
  ["zstdCompress", "zstdDecompress"],
];
const create = (verb, options) => zlib[`create${verb[0].toUpperCase()}${verb.slice(1)}`](options);
const words = (count) => some(["tea ", "coffee ", "milk ", "é", "0123456789"], count).join("");

report("constants", () => Object.entries(constants).sort().join(" "));
for (let i = 0; i < 120; i++) {
  const [pack, unpack] = pick(PAIRS.slice(0, 5));
  const options = { level: below(11) - 1, windowBits: 9 + below(7), memLevel: 1 + below(9), strategy: below(5) };
  if (below(3) === 0) options.dictionary = Buffer.from("tea coffee milk ");
  const text = words(3000);
  const packed = zlib[`${pack}Sync`](text, { ...options, chunkSize: 64 + below(500) });
  report([pack, options], () => [packed.subarray(0, 2), String(zlib[`${unpack}Sync`](packed, options)) === text]);
}
for (const [pack, unpack] of PAIRS) {
  const packed = zlib[`${pack}Sync`]("tea");
  const inputs = {
    padded: Buffer.concat([packed, Buffer.alloc(9)]),
    junk: Buffer.concat([packed, Buffer.from("junk")]),
    short: packed.subarray(0, -1),
    wrong: Buffer.from("not compressed at all"),
  };
  for (const [name, input] of Object.entries(inputs)) {
    report(`${unpack} ${name}`, () => String(zlib[`${unpack}Sync`](input)));
    await reportLater(`${unpack} stream ${name}`, async () => String(await buffer(create(unpack).end(input))));
  }
  await reportLater(`${pack} flushes`, async () => {
    const [packer, unpacker] = [create(pack), create(unpack)];
    packer.pipe(unpacker);
    packer.write("first");
    packer.flush();
    const [first] = await once(unpacker, "data");
    packer.destroy();
    return [String(first), packer.bytesWritten, packer instanceof zlib[packer.constructor.name]];
  });
  await reportLater(`${pack} streams much`, async () => {
    const text = words(40_000);
    return String(await buffer(create(pack).end(text).pipe(create(unpack)))) === text;
  });
  report(`${unpack} info`, () => zlib[`${unpack}Sync`](packed, { info: true }).engine.bytesWritten === packed.length);
  report(`${unpack} limit`, () => zlib[`${unpack}Sync`](packed, { maxOutputLength: 2 }));
}
for (const name of "chunkSize flush finishFlush windowBits level memLevel strategy dictionary".split(" ")) {
  for (const value of ["1", -2, 0, 16, Infinity, NaN]) {
    report([name, value], () => zlib.deflateSync("a", { [name]: value }).length);
  }
}
await reportLater("params", async () => {
  const [packer, text] = [zlib.createDeflate({ level: 0 }), "abc".repeat(2000)];
  const packed = buffer(packer);
  packer.write(text);
  await new Promise((done) => packer.params(9, constants.Z_DEFAULT_STRATEGY, done));
  packer.end(text);
  return [(await packed).length < 6200, String(zlib.inflateSync(await packed)) === text + text];
});
await reportLater("reset", async () => {
  const packer = zlib.createDeflate();
  await new Promise((done) => packer.write("lost", () => packer.flush(done)));
  while (packer.read());
  packer.reset();
  return String(zlib.inflateSync(await buffer(packer.end("kept"))));
});
await reportLater("a byte after gzip", () => {
  const stream = new DecompressionStream("gzip");
  const input = Buffer.of(...zlib.gzipSync("a"), 0);
  stream.writable
    .getWriter()
    .write(input)
    .catch(() => {});
  return new Response(stream.readable).text().catch((error) => error.name);
});
const dictionary = Buffer.from("a dictionary of tea");
cases(
  () => zlib.deflateSync("hello hello hello"),
  () => zlib.gzipSync("hello hello hello"),
  () => String(zlib.gunzipSync(Buffer.concat([zlib.gzipSync("a"), zlib.gzipSync("b")]))),
  () => zlib.inflateSync(zlib.deflateSync("tea", { dictionary })),
  () => zlib.inflateSync(zlib.deflateSync("tea", { dictionary }), { dictionary: Buffer.of(1) }),
  () => String(zlib.zstdDecompressSync(zlib.zstdCompressSync(dictionary, { dictionary }), { dictionary })),
  () => String(zlib.zstdDecompressSync(Buffer.from("28b52ffd2003190000746561", "hex"))),
  () => zlib.inflateSync(zlib.deflateSync("tea").subarray(0, -4), { finishFlush: constants.Z_SYNC_FLUSH }),
  () => zlib.zstdCompressSync("tea", { pledgedSrcSize: 2 }),
  () => zlib.brotliCompressSync("tea", { params: { 10_000: 1 } }),
  () => zlib.gzipSync(5),
  () => zlib.gunzipSync(""),
  () => zlib.gzip("a", {}, 1),
  () => zlib.crc32("a", -1),
);
