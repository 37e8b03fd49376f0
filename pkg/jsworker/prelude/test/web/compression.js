import { equal, ok, rejects, sleep, streamOf, test, text, throws, unhex, utf8 } from "./harness.js";

const through = (transform, ...chunks) => new Response(streamOf(...chunks).pipeThrough(transform)).bytes();

// "hello hello", from zlib and from Google's brotli.
const SAMPLES = {
  gzip: "1f8b0800000000000003cb48cdc9c957c800910040a62d010b000000",
  deflate: "789ccb48cdc9c957c800910019910449",
  "deflate-raw": "cb48cdc9c957c8009100",
  brotli: "0b058068656c6c6f2068656c6c6f03",
};

for (const [format, digits] of Object.entries(SAMPLES)) {
  const sample = unhex(digits);

  test(`${format} is read a byte at a time`, async () => {
    equal(
      text(await through(new DecompressionStream(format), ...Array.from(sample, (byte) => Uint8Array.of(byte)))),
      "hello hello",
    );
  });

  test(`${format} makes a round trip`, async () => {
    for (const original of ["", Array.from({ length: 100_000 }, (_, i) => i * 7919).join()]) {
      const packed = await through(new CompressionStream(format), utf8(original), new ArrayBuffer(0));
      ok(text(await through(new DecompressionStream(format), packed)) === original);
    }
  });

  test(`${format} that is cut short or runs on is refused`, async () => {
    await rejects(through(new DecompressionStream(format), sample.subarray(0, -1)), "TypeError");
    await rejects(through(new DecompressionStream(format)), "TypeError");
    await rejects(through(new DecompressionStream(format), sample, utf8("more than a header's worth")), "TypeError");
  });
}

test("a format or a chunk of the wrong kind is refused", async () => {
  throws(() => new CompressionStream("zip"), "TypeError");
  await rejects(through(new CompressionStream("gzip"), "text"), "TypeError");
});

test("a bomb is unpacked only as fast as it is read", async () => {
  const member = await through(new CompressionStream("gzip"), new Uint8Array(8 << 20));
  const gigabyte = await new Blob(Array.from({ length: 128 }, () => member)).bytes();
  const { readable, writable } = new DecompressionStream("gzip");
  const written = writable.getWriter().write(gigabyte);
  const reader = readable.getReader();
  ok((await reader.read()).value.length <= 64 << 10);
  await sleep(20);
  await reader.cancel(new RangeError("enough"));
  await rejects(written, "RangeError");
});

test("streams that finish or are cancelled do not count toward the limit", async () => {
  const sample = unhex(SAMPLES.gzip);
  const open = [];
  const start = () => {
    const stream = new DecompressionStream("gzip");
    open.push(stream);
    return stream.writable.getWriter().write(sample.subarray(0, 5));
  };
  for (let i = 0; i < 256; i++) await start();
  await rejects(start(), "RangeError", /At most 256/);
  await Promise.allSettled(open.map((stream) => stream.readable.cancel()));
  for (let i = 0; i < 300; i++) await through(new DecompressionStream("gzip"), sample);
});
