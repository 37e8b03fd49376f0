// The vectors are from Node 24's WebCrypto, which is OpenSSL. Their keys protect nothing.
import vectors from "./crypto-vectors.json" with { type: "json" };
import { equal, hex, ok, rejects, test, text, throws, unhex, utf8 } from "./harness.js";

const { subtle } = crypto;
const message = utf8("the message");
const flipped = (bytes) => new Uint8Array(bytes).map((byte, index) => (index === 3 ? byte ^ 1 : byte));
const secret = (algorithm, bytes, ...usages) => subtle.importKey("raw", bytes, algorithm, false, usages);

test("random values fill integer arrays, up to a limit", () => {
  const words = new Uint32Array(6);
  crypto.getRandomValues(words.subarray(1, 5));
  ok(words[0] === 0 && words[5] === 0 && words.some(Boolean));
  throws(() => crypto.getRandomValues(new Float32Array(1)), "TypeMismatchError");
  throws(() => crypto.getRandomValues(new Uint8Array(65537)), "QuotaExceededError");
  ok(
    /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(crypto.randomUUID()) &&
      crypto.randomUUID() !== crypto.randomUUID(),
  );
});

test("digests, HMAC, HKDF, PBKDF2 and AES-KW match their standards' vectors", async () => {
  equal(hex(await subtle.digest("sha-1", utf8("abc"))), "a9993e364706816aba3e25717850c26c9cd0d89d");
  const hmac = await secret({ name: "HMAC", hash: "SHA-256" }, utf8("Jefe"), "sign", "verify");
  const mac = await subtle.sign("HMAC", hmac, utf8("what do ya want for nothing?"));
  equal(
    [hex(mac), await subtle.verify("HMAC", hmac, mac, message)],
    ["5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843", false],
  );
  const hkdf = {
    name: "HKDF",
    hash: "SHA-256",
    salt: unhex("000102030405060708090a0b0c"),
    info: unhex("f0f1f2f3f4f5f6f7f8f9"),
  };
  equal(
    hex(await subtle.deriveBits(hkdf, await secret("HKDF", unhex("0b".repeat(22)), "deriveBits"), 128)),
    "3cb25f25faacd57a90434f64d0362f2a",
  );
  const pbkdf2 = { name: "PBKDF2", hash: "SHA-1", salt: utf8("salt"), iterations: 4096 };
  const derived = await subtle.deriveKey(
    pbkdf2,
    await secret("PBKDF2", utf8("password"), "deriveKey"),
    { name: "AES-GCM", length: 128 },
    true,
    ["encrypt"],
  );
  equal(hex(await subtle.exportKey("raw", derived)), "4b007901b765489abead49d926f721d0");
  const wrapping = await secret("AES-KW", unhex("000102030405060708090a0b0c0d0e0f"), "wrapKey", "unwrapKey");
  const wrapped = unhex("1fa68b0a8112b447aef34bd8fb5a7b829d3e862371d2cfe5");
  const key = await subtle.unwrapKey("raw", wrapped, wrapping, "AES-KW", "AES-CBC", true, ["encrypt"]);
  equal(
    [hex(await subtle.exportKey("raw", key)), await subtle.wrapKey("raw", key, wrapping, "AES-KW")],
    ["00112233445566778899aabbccddeeff", wrapped],
  );
  await rejects(
    subtle.unwrapKey("raw", flipped(wrapped), wrapping, "AES-KW", "AES-CBC", true, ["encrypt"]),
    "OperationError",
  );
  const viaJwk = await subtle.unwrapKey(
    "jwk",
    await subtle.wrapKey("jwk", key, wrapping, "AES-KW"),
    wrapping,
    "AES-KW",
    "AES-CBC",
    true,
    ["encrypt"],
  );
  equal(await subtle.exportKey("jwk", viaJwk), {
    kty: "oct",
    k: "ABEiM0RVZneImaq7zN3u_w",
    alg: "A128CBC",
    key_ops: ["encrypt"],
    ext: true,
  });
});

for (const { name, key: digits, params, ciphertext } of vectors.aes) {
  test(`${name} with ${Object.keys(params)} agrees with OpenSSL`, async () => {
    const algorithm = {
      name,
      ...Object.fromEntries(
        Object.entries(params).map(([member, value]) => [member, typeof value === "string" ? unhex(value) : value]),
      ),
    };
    const key = await secret(name, unhex(digits), "encrypt", "decrypt");
    const plain = "the message".repeat(4);
    equal(
      [
        hex(await subtle.encrypt(algorithm, key, utf8(plain))),
        text(await subtle.decrypt(algorithm, key, unhex(ciphertext))),
      ],
      [ciphertext, plain],
    );
    equal(await subtle.decrypt(algorithm, key, await subtle.encrypt(algorithm, key, utf8(""))), []);
    if (name === "AES-GCM") await rejects(subtle.decrypt(algorithm, key, flipped(unhex(ciphertext))), "OperationError");
    if (name === "AES-CBC") {
      await rejects(subtle.decrypt(algorithm, key, unhex(ciphertext).subarray(0, 32)), "OperationError");
    }
    if (name === "AES-CTR") await rejects(subtle.encrypt(algorithm, key, new Uint8Array(129)), "OperationError");
  });
}

async function importBothWays({ algorithm, pkcs8, jwk }) {
  const fromJwk = await subtle.importKey("jwk", jwk, algorithm, true, jwk.key_ops);
  const fromDer = await subtle.importKey("pkcs8", unhex(pkcs8), algorithm, true, jwk.key_ops);
  equal([hex(await subtle.exportKey("pkcs8", fromJwk)), await subtle.exportKey("jwk", fromDer)], [pkcs8, jwk]);
  return fromJwk;
}

