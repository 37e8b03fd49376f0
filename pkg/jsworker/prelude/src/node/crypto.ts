// node:crypto: randomness and key derivation, and the list of all that it has.
import { load } from "../core/native";
import { op } from "../core/ops";
import { viewBytes } from "../web/webidl";
import { adopt, Buffer, bytesOf } from "./buffer";
import { diffieHellman, ECDH } from "./crypto/agree";
import { CURVES, keyBytes, KeyObject, keyObjectOf } from "./crypto/key-object";
import { createPrivateKey, createPublicKey, generateKeyPair, generateKeyPairSync } from "./crypto/keys";
import { constants, privateDecrypt, publicEncrypt, Sign, sign, Verify, verify } from "./crypto/sign";
import { checkInteger, coded, invalidValue, notImplemented, unsupported } from "./errors";
import { getHashes, Hash, hash, hashName, Hmac } from "./hash";
import { withCallback } from "./later";
import type * as cipherUnit from "./crypto/cipher";
import type * as cryptoUnit from "../web/crypto";

type Bytes = Uint8Array<ArrayBuffer>;
type ScryptOptions = Partial<Record<"N" | "cost" | "r" | "blockSize" | "p" | "parallelization" | "maxmem", number>>;

const RANDOM_PIECE = 65536;
const MAX_SIZE = 2 ** 31 - 1;
const RANDOM_INT_BYTES = 6;

const random = op<(size: number) => Bytes>("crypto.random");
const randomUUID = op<() => string>("crypto.randomUUID");
const pbkdf2 =
  op<(hash: string, password: Uint8Array, salt: Uint8Array, iterations: number, size: number) => Bytes>(
    "crypto.pbkdf2",
  );
const hkdf =
  op<(hash: string, key: Uint8Array, salt: Uint8Array, info: Uint8Array, size: number) => Bytes>("crypto.hkdf");
const scrypt =
  op<(password: Uint8Array, salt: Uint8Array, size: number, N: number, r: number, p: number, maxmem: number) => Bytes>(
    "hash.scrypt",
  );
const equal = op<(a: Uint8Array, b: Uint8Array) => boolean>("hash.equal");

const webCrypto = () => load<typeof cryptoUnit>("web/crypto").crypto;

// A cipher is a stream, and node:stream is slow to load.
const ciphers = () => load<typeof cipherUnit>("node/crypto/cipher");

function randomFillSync<T>(target: T, offset: unknown = 0, size?: unknown): T {
  const unit = (target as { BYTES_PER_ELEMENT?: number } | undefined)?.BYTES_PER_ELEMENT ?? 1;
  const bytes = viewBytes(target, "buf");
  const start = checkInteger(offset, "offset", 0, bytes.length / unit) * unit;
  const end =
    size === undefined ? bytes.length : start + checkInteger(size, "size", 0, (bytes.length - start) / unit) * unit;
  for (let at = start; at < end; at += RANDOM_PIECE) bytes.set(random(Math.min(RANDOM_PIECE, end - at)), at);
  return target;
}

const randomBytes = (size: unknown): Buffer => randomFillSync(Buffer.alloc(checkInteger(size, "size", 0, MAX_SIZE)));

function randomInt(...bounds: unknown[]): number {
  const span = 2 ** (8 * RANDOM_INT_BYTES);
  const min = bounds.length > 1 ? checkInteger(bounds[0], "min", Number.MIN_SAFE_INTEGER) : 0;
  const range = checkInteger(bounds.at(-1), "max", min + 1, min + span - 1) - min;
  for (;;) {
    // Values in the last, partial run of the range would favour small results.
    const value = adopt(random(RANDOM_INT_BYTES)).readUIntBE(0, RANDOM_INT_BYTES);
    if (value < span - (span % range)) return min + (value % range);
  }
}

function eitherWay(run: (...args: unknown[]) => unknown): (...args: unknown[]) => unknown {
  const later = withCallback(run);
  return (...args) =>
    typeof args.at(-1) === "function" ? later(...args) : run(...args.filter((argument) => argument !== undefined));
}

function webHashName(digest: unknown, api: string): string {
  const bits = /^sha(1|256|384|512)$/.exec(hashName(digest))?.[1];
  if (!bits) throw notImplemented(`crypto.${api} with ${String(digest)}`, "use sha1, sha256, sha384 or sha512");
  return `SHA-${bits}`;
}

const checkSize = (size: unknown): number => checkInteger(size, "keylen", 0, MAX_SIZE);

function pbkdf2Sync(password: unknown, salt: unknown, iterations: unknown, size: unknown, digest: unknown): Buffer {
  return adopt(
    pbkdf2(
      webHashName(digest, "pbkdf2"),
      keyBytes(password),
      bytesOf(salt),
      checkInteger(iterations, "iterations", 1),
      checkSize(size),
    ),
  );
}

