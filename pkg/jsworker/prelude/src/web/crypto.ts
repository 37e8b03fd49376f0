import { op } from "../core/ops";
import { DOMException } from "./dom-exception";
import { decodeUtf8, encodeUtf8 } from "./encoding";
import { type Algorithm, badAccess, badData, type Jwk, toHash } from "./subtle/algorithm";
import { type CryptoKey, type KeyState, stateOf, toUsages, type Usage } from "./subtle/key";
import { exportKey, generateKey, importKey, normalize, toFormat } from "./subtle/keys";
import { type Bytes, defineInterface, INTERNAL, requireInternal, toUnsigned, viewBytes } from "./webidl";

export { CryptoKey } from "./subtle/key";

const random = op<(size: number) => Bytes>("crypto.random");
const randomUUID = op<() => string>("crypto.randomUUID");
const digest = op<(hash: string, data: Uint8Array) => Bytes>("crypto.digest");

const MAX_RANDOM_BYTES = 65536;

function usableKey(value: unknown, { name }: Algorithm, usage: Usage): KeyState {
  const key = stateOf(value);
  if (key.algorithm.name !== name) throw badAccess(`The key is for ${key.algorithm.name}, not ${name}`);
  if (!key.usages.includes(usage)) throw badAccess(`The key's usages do not include "${usage}"`);
  return key;
}

function crypt(usage: Usage, identifier: unknown, key: unknown, data: unknown): Bytes {
  const [algorithm, params] = normalize(identifier, "crypt", usage);
  return algorithm.crypt(
    params,
    usableKey(key, algorithm, usage),
    viewBytes(data, "The data"),
    usage === "encrypt" || usage === "wrapKey",
  );
}

function derive(usage: Usage, identifier: unknown, key: unknown, bits: number | null): Bytes {
  const [algorithm, params] = normalize(identifier, "derive", usage);
  return algorithm.derive(params, usableKey(key, algorithm, usage), bits);
}

function parseJwk(bytes: Bytes): unknown {
  try {
    return JSON.parse(decodeUtf8(bytes));
  } catch {
    throw badData("The unwrapped key is not JSON");
  }
}

export class SubtleCrypto {
  constructor(token: unknown = undefined) {
    requireInternal(token);
  }

  async digest(identifier: unknown, data: unknown): Promise<ArrayBuffer> {
    return digest(toHash(identifier), viewBytes(data, "The data")).buffer;
  }

  async encrypt(identifier: unknown, key: unknown, data: unknown): Promise<ArrayBuffer> {
    return crypt("encrypt", identifier, key, data).buffer;
  }

  async decrypt(identifier: unknown, key: unknown, data: unknown): Promise<ArrayBuffer> {
    return crypt("decrypt", identifier, key, data).buffer;
  }

  async sign(identifier: unknown, key: unknown, data: unknown): Promise<ArrayBuffer> {
    const [algorithm, params] = normalize(identifier, "sign", "sign");
    return algorithm.sign(params, usableKey(key, algorithm, "sign"), viewBytes(data, "The data")).buffer;
  }

  async verify(identifier: unknown, key: unknown, signature: unknown, data: unknown): Promise<boolean> {
    const [algorithm, params] = normalize(identifier, "verify", "verify");
    return algorithm.verify(
      params,
      usableKey(key, algorithm, "verify"),
      viewBytes(data, "The data"),
      viewBytes(signature, "The signature"),
    );
  }

  async generateKey(
    identifier: unknown,
    extractable: unknown,
    usages: unknown,
  ): Promise<CryptoKey | Record<string, CryptoKey>> {
    return generateKey(identifier, Boolean(extractable), toUsages(usages));
  }

  async importKey(
    format: unknown,
    data: unknown,
    identifier: unknown,
    extractable: unknown,
    usages: unknown,
  ): Promise<CryptoKey> {
    return importKey(toFormat(format), data, identifier, Boolean(extractable), toUsages(usages));
  }

  async exportKey(format: unknown, key: unknown): Promise<ArrayBuffer | Jwk> {
    const exported = exportKey(toFormat(format), stateOf(key));
    return exported instanceof Uint8Array ? exported.buffer : exported;
  }

  async deriveBits(identifier: unknown, key: unknown, length: unknown = null): Promise<ArrayBuffer> {
    return derive("deriveBits", identifier, key, length === null ? null : toUnsigned(length, 2 ** 32 - 1, "The length"))
      .buffer;
  }

  async deriveKey(
    identifier: unknown,
    key: unknown,
    derivedType: unknown,
    extractable: unknown,
    usages: unknown,
  ): Promise<CryptoKey> {
    const [derived, params] = normalize(derivedType, "keyBits", "deriveKey");
    return importKey(
      "raw",
      derive("deriveKey", identifier, key, derived.keyBits(params)),
      derivedType,
      Boolean(extractable),
      toUsages(usages),
    );
  }

  async wrapKey(format: unknown, key: unknown, wrappingKey: unknown, identifier: unknown): Promise<ArrayBuffer> {
    const exported = exportKey(toFormat(format), stateOf(key));
    if (exported instanceof Uint8Array) return crypt("wrapKey", identifier, wrappingKey, exported).buffer;
    const json = JSON.stringify(exported);
    // AES-KW takes whole blocks, and JSON does not mind spaces.
    const padded =
      stateOf(wrappingKey).algorithm.name === "AES-KW" ? json.padEnd(Math.ceil(json.length / 8) * 8) : json;
    return crypt("wrapKey", identifier, wrappingKey, encodeUtf8(padded)).buffer;
  }

  async unwrapKey(
    format: unknown,
    wrapped: unknown,
    unwrappingKey: unknown,
    identifier: unknown,
    keyType: unknown,
    extractable: unknown,
    usages: unknown,
  ): Promise<CryptoKey> {
    const bytes = crypt("unwrapKey", identifier, unwrappingKey, wrapped);
    const keyFormat = toFormat(format);
    return importKey(
      keyFormat,
      keyFormat === "jwk" ? parseJwk(bytes) : bytes,
      keyType,
      Boolean(extractable),
      toUsages(usages),
    );
  }
}

const subtle = new SubtleCrypto(INTERNAL);

export class Crypto {
  constructor(token: unknown = undefined) {
    requireInternal(token);
  }

  get subtle(): SubtleCrypto {
    return subtle;
  }

  getRandomValues<T extends ArrayBufferView>(array: T): T {
    if (!ArrayBuffer.isView(array)) throw new TypeError("getRandomValues takes a typed array of integers");
    if (!/int/i.test(Reflect.get(array, Symbol.toStringTag) as string)) {
      throw new DOMException("getRandomValues takes a typed array of integers", "TypeMismatchError");
    }
    if (array.byteLength > MAX_RANDOM_BYTES) {
      throw new DOMException(`getRandomValues fills at most ${MAX_RANDOM_BYTES} bytes at a time`, "QuotaExceededError");
    }
    viewBytes(array, "The array").set(random(array.byteLength));
    return array;
  }

  randomUUID(): string {
    return randomUUID();
  }
}

defineInterface(SubtleCrypto, "SubtleCrypto");
defineInterface(Crypto, "Crypto");
export const crypto = new Crypto(INTERNAL);
export { subtle };