for (const vector of vectors.signatures) {
  const { algorithm, spki, signature } = vector;
  test(`${Object.values(algorithm)} agrees with OpenSSL`, async () => {
    const privateKey = await importBothWays(vector);
    const publicKey = await subtle.importKey("spki", unhex(spki), algorithm, true, ["verify"]);
    equal(hex(await subtle.exportKey("spki", publicKey)), spki);
    const candidates = [
      unhex(signature),
      await subtle.sign(algorithm, privateKey, message),
      flipped(unhex(signature)),
      new Uint8Array(0),
    ];
    equal(await Promise.all(candidates.map((each) => subtle.verify(algorithm, publicKey, each, message))), [
      true,
      true,
      false,
      false,
    ]);
  });
}

for (const vector of vectors.agreements) {
  const { algorithm, peer, secret: shared } = vector;
  test(`${algorithm.name} agrees with OpenSSL`, async () => {
    const privateKey = await importBothWays(vector);
    const params = { ...algorithm, public: await subtle.importKey("raw", unhex(peer), algorithm, true, []) };
    equal(
      [hex(await subtle.exportKey("raw", params.public)), hex(await subtle.deriveBits(params, privateKey, null))],
      [peer, shared],
    );
    equal(hex(await subtle.deriveBits(params, privateKey, 12)), `${shared.slice(0, 3)}0`);
    await rejects(subtle.deriveBits(params, privateKey, 1024), "OperationError");
  });
}

test("RSA-OAEP agrees with OpenSSL", async () => {
  const { algorithm, pkcs8, ciphertext } = vectors.oaep;
  const key = await subtle.importKey("pkcs8", unhex(pkcs8), algorithm, false, ["decrypt"]);
  equal(key.algorithm, { name: "RSA-OAEP", hash: { name: "SHA-256" }, modulusLength: 1024, publicExponent: [1, 0, 1] });
  equal(await subtle.decrypt({ ...algorithm, label: utf8("label") }, key, unhex(ciphertext)), message);
  await rejects(subtle.decrypt(algorithm, key, unhex(ciphertext)), "OperationError");
});

test("a key does only what it was made for, whatever is done to its properties", async () => {
  const key = await secret("AES-GCM", new Uint8Array(16), "encrypt");
  const iv = new Uint8Array(16);
  key.usages.push("decrypt");
  key.algorithm.name = "AES-CBC";
  await rejects(subtle.decrypt({ name: "AES-GCM", iv }, key, new Uint8Array(16)), "InvalidAccessError");
  await rejects(subtle.encrypt({ name: "AES-CBC", iv }, key, message), "InvalidAccessError");
  await rejects(subtle.exportKey("raw", key), "InvalidAccessError");
  await rejects(secret("AES-GCM", new Uint8Array(16), "sign"), "SyntaxError");
  await rejects(secret("AES-GCM", new Uint8Array(16)), "SyntaxError");
  await rejects(subtle.digest("MD5", message), "NotSupportedError");
  await rejects(subtle.digest("SHA-1", "text"), "TypeError");
  equal(Object.getOwnPropertyNames(key), []);
});

test("a key that is not what it claims is refused", async () => {
  const [rsa, , p256, p521, ed25519] = vectors.signatures;
  const [, x25519] = vectors.agreements;
  const withJwk = ({ algorithm, jwk }, changes) =>
    subtle.importKey("jwk", { ...jwk, ...changes }, algorithm, true, jwk.key_ops);
  for (const [vector, changes] of [
    [rsa, { alg: "RS512" }],
    [rsa, { d: rsa.jwk.dp }],
    [rsa, { kty: "oct" }],
    [p256, { ext: false }],
    [p256, { use: "enc" }],
    [p256, { key_ops: ["verify"] }],
    [p256, { y: p256.jwk.x }],
    [p256, { d: p256.jwk.x }],
    [ed25519, { d: x25519.jwk.d }],
    [x25519, { d: ed25519.jwk.d }],
  ]) {
    await rejects(withJwk(vector, changes), "DataError");
  }
  await rejects(subtle.importKey("spki", unhex(p521.spki), p256.algorithm, true, []), "DataError");
  await rejects(
    subtle.importKey("spki", utf8("-----BEGIN PUBLIC KEY-----"), p256.algorithm, true, []),
    "DataError",
    /PEM/,
  );
  await rejects(secret("AES-GCM", new Uint8Array(15), "encrypt"), "DataError");
});

test("work that could not be interrupted is refused", async () => {
  const password = await secret("PBKDF2", message, "deriveBits");
  const derive = (iterations, bits) =>
    subtle.deriveBits({ name: "PBKDF2", hash: "SHA-256", salt: message, iterations }, password, bits);
  await rejects(derive(2 ** 32 - 1, 256), "NotSupportedError", /limited to 3000000 iterations/);
  await rejects(derive(100_000, 80_000), "NotSupportedError");
  await rejects(derive(1, 2 ** 31), "OperationError");
  await rejects(
    subtle.generateKey(
      { name: "RSA-PSS", hash: "SHA-1", modulusLength: 16384, publicExponent: unhex("010001") },
      true,
      ["sign"],
    ),
    "OperationError",
  );
  await rejects(
    subtle.importKey(
      "jwk",
      { kty: "RSA", e: "AQAB", n: "_".repeat(4000) },
      { name: "RSA-PSS", hash: "SHA-1" },
      true,
      [],
    ),
    "DataError",
    /size/,
  );
});
