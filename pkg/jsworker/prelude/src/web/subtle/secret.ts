// The algorithms whose key is a string of bytes.
import { op } from "../../core/ops";
import { decodeBase64, encodeBase64 } from "../base64";
import type { Bytes } from "../webidl";
import {
  type Algorithm,
  badData,
  badOperation,
  type Format,
  hashOf,
  hashParam,
  hashSuffix,
  type Jwk,
  optionalBytes,
  type Params,
  requiredBytes,
  truncateBits,
  unsupported,
} from "./algorithm";
import type { KeyData, KeyState } from "./key";

type Key = KeyData["material"];

const random = op<(size: number) => Bytes>("crypto.random");
const hmac = op<(hash: string, key: Key, data: Uint8Array) => Bytes>("crypto.hmac");
const verifyHmac =
  op<(hash: string, key: Key, data: Uint8Array, signature: Uint8Array) => boolean>("crypto.verifyHMAC");
const aes =
  op<
    (
      name: string,
      encrypt: boolean,
      key: Key,
      data: Uint8Array,
      iv?: Uint8Array,
      bits?: number,
      additional?: Uint8Array,
    ) => Bytes
  >("crypto.aes");
const hkdf = op<(hash: string, key: Key, salt: Uint8Array, info: Uint8Array, size: number) => Bytes>("crypto.hkdf");
const pbkdf2 =
  op<(hash: string, key: Key, salt: Uint8Array, iterations: number, size: number) => Bytes>("crypto.pbkdf2");

const AES_BITS = [128, 192, 256];

function importSecret(format: Format, data: Uint8Array | Jwk): Bytes {
  if (format === "raw") return new Uint8Array(data as Uint8Array);
  const { kty, k } = data as Jwk;
  if (kty !== "oct") throw badData('The JWK of a secret key needs "kty": "oct"');
  try {
    return decodeBase64((k as string).replaceAll("-", "+").replaceAll("_", "/"));
  } catch {
    throw badData('The JWK needs a member "k" in base64url');
  }
}

function exportSecret({ material }: KeyState, format: Format): Bytes | Jwk {
  const bytes = material as Bytes;
  if (format === "raw") return bytes.slice();
  if (format !== "jwk") throw unsupported(`A secret key is exported as "raw" or "jwk", not "${format}"`);
  return { kty: "oct", k: encodeBase64(bytes).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "") };
}

function hmacBits(params: Params): number {
  const blockBits = ["SHA-384", "SHA-512"].includes(hashParam(params)) ? 1024 : 512;
  const bits = (params.length as number | undefined) ?? blockBits;
  if (bits === 0) throw badOperation("The length of an HMAC key cannot be 0");
  return bits;
}

function hmacKey(params: Params, bytes: Bytes, length: number): KeyData {
  return {
    type: "secret",
    algorithm: { name: "HMAC", hash: { name: hashParam(params) }, length },
    material: truncateBits(bytes, length),
  };
}

const HMAC: Algorithm = {
  name: "HMAC",
  formats: ["raw", "jwk"],
  usages: { secret: ["sign", "verify"] },
  jwkAlgs: (algorithm) => [`HS${hashSuffix(algorithm)}`],
  keyBits(params) {
    if (params.length === 0) throw new TypeError("The length of an HMAC key cannot be 0");
    return hmacBits(params);
  },
  generate: (params) => [hmacKey(params, random(Math.ceil(hmacBits(params) / 8)), hmacBits(params))],
  import(params, format, data) {
    const bytes = importSecret(format, data);
    if (bytes.length === 0) throw badData("An HMAC key cannot be empty");
    const bits = (params.length as number | undefined) ?? bytes.length * 8;
    if (Math.ceil(bits / 8) !== bytes.length) {
      throw badData(`The length ${bits} does not fit a key of ${bytes.length} bytes`);
    }
    return hmacKey(params, bytes, bits);
  },
  export: exportSecret,
  sign: (_params, key, data) => hmac(hashOf(key.algorithm), key.material, data),
  verify: (_params, key, data, signature) => verifyHmac(hashOf(key.algorithm), key.material, data, signature),
};

function aesBits(params: Params): number {
  const bits = params.length as number;
  if (!AES_BITS.includes(bits)) throw badOperation(`An AES key has 128, 192 or 256 bits, not ${bits}`);
  return bits;
}

function aesMode(
  mode: string,
  settings: (params: Params) => [iv?: Uint8Array, bits?: number, additional?: Uint8Array],
): Algorithm {
  const name = `AES-${mode}`;
  const keyOf = (material: Bytes): KeyData => {
    if (!AES_BITS.includes(material.length * 8)) {
      throw badData(`An AES key has 16, 24 or 32 bytes, not ${material.length}`);
    }
    return { type: "secret", algorithm: { name, length: material.length * 8 }, material };
  };
  return {
    name,
    formats: ["raw", "jwk"],
    usages: { secret: mode === "KW" ? ["wrapKey", "unwrapKey"] : ["encrypt", "decrypt", "wrapKey", "unwrapKey"] },
    jwkAlgs: ({ length }) => [`A${length}${mode}`],
    keyBits: aesBits,
    generate: (params) => [keyOf(random(aesBits(params) / 8))],
    import: (_params, format, data) => keyOf(importSecret(format, data)),
    export: exportSecret,
    crypt: (params, key, data, encrypt) => aes(name, encrypt, key.material, data, ...settings(params)),
  };
}

function keyDerivation(name: string, derive: (params: Params, key: Key, size: number) => Bytes): Algorithm {
  return {
    name,
    formats: ["raw"],
    usages: { secret: ["deriveKey", "deriveBits"] },
    keyBits: () => null,
    import: (_params, format, data) => ({ type: "secret", algorithm: { name }, material: importSecret(format, data) }),
    derive(params, key, bits) {
      if (bits === null || bits % 8 !== 0) throw badOperation(`${name} needs a length that is a multiple of 8`);
      return derive(params, key.material, bits / 8);
    },
  };
}

export const secretAlgorithms: Algorithm[] = [
  HMAC,
  aesMode("CBC", (params) => [requiredBytes(params, "iv")]),
  aesMode("CTR", (params) => [requiredBytes(params, "counter"), params.length as number]),
  aesMode("GCM", (params) => [
    requiredBytes(params, "iv"),
    (params.tagLength as number | undefined) ?? 128,
    optionalBytes(params, "additionalData"),
  ]),
  aesMode("KW", () => []),
  keyDerivation("HKDF", (params, key, size) =>
    hkdf(hashParam(params), key, requiredBytes(params, "salt"), requiredBytes(params, "info"), size),
  ),
  keyDerivation("PBKDF2", (params, key, size) =>
    pbkdf2(hashParam(params), key, requiredBytes(params, "salt"), params.iterations as number, size),
  ),
];
