// Prints what each cipher makes of seeded data in seeded pieces, to be compared with Node.js.
import { createCipheriv, createDecipheriv, createSecretKey } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";

let seed = 1;
const random = (below) => ((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) >>> 8) % below;
const bytes = (length) => Buffer.from(Array.from({ length }, () => random(256)));
const outcome = (run) => {
  try {
    return run();
  } catch (error) {
    return `${error.name} ${error.code}`;
  }
};

function inPieces(cipher, data, encoding) {
  const pieces = [];
  for (let at = 0, size; at < data.length; at += size) {
    size = 1 + random(70);
    pieces.push(cipher.update(data.subarray(at, at + size), undefined, encoding));
  }
  return [...pieces, outcome(() => cipher.final(encoding))];
}

for (let round = 0; round < 300; round++) {
  const mode = ["cbc", "ecb", "ctr", "gcm", "poly1305"][round % 5];
  const bits = mode === "poly1305" ? 256 : 128 + 64 * random(3);
  const name = mode === "poly1305" ? "chacha20-poly1305" : `aes-${bits}-${mode}`;
  const key = bytes(bits / 8);
  const iv = bytes({ cbc: 16, ecb: 0, ctr: 16, gcm: [12, 16, 1 + random(40)][random(3)], poly1305: 12 }[mode]);
  if (mode === "ctr" && random(2)) iv.fill(255, 0, 15).fill(254, 15); // the counter wraps around
  const authenticated = mode === "gcm" || mode === "poly1305";
  const options = authenticated ? { authTagLength: [16, 12][random(2)] } : undefined;
  const additional = bytes(random(20));
  const padded = random(4) > 0;

  const cipher = createCipheriv(name, key, iv, options).setAutoPadding(padded);
  if (authenticated) cipher.setAAD(additional);
  const sealed = inPieces(cipher, bytes(padded ? random(200) : 16 * random(9)), "hex");
  const tag = authenticated ? cipher.getAuthTag() : undefined;

  const data = Buffer.from(sealed.join(""), "hex");
  if (random(4) === 0 && data.length > 0) data[data.length - 1] ^= 1;
  const decipher = createDecipheriv(name, createSecretKey(key), iv, options).setAutoPadding(padded);
  if (authenticated) decipher.setAAD(additional).setAuthTag(tag);
  console.log(name, sealed.join(), tag?.toString("hex"), inPieces(decipher, data, "base64").join());
}

const [key, iv] = [bytes(32), bytes(16)];
const piped = Readable.from([bytes(20), bytes(30)]).pipe(createCipheriv("AES-256-CBC", key, iv));
console.log((await buffer(piped)).toString("hex"));
for (const misuse of [
  () => createCipheriv("nonsense", key, iv),
  () => createCipheriv("aes-128-cbc", key, iv),
  () => createCipheriv("aes-256-cbc", key, bytes(12)),
  () => createCipheriv("aes-256-cbc", key, null),
  () => createCipheriv("aes-256-gcm", key, iv).getAuthTag(),
  () => createDecipheriv("aes-256-gcm", key, iv).final(),
  () => createDecipheriv("aes-256-gcm", key, iv).setAuthTag(bytes(3)),
  () => createDecipheriv("aes-256-cbc", key, iv).final(),
]) {
  console.log(outcome(misuse));
}
