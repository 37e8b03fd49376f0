import { deepEqual, equal, ok, throws } from "node:assert/strict";
import { Buffer as Imported, isUtf8 } from "node:buffer";
import { StringDecoder } from "node:string_decoder";
import { check } from "./check.mjs";

check("encodings", () => {
  const bytes = Buffer.from([0xfb, 0xff, 0x41, 0x00]);
  const texts = { hex: "fbff4100", base64: "+/9BAA==", base64url: "-_9BAA", latin1: "ûÿA\0", "UTF-16LE": "\ufffbA" };
  for (const [encoding, text] of Object.entries(texts)) {
    equal(bytes.toString(encoding), text);
    deepEqual(Buffer.from(text, encoding), bytes);
    equal(Buffer.byteLength(text, encoding), 4);
  }
  equal(bytes.toString("ascii"), "{\x7fA\0");
  equal(bytes.toString(), "\ufffd\ufffdA\0");
  equal(bytes.toString("hex", 1, 3), "ff41");
  equal(Buffer.from("\ud800", "utf16le").toString("utf16le"), "\ud800");
  equal(Buffer.byteLength("é😀"), 6);
  throws(() => bytes.toString("klingon"), { code: "ERR_UNKNOWN_ENCODING" });
});

check("bad input is passed over as in Node", () => {
  equal(Buffer.from("aGk\r\ngdG hl*cmU", "base64").toString(), "hi there");
  equal(Buffer.from("abzz", "hex").length, 1);
  equal(Buffer.from("abc", "hex").length, 1);
  equal(Buffer.from("", "base64").length, 0);
});

check("write stops before a character that does not fit", () => {
  const buffer = Buffer.alloc(4, "-");
  equal(buffer.write("aé😀", 0), 3);
  equal(buffer.write("ff", 3, "hex"), 1);
  equal(buffer.toString("hex"), "61c3a9ff");
});

check("a Buffer is a Uint8Array, and takes them", () => {
  const buffer = Buffer.concat([Buffer.from("ab"), new Uint8Array([99])]);
  ok(
    buffer instanceof Uint8Array &&
      Imported === Buffer &&
      Buffer.isBuffer(buffer.subarray(1)) &&
      Buffer.isBuffer(buffer.slice(1)),
  );
  ok(buffer.equals(new Uint8Array([97, 98, 99])) && buffer.includes("bc") && isUtf8(buffer));
  equal(buffer.indexOf(new Uint8Array([99])), 2);
  buffer.subarray(1).writeUInt16BE(0x7879);
  const target = new Uint8Array(3);
  buffer.copy(target);
  deepEqual([...target], [97, 120, 121]);
  equal(JSON.stringify(buffer), '{"type":"Buffer","data":[97,120,121]}');
  equal(new TextDecoder().decode(buffer), "axy");
});

check("StringDecoder holds back a split character", () => {
  const decoder = new StringDecoder();
  deepEqual(
    [decoder.write(new Uint8Array([0x61, 0xe2, 0x82])), decoder.write(Buffer.from([0xac, 0xe2])), decoder.end()],
    ["a", "€", "\ufffd"],
  );
  const base64url = new StringDecoder("base64url");
  equal(base64url.write(Buffer.from([0xfb, 0xff])) + base64url.end(Buffer.from([0x41, 0])), "-_9BAA");
});
