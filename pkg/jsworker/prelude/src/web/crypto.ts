import { op } from "../core/ops";
import { DOMException, QuotaExceededError } from "./dom-exception";
import { decodeUtf8, encodeUtf8 } from "./encoding";
import { type Algorithm, badAccess, badData, type Jwk, toHash } from "./subtle/algorithm";
import { type CryptoKey, type KeyState, stateOf, toUsages, type Usage } from "./subtle/key";
import { exportKey, generateKey, importKey, importNormalized, normalize, toFormat } from "./subtle/keys";
import { type Bytes, defineInterface, INTERNAL, requireInternal, toUnsigned, unsharedBytes, viewBytes } from "./webidl";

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

/** Checks the algorithm and the key, and returns what encrypts or decrypts with them. */
function cipherFor(usage: Usage, identifier: unknown, key: unknown): (data: unknown) => Bytes {
  stateOf(key);
  const [algorithm, params] = normalize(identifier, "crypt", usage);
  const state = usableKey(key, algorithm, usage);
  const encrypts = usage === "encrypt" || usage === "wrapKey";
  return (data) => algorithm.crypt(params, state, unsharedBytes(data, "The data"), encrypts);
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
    return digest(toHash(identifier), unsharedBytes(data, "The data")).buffer;
  }

  async encrypt(identifier: unknown, key: unknown, data: unknown): Promise<ArrayBuffer> {
    return cipherFor("encrypt", identifier, key)(data).buffer;
  }

  async decrypt(identifier: unknown, key: unknown, data: unknown): Promise<ArrayBuffer> {
    return cipherFor("decrypt", identifier, key)(data).buffer;
  }

  async sign(identifier: unknown, key: unknown, data: unknown): Promise<ArrayBuffer> {
    const [algorithm, params] = normalize(identifier, "sign", "sign");
    return algorithm.sign(params, usableKey(key, algorithm, "sign"), unsharedBytes(data, "The data")).buffer;
  }

  async verify(identifier: unknown, key: unknown, signature: unknown, data: unknown): Promise<boolean> {
    const [algorithm, params] = normalize(identifier, "verify", "verify");
    return algorithm.verify(
      params,
      usableKey(key, algorithm, "verify"),
      unsharedBytes(data, "The data"),
      unsharedBytes(signature, "The signature"),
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
    const bits = length === null ? null : toUnsigned(length, 2 ** 32 - 1, "The length");
    const [algorithm, params] = normalize(identifier, "derive", "deriveBits");
    return algorithm.derive(params, usableKey(key, algorithm, "deriveBits"), bits).buffer;
  }

  async deriveKey(
    identifier: unknown,
    key: unknown,
    derivedType: unknown,
    extractable: unknown,
    usages: unknown,
  ): Promise<CryptoKey> {
    const allowed = toUsages(usages);
    const [algorithm, params] = normalize(identifier, "derive", "deriveKey");
    const imported = normalize(derivedType, "import", "deriveKey");
    const [derived, lengthParams] = normalize(derivedType, "keyBits", "deriveKey");
    const bytes = algorithm.derive(params, usableKey(key, algorithm, "deriveKey"), derived.keyBits(lengthParams));
    return importNormalized("raw", bytes, imported, Boolean(extractable), allowed);
  }

  async wrapKey(format: unknown, key: unknown, wrappingKey: unknown, identifier: unknown): Promise<ArrayBuffer> {
    const keyFormat = toFormat(format);
    const state = stateOf(key);
    const wrap = cipherFor("wrapKey", identifier, wrappingKey);
    const exported = exportKey(keyFormat, state);
    if (exported instanceof Uint8Array) return wrap(exported).buffer;
    const json = JSON.stringify(exported);
    // AES-KW takes whole blocks, and JSON does not mind spaces.
    const padded =
      stateOf(wrappingKey).algorithm.name === "AES-KW" ? json.padEnd(Math.ceil(json.length / 8) * 8) : json;
    return wrap(encodeUtf8(padded)).buffer;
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
    const keyFormat = toFormat(format);
    const allowed = toUsages(usages);
    const imported = normalize(keyType, "import", "unwrapKey");
    const bytes = cipherFor("unwrapKey", identifier, unwrappingKey)(wrapped);
    const data = keyFormat === "jwk" ? parseJwk(bytes) : bytes;
    return importNormalized(keyFormat, data, imported, Boolean(extractable), allowed);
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
      throw new QuotaExceededError(`getRandomValues fills at most ${MAX_RANDOM_BYTES} bytes at a time`);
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
