import * as jose from "jose";
import { equal, rejects, test, text, utf8 } from "./harness.js";

const randomKey = (size) => crypto.getRandomValues(new Uint8Array(size));

// One RSA key serves each algorithm, since making one is slow.
let rsa;

/** A pair that has been through PKCS #8, SPKI and JWK. */
async function pairFor(alg, options) {
  const generate = () => jose.generateKeyPair(alg, { extractable: true, ...options });
  const pair = await (/^[RP]S/.test(alg) ? (rsa ??= generate()) : generate());
  const privateKey = await jose.importPKCS8(await jose.exportPKCS8(pair.privateKey), alg, { extractable: true });
  const publicKey = await jose.importSPKI(await jose.exportSPKI(pair.publicKey), alg);
  return [
    await jose.importJWK(await jose.exportJWK(privateKey), alg),
    await jose.importJWK(await jose.exportJWK(publicKey), alg),
  ];
}

for (const alg of ["HS256", "HS512", "RS256", "PS384", "ES256", "ES384", "ES512", "EdDSA", "Ed25519"]) {
  test(`a JWT with ${alg}`, async () => {
    const shared = randomKey(64);
    const [signing, verifying] = alg.startsWith("HS") ? [shared, shared] : await pairFor(alg);
    const sign = (sub) => new jose.SignJWT({ sub }).setProtectedHeader({ alg }).setExpirationTime("1h").sign(signing);
    const [token, other] = [await sign("me"), await sign("you")];
    equal((await jose.jwtVerify(token, verifying)).payload.sub, "me");
    await rejects(
      jose.jwtVerify([...other.split(".", 2), token.split(".")[2]].join("."), verifying),
      "JWSSignatureVerificationFailed",
    );
  });
}

for (const [alg, enc, key] of [
  ["dir", "A256GCM", 32],
  ["A128KW", "A128CBC-HS256", 16],
  ["A192GCMKW", "A256CBC-HS512", 24],
  ["PBES2-HS256+A128KW", "A128GCM", 9],
  ["RSA-OAEP-256", "A256GCM", {}],
  ["ECDH-ES", "A128GCM", { crv: "P-521" }],
  ["ECDH-ES+A256KW", "A256GCM", { crv: "X25519" }],
]) {
  test(`a JWE with ${alg} and ${enc}`, async () => {
    const shared = typeof key === "number" && randomKey(key);
    const [decrypting, encrypting] = shared ? [shared, shared] : await pairFor(alg, key);
    const token = await new jose.CompactEncrypt(utf8("é")).setProtectedHeader({ alg, enc }).encrypt(encrypting);
    equal(text((await jose.compactDecrypt(token, decrypting, { keyManagementAlgorithms: [alg] })).plaintext), "é");
  });
}
