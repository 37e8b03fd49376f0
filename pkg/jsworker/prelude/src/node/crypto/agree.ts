// Key agreement in node:crypto, on the NIST curves and X25519.
import { op } from "../../core/ops";
import { concatBytes } from "../../web/webidl";
import { adopt, type Buffer, bytesOf, encoded } from "../buffer";
import { coded } from "../errors";
import { describeKey, exportWebKey } from "./key-object";
import { curveFamily, generateOnCurve, parseKey, readKey } from "./keys";

const agree = op<(privateKey: string, publicKey: string) => Uint8Array>("crypto.agree");
const importKey = op<(family: string, format: "raw", data: Uint8Array) => { material: string }>("crypto.importKey");

export function diffieHellman({ privateKey, publicKey }: Record<string, unknown>): Buffer {
  const ours = readKey(privateKey, "private");
  const theirs = describeKey(readKey(publicKey, "public").material, true);
  if (ours.family !== theirs.family) {
    throw coded(
      "ERR_CRYPTO_INCOMPATIBLE_KEY",
      `Incompatible keys for Diffie-Hellman: ${ours.family}, ${theirs.family}`,
    );
  }
  return adopt(agree(ours.material, theirs.material));
}

export class ECDH {
  readonly #family: string;
  #material: string | undefined;

  constructor(curve: unknown) {
    this.#family = curveFamily(curve);
  }

  generateKeys(encoding?: unknown, format?: unknown): Buffer | string {
    this.#material = generateOnCurve(this.#family)[1].material;
    return this.getPublicKey(encoding, format);
  }

  getPublicKey(encoding?: unknown, format: unknown = "uncompressed"): Buffer | string {
    const point = exportWebKey(describeKey(this.#key(), true).material, "raw") as Uint8Array;
    if (format === "uncompressed") return encoded(point, encoding);
    if (format !== "compressed") {
      throw coded("ERR_CRYPTO_ECDH_INVALID_FORMAT", `Invalid ECDH format: ${format}`, TypeError);
    }
    const compressed = point.slice(0, (point.length + 1) / 2);
    compressed[0] = 2 + (point[point.length - 1] & 1);
    return encoded(compressed, encoding);
  }

  getPrivateKey(encoding?: unknown): Buffer | string {
    const scalar = bytesOf((exportWebKey(this.#key(), "jwk") as { d: string }).d, "base64url");
    return encoded(scalar.slice(scalar.findIndex((byte) => byte !== 0)), encoding);
  }

  setPrivateKey(key: unknown, encoding?: unknown): this {
    const scalar = bytesOf(key, encoding, "key");
    const size = Math.ceil(Number(this.#family.slice("P-".length)) / 8);
    const padded = concatBytes([new Uint8Array(Math.max(size - scalar.length, 0)), scalar]);
    this.#material = parseKey(padded, "scalar", this.#family, true).material;
    return this;
  }

  computeSecret(key: unknown, inputEncoding?: unknown, outputEncoding?: unknown): Buffer | string {
    return encoded(agree(this.#key(), this.#peer(bytesOf(key, inputEncoding, "key"))), outputEncoding);
  }

  #peer(point: Uint8Array): string {
    try {
      return importKey(this.#family, "raw", point).material;
    } catch {
      throw coded("ERR_CRYPTO_ECDH_INVALID_PUBLIC_KEY", "Public key is not valid for specified curve");
    }
  }

  #key(): string {
    if (this.#material) return this.#material;
    throw coded("ERR_CRYPTO_OPERATION_FAILED", "The ECDH has no key yet; call generateKeys or setPrivateKey");
  }
}
