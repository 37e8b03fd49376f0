// With `given` undefined, prints keys and what they signed and encrypted. With that as `given`, checks it all.
import assert from "node:assert";
import crypto from "node:crypto";
import { promisify } from "node:util";

const { RSA_PKCS1_PSS_PADDING: padding, RSA_PSS_SALTLEN_DIGEST: saltLength } = crypto.constants;
const message = Buffer.from("tea for two");
const KINDS = [
  { type: "rsa", options: { modulusLength: 2048 }, own: "pkcs1", ways: [{}, { padding }, { padding, saltLength }] },
  { type: "ec", options: { namedCurve: "P-256" }, own: "sec1", ways: [{}, { dsaEncoding: "ieee-p1363" }] },
  { type: "ec", options: { namedCurve: "secp521r1" }, own: "sec1", ways: [{}, { dsaEncoding: "ieee-p1363" }] },
  { type: "ed25519", own: "pkcs8", ways: [{}] },
  { type: "x25519", own: "pkcs8", ways: [] },
];
const hashFor = (type) => (type === "ed25519" ? null : "sha384");
const codeOf = (run) => {
  try {
    run();
  } catch (error) {
    return error.code;
  }
};

async function make({ type, options, own, ways }) {
  const { privateKey: key, publicKey } = await promisify(crypto.generateKeyPair)(type, options);
  return {
    pem: key.export({ format: "pem", type: own }),
    locked: key.export({ format: "pem", type: "pkcs8", cipher: "aes-256-cbc", passphrase: "open" }),
    jwk: key.export({ format: "jwk" }),
    peer: crypto.generateKeyPairSync(type, { ...options, publicKeyEncoding: { format: "pem", type: "spki" } })
      .publicKey,
    signatures: ways.map((way) => crypto.sign(hashFor(type), message, { key, ...way }).toString("hex")),
    secret: type === "rsa" && crypto.publicEncrypt({ key: publicKey, oaepHash: "sha256" }, message).toString("hex"),
  };
}

async function check({ type, options, own, ways }, { pem, locked, jwk, peer, signatures, secret }) {
  const key = crypto.createPrivateKey(pem.replaceAll("\n", "\r\n"));
  const publicKey = crypto.createPublicKey(key);
  console.log(key.type, publicKey.type, key.asymmetricKeyType, ...Object.entries(key.asymmetricKeyDetails).flat());
  console.log(JSON.stringify(publicKey.export({ format: "pem", type: "spki" })));
  console.log(key.export({ format: "der", type: "pkcs8" }).toString("hex"));
  console.log(
    Object.entries(key.export({ format: "jwk" }))
      .sort()
      .join(),
  );
  assert(key.equals(crypto.createPrivateKey({ key: locked, passphrase: "open" })));
  assert(key.equals(crypto.createPrivateKey({ key: jwk, format: "jwk" })));
  assert(
    key.equals(crypto.createPrivateKey({ key: key.export({ format: "der", type: own }), format: "der", type: own })),
  );
  assert(publicKey.equals(crypto.createPublicKey(pem)) && !publicKey.equals(crypto.createPublicKey(peer)));
  assert.throws(() => crypto.createPrivateKey({ key: locked, passphrase: "wrong" }));
  ways.forEach((way, index) => {
    const signature = Buffer.from(signatures[index], "hex");
    assert(crypto.verify(hashFor(type), message, { key: publicKey, ...way }, signature));
    assert(!crypto.verify(hashFor(type), message.subarray(1), { key: publicKey, ...way }, signature));
    assert(!crypto.verify(hashFor(type), message, { key: peer, ...way }, signature));
    if (type === "ed25519") return;
    assert(
      crypto
        .createVerify("RSA-SHA384")
        .update(message)
        .verify({ key: pem, ...way }, signatures[index], "hex"),
    );
  });
  console.log(
    codeOf(() => crypto.createPrivateKey(peer)),
    codeOf(() => crypto.createPublicKey(publicKey)),
  );
  console.log(
    codeOf(() => crypto.createHmac("sha256", key)),
    codeOf(() => crypto.sign(null, message, publicKey)),
  );
  console.log(
    codeOf(() => key.export()),
    codeOf(() => key.export({ format: "pem", type: "spki" })),
  );
  console.log(codeOf(() => crypto.createPublicKey("no key")));
  console.log(type === "rsa" && crypto.createSign("sha256").update("te").update("a").sign(pem, "base64"));
  console.log(secret && String(crypto.privateDecrypt({ key, oaepHash: "sha256" }, Buffer.from(secret, "hex"))));
  if (type === "ec" || type === "x25519") {
    console.log(crypto.diffieHellman({ privateKey: key, publicKey: crypto.createPublicKey(peer) }).toString("hex"));
  }
  if (type !== "ec") return;
  const ecdh = crypto.createECDH(key.asymmetricKeyDetails.namedCurve);
  ecdh.setPrivateKey(jwk.d, "base64url");
  const point = ecdh.getPublicKey("hex", "compressed");
  console.log(point, ecdh.getPrivateKey("hex"), ecdh.computeSecret(point, "hex", "hex"));
  if (options.namedCurve !== "P-256") return;
  const web = await crypto.subtle.importKey("jwk", jwk, { name: "ECDSA", ...options }, true, ["sign"]);
  assert(crypto.KeyObject.from(web).equals(key));
}

if (given) for (const [index, kind] of KINDS.entries()) await check(kind, given[index]);
else console.log(JSON.stringify(await Promise.all(KINDS.map(make))));
