// The signatures and the RSA encryption of node:crypto.
import { op } from "../../core/ops";
import { adopt, type Buffer, bytesOf, encoded } from "../buffer";
import { coded, invalidValue, notImplemented } from "../errors";
import { Hash, hash, hashName } from "../hash";
import type { KeyInfo } from "./key-object";
import { type KeyOptions, keyOptionsOf, readKey } from "./keys";

/** A key, a hash's name, a digest, PSS's length of salt, and whether ECDSA's two numbers are side by side. */
type Signing = [material: string, hash: string, digest: Uint8Array, saltLength: number | undefined, joined: boolean];

const signDigest = op<(...signing: Signing) => Uint8Array>("keys.sign");
const verifyDigest = op<(...signing: [...Signing, signature: Uint8Array]) => boolean>("keys.verify");
const crypt =
  op<(encrypt: boolean, material: string, data: Uint8Array, hash: string, label: Uint8Array) => Uint8Array>(
    "keys.crypt",
  );

export const constants = {
  RSA_PKCS1_PADDING: 1,
  RSA_NO_PADDING: 3,
  RSA_PKCS1_OAEP_PADDING: 4,
  RSA_X931_PADDING: 5,
  RSA_PKCS1_PSS_PADDING: 6,
  RSA_PSS_SALTLEN_DIGEST: -1,
  RSA_PSS_SALTLEN_MAX_SIGN: -2,
  RSA_PSS_SALTLEN_AUTO: -2,
};

/** To Go, 0 is the longest salt when it signs, and any when it verifies. */
function saltLengthOf({ padding = constants.RSA_PKCS1_PADDING, saltLength = -2 }: KeyOptions): number | undefined {
  if (padding === constants.RSA_PKCS1_PADDING) return undefined;
  if (padding !== constants.RSA_PKCS1_PSS_PADDING) throw notImplemented(`a signature with the padding ${padding}`);
  if (!Number.isInteger(saltLength)) throw invalidValue("options.saltLength", "is invalid", saltLength);
  if (saltLength === 0) throw notImplemented("a PSS signature with no salt");
  return saltLength === constants.RSA_PSS_SALTLEN_AUTO ? 0 : (saltLength as number);
}

function signingOf(given: unknown, key: KeyInfo, name: string, digest: Uint8Array): Signing {
  const options = keyOptionsOf(given);
  const { dsaEncoding = "der" } = options;
  if (dsaEncoding !== "der" && dsaEncoding !== "ieee-p1363") {
    throw invalidValue("options.dsaEncoding", "is invalid", dsaEncoding);
  }
  if (key.family === "Ed25519" && name) {
    throw coded("ERR_CRYPTO_UNSUPPORTED_OPERATION", "Ed25519 takes no hash: use crypto.sign(null, data, key)");
  }
  return [key.material, name, digest, key.family === "RSA" ? saltLengthOf(options) : undefined, dsaEncoding !== "der"];
}

function signingOfData(algorithm: unknown, data: unknown, given: unknown, half: KeyInfo["type"]): Signing {
  const key = readKey(given, half);
  if (key.family === "Ed25519" && !algorithm) return signingOf(given, key, "", bytesOf(data));
  const name = hashName(algorithm ?? "sha256");
  return signingOf(given, key, name, hash(name, data, "buffer") as Buffer);
}

export function sign(algorithm: unknown, data: unknown, key: unknown): Buffer {
  return adopt(signDigest(...signingOfData(algorithm, data, key, "private")));
}

export function verify(algorithm: unknown, data: unknown, key: unknown, signature: unknown): boolean {
  return verifyDigest(...signingOfData(algorithm, data, key, "public"), bytesOf(signature, undefined, "signature"));
}

class Signer extends Hash {
  readonly #name: string;

  constructor(algorithm: unknown) {
    super(algorithm);
    this.#name = hashName(algorithm);
  }

  protected signing(key: unknown, half: KeyInfo["type"]): Signing {
    return signingOf(key, readKey(key, half), this.#name, this.digest() as Buffer);
  }
}

export class Sign extends Signer {
  sign(key: unknown, encoding?: unknown): Buffer | string {
    return encoded(signDigest(...this.signing(key, "private")), encoding);
  }
}

export class Verify extends Signer {
  verify(key: unknown, signature: unknown, encoding?: unknown): boolean {
    return verifyDigest(...this.signing(key, "public"), bytesOf(signature, encoding, "signature"));
  }
}

function cryptWithRsa(encrypt: boolean, given: unknown, data: unknown): Buffer {
  const options = keyOptionsOf(given);
  const { padding = constants.RSA_PKCS1_OAEP_PADDING, oaepHash = "sha1", oaepLabel = "", encoding } = options;
  const isOaep = padding === constants.RSA_PKCS1_OAEP_PADDING;
  // Whether PKCS #1's padding was right would tell an attacker about the plaintext.
  if (!isOaep && !(encrypt && padding === constants.RSA_PKCS1_PADDING)) {
    throw notImplemented(`RSA with the padding ${padding}`, "use RSA_PKCS1_OAEP_PADDING");
  }
  const { material } = readKey(given, encrypt ? "public" : "private");
  const name = isOaep ? hashName(oaepHash) : "";
  return adopt(crypt(encrypt, material, bytesOf(data, encoding), name, bytesOf(oaepLabel, encoding, "key.oaepLabel")));
}

export const publicEncrypt = (key: unknown, data: unknown): Buffer => cryptWithRsa(true, key, data);
export const privateDecrypt = (key: unknown, data: unknown): Buffer => cryptWithRsa(false, key, data);
