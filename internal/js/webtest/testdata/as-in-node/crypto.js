// Prints what a function gives, or the name of what it throws.
async function show(label, run) {
  let outcome;
  try {
    outcome = JSON.stringify(await run(), (_key, value) => (value === undefined ? "<undefined>" : value));
  } catch (error) {
    outcome = `throws ${error.name}`;
  }
  console.log(label, outcome);
}

const { subtle } = crypto;
const hex = (bytes) => Buffer.from(bytes).toString("hex");
const describe = (key) => (key.privateKey ? Object.values(key).map(describe) : [key.type, key.usages.toSorted()]);
const rsa = { modulusLength: 1024, publicExponent: Uint8Array.of(1, 0, 1), hash: "SHA-256" };

// Which fault is named when there are several.
const USAGES = [[], ["sign"], ["verify"], ["encrypt"], ["deriveBits"], ["wrapKey", "unwrapKey"]];
const TO_GENERATE = [
  "AES",
  {},
  { name: "AES-GCM" },
  { name: "AES-KW", length: 128 },
  { name: "HMAC" },
  { name: "HMAC", hash: "MD5" },
  { name: "hmac", hash: { name: "sha-1" } },
  { name: "RSA-PSS", ...rsa, hash: "SHA" },
  { name: "RSA-OAEP", ...rsa, publicExponent: [1, 0, 1] },
  { name: "ECDSA" },
  { name: "ECDSA", namedCurve: "P-256" },
  { name: "ECDH", namedCurve: "P-512" },
  "Ed25519",
  "X25519",
  "HKDF",
];
for (const algorithm of TO_GENERATE) {
  for (const usages of USAGES) {
    const label = `generate ${JSON.stringify(algorithm)} ${usages}`;
    await show(label, () => subtle.generateKey(algorithm, false, usages).then(describe));
  }
}

const TO_IMPORT = [
  "AES-CBC",
  "AES-KW",
  "PBKDF2",
  "Ed25519",
  "X25519",
  { name: "HMAC", hash: "MD5" },
  { name: "HMAC", hash: "SHA-1" },
  { name: "RSA-PSS", hash: "SHA-1" },
  { name: "ECDSA", namedCurve: "P-256" },
];
for (const algorithm of TO_IMPORT) {
  for (const format of ["raw", "spki", "pkcs8", "jwk"]) {
    for (const usages of USAGES) {
      const data = format === "jwk" ? { kty: "none" } : new Uint8Array(17);
      const label = `import ${JSON.stringify(algorithm)} ${format} ${usages}`;
      await show(label, () => subtle.importKey(format, data, algorithm, false, usages).then(describe));
    }
  }
}

const bytes = new Uint8Array(16);
const gcm = await subtle.importKey("raw", bytes, "AES-GCM", false, ["decrypt"]);
const kw = await subtle.importKey("raw", bytes, "AES-KW", true, ["wrapKey"]);
const hkdf = await subtle.importKey("raw", bytes, "HKDF", false, ["deriveKey"]);
const derivation = { name: "HKDF", hash: "SHA-1", salt: bytes, info: bytes };
const FAULTS = [
  () => subtle.encrypt({ name: "AES-GCM" }, gcm, bytes),
  () => subtle.encrypt({ name: "AES-GCM", iv: bytes }, gcm, bytes),
  () => subtle.encrypt("AES-KW", kw, bytes),
  () => subtle.encrypt("none", {}, bytes),
  () => subtle.wrapKey("raw", gcm, kw, "none"),
  () => subtle.wrapKey("raw", gcm, kw, "AES-KW"),
  () => subtle.wrapKey("raw", kw, kw, "AES-KW").then(hex),
  () => subtle.unwrapKey("raw", bytes, kw, "AES-KW", "none", true, ["sign"]),
  () => subtle.sign({ name: "ECDSA", hash: "MD5" }, gcm, bytes),
  () => subtle.deriveBits({ ...derivation, hash: "MD5" }, hkdf, 8),
  () => subtle.deriveBits({ ...derivation, salt: undefined }, hkdf, null),
  () => subtle.deriveBits({ name: "ECDH", public: {} }, hkdf, 8),
  () => subtle.deriveKey(derivation, hkdf, { name: "AES-GCM", length: 1 }, true, ["encrypt"]),
  () => subtle.generateKey({ name: "AES-GCM", length: 127 }, true, []),
  () => subtle.generateKey({ name: "RSA-PSS", ...rsa, publicExponent: Uint8Array.of(1) }, true, []),
  () => subtle.deriveKey(derivation, hkdf, { name: "HMAC", hash: "SHA-1" }, true, ["sign"]).then(describe),
  () => subtle.digest("SHA-1", new Uint8Array(new SharedArrayBuffer(1))),
];
for (const [index, run] of FAULTS.entries()) await show(`fault ${index}`, run);

