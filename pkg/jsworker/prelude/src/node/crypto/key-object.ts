// crypto.KeyObject. Go parses, checks and writes the keys that come in pairs.
import { load } from "../../core/native";
import { op } from "../../core/ops";
import { decodeBase64 } from "../../web/base64";
import { INTERNAL, registerInterface } from "../../web/webidl";
import { adopt, Buffer, bytesOf } from "../buffer";
import { coded, invalidType, invalidValue, notImplemented } from "../errors";
import type * as cryptoKeyUnit from "../../web/subtle/key";
import type * as subtleKeysUnit from "../../web/subtle/keys";

/** What Go says of an asymmetric key. The family is "RSA" or the name of a curve. */
export interface KeyInfo {
  type: "public" | "private";
  family: string;
  material: string;
  modulusLength?: number;
  publicExponent?: string;
}

export interface ExportOptions {
  format?: string;
  type?: string;
  cipher?: string;
  passphrase?: unknown;
}

export const describeKey = op<(material: string, onlyPublic: boolean) => KeyInfo>("keys.describe");
export const exportWebKey = op<(material: string, format: string) => object>("crypto.exportKey");
const exportKey =
  op<(material: string, type: string, pem: boolean, cipher?: string, passphrase?: Uint8Array) => Uint8Array | string>(
    "keys.export",
  );
const equal = op<(a: Uint8Array | string, b: Uint8Array | string) => boolean>("hash.equal");

/** OpenSSL's name for each NIST curve. */
export const CURVES = new Map([
  ["P-256", "prime256v1"],
  ["P-384", "secp384r1"],
  ["P-521", "secp521r1"],
]);
const EXPORT_TYPES = { public: ["spki", "pkcs1"], private: ["pkcs8", "pkcs1", "sec1"] };

function exportAsymmetric(key: KeyInfo, options: ExportOptions | undefined): unknown {
  if (typeof options !== "object" || options === null) throw invalidType("options", "of type object", options);
  const { format, type = "", cipher, passphrase } = options;
  const encrypted = key.type === "private" && (cipher !== undefined || passphrase !== undefined);
  if (format === "jwk" && encrypted) throw coded("ERR_CRYPTO_INCOMPATIBLE_KEY_OPTIONS", "A JWK cannot be encrypted");
  if (format === "jwk") return exportWebKey(key.material, format);
  if (format !== "pem" && format !== "der") throw invalidValue("options.format", "is invalid", format);
  if (!EXPORT_TYPES[key.type].includes(type)) throw invalidValue("options.type", "is invalid", type);
  if (encrypted && typeof cipher !== "string") throw invalidValue("options.cipher", "is invalid", cipher);
  if (encrypted && type !== "pkcs8") throw notImplemented(`encrypting a key as ${type}`, "use pkcs8");
  const secret = encrypted ? bytesOf(passphrase, undefined, "options.passphrase") : undefined;
  const exported = exportKey(key.material, type, format === "pem", secret && cipher?.toLowerCase(), secret);
  return typeof exported === "string" ? exported : adopt(exported);
}

let contentOf: (key: KeyObject) => Uint8Array | KeyInfo;

export class KeyObject {
  readonly #content: Uint8Array | KeyInfo;

  static {
    contentOf = (key) => key.#content;
    Object.defineProperty(this, "name", { value: "KeyObject" });
    registerInterface(this, "KeyObject"); // so that a clone is refused, and is not an empty object
  }

  constructor(token: unknown, content: Uint8Array | KeyInfo) {
    if (token !== INTERNAL) throw invalidValue("type", "is invalid; use crypto.createSecretKey or its kin", token);
    this.#content = content;
  }

  static from(key: unknown): KeyObject {
    const { isCryptoKey, stateOf } = load<typeof cryptoKeyUnit>("web/subtle/key");
    if (!isCryptoKey(key)) throw invalidType("key", "an instance of CryptoKey", key);
    const { material } = stateOf(key);
    return keyObjectOf(typeof material === "string" ? describeKey(material, false) : material);
  }

  get [Symbol.toStringTag](): string {
    return "KeyObject";
  }

  get type(): string {
    return this.#pair?.type ?? "secret";
  }

  get symmetricKeySize(): number | undefined {
    return this.#content instanceof Uint8Array ? this.#content.length : undefined;
  }

  get asymmetricKeyType(): string | undefined {
    const family = this.#pair?.family;
    return family && (CURVES.has(family) ? "ec" : family.toLowerCase());
  }

  get asymmetricKeyDetails(): object | undefined {
    if (!this.#pair) return undefined;
    const { family, modulusLength, publicExponent } = this.#pair;
    if (!publicExponent) return CURVES.has(family) ? { namedCurve: CURVES.get(family) } : {};
    return { modulusLength, publicExponent: BigInt(`0x${adopt(decodeBase64(publicExponent)).toString("hex")}`) };
  }

  export(options?: ExportOptions): unknown {
    if (!(this.#content instanceof Uint8Array)) return exportAsymmetric(this.#content, options);
    const { format = "buffer" } = options ?? {};
    const copy = Buffer.from(this.#content);
    if (format === "jwk") return { kty: "oct", k: copy.toString("base64url") };
    if (format !== "buffer") throw invalidValue("options.format", "must be 'buffer' or 'jwk'", format);
    return copy;
  }

  equals(other: unknown): boolean {
    if (!(other instanceof KeyObject)) throw invalidType("otherKeyObject", "an instance of KeyObject", other);
    return this.type === other.type && equal(this.#material, other.#material);
  }

  toCryptoKey(algorithm: unknown, extractable: unknown, usages: unknown): object {
    const { importKey } = load<typeof subtleKeysUnit>("web/subtle/keys");
    const { toUsages } = load<typeof cryptoKeyUnit>("web/subtle/key");
    const format = this.#pair ? (this.type === "private" ? "pkcs8" : "spki") : "raw";
    const data = this.export(this.#pair && { format: "der", type: format });
    return importKey(format, data, algorithm, Boolean(extractable), toUsages(usages));
  }

  get #pair(): KeyInfo | undefined {
    return this.#content instanceof Uint8Array ? undefined : this.#content;
  }

  get #material(): Uint8Array | string {
    return this.#pair?.material ?? (this.#content as Uint8Array);
  }
}

export function keyObjectOf(content: Uint8Array | KeyInfo): KeyObject {
  return new KeyObject(INTERNAL, content instanceof Uint8Array ? new Uint8Array(content) : content);
}

export function wrongKeyType(type: string, expected: string): Error {
  const message = `Invalid key object type ${type}, expected ${expected}.`;
  return coded("ERR_CRYPTO_INVALID_KEY_OBJECT_TYPE", message, TypeError);
}

/** The KeyObject that a value is or that a CryptoKey stands for, if either. */
export function asKeyObject(key: unknown): KeyObject | undefined {
  if (key instanceof KeyObject) return key;
  return Object.prototype.toString.call(key) === "[object CryptoKey]" ? KeyObject.from(key) : undefined;
}

/** The bytes of a secret key in any form. */
export function keyBytes(key: unknown, encoding?: unknown): Uint8Array {
  const object = asKeyObject(key);
  if (!object) return bytesOf(key, encoding, "key");
  const content = contentOf(object);
  if (content instanceof Uint8Array) return content;
  throw wrongKeyType(content.type, "secret");
}

export { contentOf };
