// What an algorithm provides, and the reading of its parameters.
import { DOMException } from "../dom-exception";
import { type Bytes, isObject } from "../webidl";
import type { KeyAlgorithm, KeyData, KeyState, Usage } from "./key";

export type Format = "raw" | "spki" | "pkcs8" | "jwk";
export type Jwk = Record<string, unknown>;
export type Params = Record<string, unknown>;

/** An operation that is missing is not supported. */
export interface Algorithm {
  name: string;
  usages: Partial<Record<KeyData["type"], Usage[]>>;
  formats: Format[];
  /** The values of a JWK's `alg` that fit. The first is the one exported. */
  jwkAlgs?(algorithm: KeyAlgorithm): string[];
  generate?(params: Params): KeyData[] | Promise<KeyData[]>;
  import(params: Params, format: Format, data: Uint8Array | Jwk): KeyData;
  export?(key: KeyState, format: Format): Bytes | Jwk;
  /** How many bits deriveKey needs for a key of this algorithm. */
  keyBits?(params: Params): number | null;
  sign?(params: Params, key: KeyState, data: Uint8Array): Bytes;
  verify?(params: Params, key: KeyState, data: Uint8Array, signature: Uint8Array): boolean;
  crypt?(params: Params, key: KeyState, data: Uint8Array, encrypt: boolean): Bytes;
  derive?(params: Params, key: KeyState, bits: number | null): Bytes;
}

export const unsupported = (message: string): Error => new DOMException(message, "NotSupportedError");
export const badData = (message: string): Error => new DOMException(message, "DataError");
export const badOperation = (message: string): Error => new DOMException(message, "OperationError");
export const badAccess = (message: string): Error => new DOMException(message, "InvalidAccessError");

export function toParams(identifier: unknown): Params {
  return isObject(identifier) ? (identifier as Params) : { name: `${identifier}` };
}

export function required(params: Params, member: string): unknown {
  const value = params[member];
  if (value === undefined) throw new TypeError(`The algorithm needs a member "${member}"`);
  return value;
}

/** A member that `readParameters` has checked. */
export const requiredBytes = (params: Params, member: string): Uint8Array => params[member] as Uint8Array;
export const optionalBytes = (params: Params, member: string) => params[member] as Uint8Array | undefined;

/** Names match in ASCII only: "ſ" is no "s". */
export const upperCase = (name: string): string => (/^[ -~]*$/.test(name) ? name.toUpperCase() : name);

const HASHES = ["SHA-1", "SHA-256", "SHA-384", "SHA-512"];

export function toHash(identifier: unknown): string {
  const name = `${required(toParams(identifier), "name")}`;
  if (!HASHES.includes(upperCase(name))) {
    throw unsupported(`The hash "${name}" is not supported; use one of ${HASHES.join(", ")}`);
  }
  return upperCase(name);
}

export const hashParam = (params: Params): string => params.hash as string;
export const hashOf = (algorithm: KeyAlgorithm): string => algorithm.hash?.name ?? "";

/** "256" for SHA-256, as JWK's names have it. */
export const hashSuffix = (algorithm: KeyAlgorithm): string => hashOf(algorithm).slice("SHA-".length);

/** Keeps the first bits, and zeroes the rest of their last byte. */
export function truncateBits(bytes: Uint8Array, bits: number): Bytes {
  const kept = new Uint8Array(bytes.subarray(0, Math.ceil(bits / 8)));
  if (bits % 8 !== 0) kept[kept.length - 1] &= 0xff << (8 - (bits % 8));
  return kept;
}