for (const namedCurve of ["P-256", "P-384", "P-521"]) {
  const algorithm = { name: "ECDSA", namedCurve };
  const { publicKey } = await subtle.generateKey(algorithm, true, ["sign"]);
  const spki = new Uint8Array(await subtle.exportKey("spki", publicKey));
  const point = new Uint8Array(await subtle.exportKey("raw", publicKey));
  const compressed = [2 + (point.at(-1) & 1), ...point.slice(1, (point.length + 1) / 2)];
  const start = spki[1] > 0x80 ? 3 : 2;
  const content = [...spki.slice(start, start + 2 + spki[start + 1]), 3, compressed.length + 1, 0, ...compressed];
  await show(`compressed ${namedCurve}`, async () => {
    const key = await subtle.importKey("spki", Uint8Array.of(0x30, content.length, ...content), algorithm, true, []);
    return hex(await subtle.exportKey("raw", key)) === hex(point);
  });
}

// A key of this test's own, with 1025 bits, so that the encoded message is a byte shorter than the modulus.
const PKCS8 = `
MIICdwIBADANBgkqhkiG9w0BAQEFAASCAmEwggJdAgEAAoGBAaoj7bNobjq1u6Mf9HEQg5+FrI3IxXusUt8lHCSrQvGdWral5Cg73J4BhnrrUG
erXEnZBE/74+XdGIQ12M454+5QFagT5tAvieYP6cvut9bM4MKlT9g6Rrmj24V6u4ZL1qQwwXbCUT5lbAUELG58QEpTQPgozvhBYH/SJQm5ahIb
AgMBAAECgYEA208iRfK4x/4/UvRfGNEm7DIfW9i3ya4l+DFhCn4ZNb+Fr/owMYSdRbQDQb9Y4gGOvXKyhXddEi93LpOHwJqKcfoBvmNUQc1/hq
5m4NQiZrtgWwQIlOV11DsDBKukD5DOq/2Fuh/+IHpiJxOA7tfqqt7MDUBpjjVaIBpjd9o4WgECQQG0e5nBSgvS7GSkOVllZGIBwaFAFN4jLBaJ
BSTA7ByKrdZSz17Q4u+bxxkH8xmdBK20MJNhaJF8T6WCzMq95IAvAkEA+e8fh2tsLnUImforKpOd25V87fJofvojdnigfjy/VZM2NvMg4uqpMo
zdfZ7W3o2vfpYhpfOmK74b+dKFb72F1QJAFmJ0Wy5R9uo6qxVp2UJRqGdmvqOTVNhw+2vxG5fASvhpUmviH/JTeXi3dunnuV7BDcmj9U3okCiB
g3i/OQfb7wJALnBIym+iRSuHspxyAtI0xYUMFmYxFk7B4hRdtbbx0iOtMh6QoLj7QSI9UUb/I5Dt57ZbgCs6V+xV5GBCXNW5FQJBAKSk2Zrxmj
k4DgIYYPlMB3l1WSuepBAWeD677tOh/q9RFp7qNutmGu5bB9TKQpkKvj4HwiS2RWqd6shjnM+zKas=`;
for (const hash of ["SHA-1", "SHA-256", "SHA-512"]) {
  const algorithm = { name: "RSA-PSS", hash };
  const privateKey = await subtle.importKey("pkcs8", Buffer.from(PKCS8, "base64"), algorithm, true, ["sign"]);
  const { kty, n, e } = await subtle.exportKey("jwk", privateKey);
  const publicKey = await subtle.importKey("jwk", { kty, n, e }, algorithm, true, ["verify"]);
  const sign = (saltLength) => subtle.sign({ name: "RSA-PSS", saltLength }, privateKey, bytes);
  await show(`PSS without salt, ${hash}`, () => sign(0).then(hex));
  for (const [signed, saltLength] of [
    [0, 0],
    [0, 8],
    [8, 0],
    [8, 8],
  ]) {
    const verify = (signature) => subtle.verify({ name: "RSA-PSS", saltLength }, publicKey, signature, bytes);
    await show(`PSS salt ${signed} as ${saltLength}`, () => sign(signed).then(verify));
  }
}

const neutral = Uint8Array.of(1, ...new Uint8Array(31));
await show("Ed25519 of small order", async () => {
  const key = await subtle.importKey("raw", neutral, "Ed25519", true, ["verify"]);
  return subtle.verify("Ed25519", key, Uint8Array.of(...neutral, ...new Uint8Array(32)), bytes);
});
