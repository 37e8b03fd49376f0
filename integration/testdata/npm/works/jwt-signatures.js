import { createPublicKey, generateKeyPairSync } from "node:crypto";
import { importSPKI, jwtVerify, SignJWT } from "jose";
import jwt from "jsonwebtoken";

const pem = {
  publicKeyEncoding: { type: "spki", format: "pem" },
  privateKeyEncoding: { type: "pkcs8", format: "pem" },
};
const rsa = ["rsa", { modulusLength: 2048 }];
const said = [];
for (const [alg, [type, options]] of Object.entries({
  RS256: rsa,
  PS256: rsa,
  ES256: ["ec", { namedCurve: "P-256" }],
})) {
  // Each library checks the other's token: one by node:crypto, and one by WebCrypto.
  const texts = generateKeyPairSync(type, { ...options, ...pem });
  const token = jwt.sign({ sub: alg }, texts.privateKey, { algorithm: alg });
  said.push((await jwtVerify(token, await importSPKI(texts.publicKey, alg))).payload.sub);
  await jwtVerify(token, createPublicKey(texts.publicKey));

  const objects = generateKeyPairSync(type, options);
  const other = await new SignJWT({ sub: "ok" }).setProtectedHeader({ alg }).sign(objects.privateKey);
  said.push(jwt.verify(other, objects.publicKey, { algorithms: [alg] }).sub);
  jwt.verify(other, texts.publicKey, { algorithms: [alg] }, (error) => said.push(error.message));
}
console.log(said.join());
// prints: RS256,ok,invalid signature,PS256,ok,invalid signature,ES256,ok,invalid signature