function hkdfSync(digest: unknown, key: unknown, salt: unknown, info: unknown, size: unknown): ArrayBuffer {
  return hkdf(webHashName(digest, "hkdf"), keyBytes(key), bytesOf(salt), bytesOf(info), checkSize(size)).buffer;
}

function scryptSync(password: unknown, salt: unknown, size: unknown, options: ScryptOptions = {}): Buffer {
  const {
    cost = 16384,
    blockSize = 8,
    parallelization = 1,
    N = cost,
    r = blockSize,
    p = parallelization,
    maxmem = 32 << 20,
  } = options;
  return adopt(scrypt(keyBytes(password), bytesOf(salt), checkSize(size), N, r, p, maxmem));
}

function timingSafeEqual(a: unknown, b: unknown): boolean {
  const [left, right] = [viewBytes(a, "buf1"), viewBytes(b, "buf2")];
  if (left.length !== right.length) {
    throw coded("ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length", RangeError);
  }
  return equal(left, right);
}

function generateKeySync(type: unknown, options?: { length?: unknown }): KeyObject {
  if (type !== "hmac" && type !== "aes") throw invalidValue("type", "must be 'hmac' or 'aes'", type);
  const bits = checkInteger(options?.length, "options.length", 8, MAX_SIZE);
  if (type === "aes" && ![128, 192, 256].includes(bits)) {
    throw invalidValue("options.length", "must be one of 128, 192, 256", bits);
  }
  return keyObjectOf(randomBytes(bits >> 3));
}

/** Gives a function that has no optional arguments its form with a callback too. */
function alsoWithCallback(run: (...args: unknown[]) => unknown): (...args: unknown[]) => unknown {
  const later = withCallback(run);
  return (...args) => (typeof args.at(-1) === "function" ? later(...args) : run(...args));
}

const cipherMaker =
  (encrypt: boolean) =>
  (name: unknown, key: unknown, iv: unknown, options?: object): object =>
    new (ciphers().Cipher)(encrypt, name, key, iv, options);

const MISSING = `Certificate Cipheriv Decipheriv DiffieHellman X509Certificate checkPrime checkPrimeSync
  createDiffieHellman generatePrime generatePrimeSync getCipherInfo getDiffieHellman privateEncrypt publicDecrypt`;

export default {
  randomBytes: eitherWay(randomBytes),
  randomInt: eitherWay(randomInt),
  randomFill: withCallback(randomFillSync),
  randomFillSync,
  pseudoRandomBytes: eitherWay(randomBytes),
  randomUUID: (): string => randomUUID(),
  getRandomValues: (array: unknown): unknown => webCrypto().getRandomValues(array as never),
  Hash,
  Hmac,
  KeyObject,
  hash,
  createHash: (algorithm: unknown): Hash => new Hash(algorithm),
  createHmac: (algorithm: unknown, key: unknown, options?: { encoding?: string }): Hmac =>
    new Hmac(algorithm, key, options),
  createSecretKey: (key: unknown, encoding?: unknown): KeyObject => keyObjectOf(bytesOf(key, encoding, "key")),
  createPrivateKey,
  createPublicKey,
  generateKey: withCallback(generateKeySync),
  generateKeySync,
  generateKeyPair,
  generateKeyPairSync,
  Sign,
  Verify,
  createSign: (algorithm: unknown): Sign => new Sign(algorithm),
  createVerify: (algorithm: unknown): Verify => new Verify(algorithm),
  sign: alsoWithCallback(sign),
  verify: alsoWithCallback(verify),
  publicEncrypt,
  privateDecrypt,
  ECDH,
  createECDH: (curve: unknown): ECDH => new ECDH(curve),
  diffieHellman: alsoWithCallback((keys) => diffieHellman(keys as Record<string, unknown>)),
  createCipheriv: cipherMaker(true),
  createDecipheriv: cipherMaker(false),
  timingSafeEqual,
  pbkdf2: withCallback(pbkdf2Sync),
  pbkdf2Sync,
  hkdf: withCallback(hkdfSync),
  hkdfSync,
  scrypt: withCallback(scryptSync),
  scryptSync,
  getHashes: (): string[] => getHashes(),
  getCiphers: (): string[] => ciphers().getCiphers(),
  getCurves: (): string[] => [...CURVES.values()],
  getFips: (): number => 0,
  constants,
  get webcrypto() {
    return webCrypto();
  },
  get subtle() {
    return webCrypto().subtle;
  },
  ...unsupported("crypto", MISSING),
};
