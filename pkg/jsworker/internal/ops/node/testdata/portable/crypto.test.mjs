import { deepEqual, equal, match, notDeepEqual, ok, rejects, throws } from "node:assert/strict";
import crypto from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import zlib from "node:zlib";
import { check } from "./check.mjs";

check("hashes", async () => {
  const starts = {
    md5: "90015098",
    sha1: "a9993e36",
    sha224: "23097d22",
    "SHA-256": "ba7816bf",
    sha384: "cb00753f",
    sha512: "ddaf35a1",
    "sha3-256": "3a985da7",
  };
  for (const [name, start] of Object.entries(starts)) {
    const hash = crypto.createHash(name).update("a").update("62", "hex");
    equal(
      hash
        .copy()
        .update(new Uint8Array([99]))
        .digest("hex")
        .slice(0, 8),
      start,
    );
    equal(hash.digest("hex"), crypto.hash(name, "ab"));
    throws(() => hash.digest(), { code: "ERR_CRYPTO_HASH_FINALIZED" });
  }
  throws(() => crypto.createHash("none"), /Digest method not supported/);
  const piped = crypto.createHash("md5").setEncoding("hex");
  await pipeline(Readable.from(["a", "bc"]), piped);
  equal(piped.read().slice(0, 8), starts.md5);
});

check("HMAC, by RFC 4231", () => {
  for (const key of ["Jefe", crypto.createSecretKey("Jefe", "utf8")]) {
    equal(
      crypto.createHmac("sha256", key).update("what do ya want ").update("for nothing?").digest("hex").slice(0, 16),
      "5bdcc146bf60754e",
    );
  }
});

check("key derivation, by RFCs 6070, 5869 and 7914", async () => {
  equal((await promisify(crypto.pbkdf2)("password", "salt", 2, 8, "sha1")).toString("hex"), "ea6c014dc72d6f8c");
  equal(Buffer.from(crypto.hkdfSync("sha256", Buffer.alloc(22, 11), "", "", 8)).toString("hex"), "8da4e775a563c18f");
  equal(crypto.scryptSync("", "", 8, { N: 16, r: 1, p: 1 }).toString("hex"), "77d6576238657b20");
  throws(() => crypto.scryptSync("", "", 8, { N: 2 ** 30 }), { code: "ERR_CRYPTO_INVALID_SCRYPT_PARAMS" });
});

check("randomness", async () => {
  notDeepEqual(crypto.randomBytes(100_000).subarray(-16), Buffer.alloc(16));
  equal((await promisify(crypto.randomBytes)(3)).length, 3);
  const filled = await promisify(crypto.randomFill)(Buffer.alloc(18), 1, 16);
  ok(filled[0] === 0 && filled[17] === 0 && filled.some(Boolean));
  deepEqual([...new Set(Array.from({ length: 300 }, () => crypto.randomInt(-1, 2)))].sort(), [-1, 0, 1]);
  match(crypto.randomUUID(), /^[\da-f-]{36}$/);
  deepEqual([crypto.timingSafeEqual(filled, filled), crypto.timingSafeEqual(filled, Buffer.alloc(18))], [true, false]);
  equal(crypto.webcrypto, globalThis.crypto);
});

const text = Buffer.from("a line of text\n".repeat(40_000));

check("zlib in each form", async () => {
  for (const [pack, unpack] of [
    ["Gzip", "Gunzip"],
    ["Deflate", "Inflate"],
    ["DeflateRaw", "InflateRaw"],
    ["Gzip", "Unzip"],
    ["Deflate", "Unzip"],
    ["BrotliCompress", "BrotliDecompress"],
  ]) {
    const verb = (name) => name[0].toLowerCase() + name.slice(1);
    const packed = zlib[`${verb(pack)}Sync`](text);
    ok(packed.length < text.length / 50 && text.equals(await promisify(zlib[verb(unpack)])(packed)));
    ok(
      text.equals(
        await pipeline(Readable.from([text, ""]), zlib[`create${pack}`](), zlib[`create${unpack}`](), buffer),
      ),
    );
  }
  equal(String(zlib.gunzipSync(Buffer.from("H4sIAAAAAAAAA8vIBACsKpPYAgAAAA==", "base64"))), "hi");
  equal(zlib.gunzipSync(zlib.gzipSync("")).length, 0);
  ok(zlib.gzipSync(text, { level: 0 }).length > text.length);
  equal(zlib.crc32("hello"), 907060870);
});

check("zlib refuses bad data", async () => {
  const packed = zlib.gzipSync(text);
  throws(() => zlib.gunzipSync(Buffer.from("this is not gzip")), { code: "Z_DATA_ERROR" });
  throws(() => zlib.gunzipSync(packed.subarray(0, 100)), { code: "Z_BUF_ERROR" });
  throws(() => zlib.gunzipSync(packed, { maxOutputLength: 1000 }), { code: "ERR_BUFFER_TOO_LARGE" });
  await rejects(pipeline(Readable.from([packed.subarray(0, 100)]), zlib.createGunzip(), buffer), {
    code: "Z_BUF_ERROR",
  });
});
