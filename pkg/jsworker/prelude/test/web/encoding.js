import { collect, equal, hex, streamOf, test, throws, unhex, utf8 } from "./harness.js";

test("TextEncoder writes UTF-8", () => {
  equal(hex(utf8("aé€😀\ud800")), "61c3a9e282acf09f9880efbfbd");
  equal(utf8("x".repeat(1000)).buffer.byteLength, 1000);
  equal(utf8(undefined).length, 0);
});

test("encodeInto writes only whole characters", () => {
  const results = [0, 1, 2, 4, 5, 6].map((size) => new TextEncoder().encodeInto("a😀b", new Uint8Array(size)));
  equal(
    results.map(({ read, written }) => [read, written]),
    [
      [0, 0],
      [1, 1],
      [1, 1],
      [1, 1],
      [3, 5],
      [4, 6],
    ],
  );
});

test("TextDecoder replaces or refuses what is malformed", () => {
  equal(new TextDecoder().decode(unhex("efbbbf61f09f62eda080c0")), "a\ufffdb\ufffd\ufffd\ufffd\ufffd");
  equal(new TextDecoder("UTF8", { ignoreBOM: true }).decode(unhex("efbbbf61").buffer), "\ufeffa");
  throws(() => new TextDecoder("utf-8", { fatal: true }).decode(unhex("e282")), "TypeError");
  throws(() => new TextDecoder("utf-16le", { fatal: true }).decode(unhex("00d8")), "TypeError");
  equal(new TextDecoder("utf-16le", { fatal: true }).decode(unhex("fdff")), "\ufffd");
  throws(() => new TextDecoder("iso-2022-kr"), "RangeError");
});

for (const [label, name, digits, expected] of [
  ["utf-8", "utf-8", "efbbbfefbbbf61f09f9880e080e282", "\ufeffa😀\ufffd\ufffd\ufffd"],
  [" Latin1 ", "windows-1252", "8081e9", "€\x81é"],
  ["utf-16", "utf-16le", "fffe61003dd800de", "a😀"],
  ["utf-16be", "utf-16be", "feff0061d83dde00", "a😀"],
  ["sjis", "shift_jis", "93fa967b", "日本"],
  ["gb18030", "gb18030", "d6d09439fc36", "中😀"],
  ["iso-2022-jp", "iso-2022-jp", "1b2442467c4b5c1b2842", "日本"],
]) {
  test(`${name} decodes the same whole and a byte at a time`, () => {
    const decoder = new TextDecoder(label);
    equal([decoder.encoding, decoder.decode(unhex(digits))], [name, expected]);
    equal(
      [...unhex(digits)].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join("") +
        decoder.decode(),
      expected,
    );
  });
}

test("the text streams join characters that are split", async () => {
  const bytes = await collect(streamOf("a\ud83d", "", "\ude00\ud83d").pipeThrough(new TextEncoderStream()));
  equal(bytes.map(hex), ["61", "f09f9880", "efbfbd"]);
  equal(await collect(streamOf(unhex("61f09f"), unhex("9880e2")).pipeThrough(new TextDecoderStream())), [
    "a",
    "😀",
    "\ufffd",
  ]);
});

test("atob forgives spaces and missing padding, and nothing else", () => {
  equal(
    [btoa("\0\xff>"), btoa(""), atob(" AP\n8+ "), atob("YQ"), atob("YR=="), atob("")],
    ["AP8+", "", "\0\xff>", "a", "a", ""],
  );
  for (const bad of ["Y", "YQ=", "Y===", "YQ==YQ==", "-_-_", "é"]) throws(() => atob(bad), "InvalidCharacterError");
  equal(throws(() => btoa("€"), "InvalidCharacterError") instanceof DOMException, true);
});
