// The hashes and MACs of node:crypto.
import { op } from "../core/ops";
import { concatBytes } from "../web/webidl";
import { type Buffer, bytesOf, encoded } from "./buffer";
import { keyBytes } from "./crypto/key-object";
import { coded, invalidType } from "./errors";
import { actAsStream } from "./hash-stream";

export const getHashes = op<() => string[]>("hash.names");
const update =
  op<(name: string, state: Uint8Array | undefined, data: Uint8Array | undefined, finish: boolean) => Uint8Array>(
    "hash.update",
  );
const hmac = op<(name: string, key: Uint8Array, data: Uint8Array) => Uint8Array>("hash.hmac");

let known: string[] | undefined;

/** Takes a name in any of OpenSSL's spellings, such as "SHA-256" or "RSA-SHA256". */
export function hashName(algorithm: unknown): string {
  if (typeof algorithm !== "string") throw invalidType("algorithm", "of type string", algorithm);
  known ??= getHashes();
  const name = known.includes(algorithm)
    ? algorithm
    : algorithm
        .toLowerCase()
        .replace(/^(?:rsa-)?(sha|md)-?/, "$1")
        .replace("/", "-");
  if (known.includes(name)) return name;
  throw coded("ERR_CRYPTO_INVALID_DIGEST", `Digest method not supported: ${algorithm}. Use one of ${known.join(", ")}`);
}

abstract class Digester {
  #finished = false;
  /** The sum that its stream ended with, which `digest` still gives. */
  #streamed: Uint8Array | undefined;

  static {
    actAsStream(this.prototype, (digester) => new Uint8Array((digester.#streamed ??= digester.sum())));
  }

  protected abstract absorb(data: Uint8Array): void;
  protected abstract sum(): Uint8Array;

  protected checkUnfinished(): void {
    if (this.#finished) throw coded("ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
  }

  update(data: unknown, encoding?: unknown): this {
    this.checkUnfinished();
    if (this.#streamed) throw coded("ERR_CRYPTO_HASH_FINALIZED", "The hash's stream has ended");
    this.absorb(bytesOf(data, encoding));
    return this;
  }

  digest(encoding?: unknown): Buffer | string {
    this.checkUnfinished();
    this.#finished = true;
    return encoded(this.#streamed ?? this.sum(), encoding);
  }
}

export class Hash extends Digester {
  readonly #name: string;
  #state: Uint8Array | undefined;

  static {
    Object.defineProperty(this, "name", { value: "Hash" });
  }

  constructor(algorithm: unknown) {
    super();
    this.#name = hashName(algorithm);
  }

  protected absorb(data: Uint8Array): void {
    this.#state = update(this.#name, this.#state, data, false);
  }

  protected sum(): Uint8Array {
    return update(this.#name, this.#state, undefined, true);
  }

  copy(): Hash {
    this.checkUnfinished();
    const copy = new Hash(this.#name);
    copy.#state = this.#state;
    return copy;
  }
}

export class Hmac extends Digester {
  readonly #name: string;
  readonly #key: Uint8Array;
  readonly #chunks: Uint8Array[] = [];

  constructor(algorithm: unknown, key: unknown, options?: { encoding?: string }) {
    super();
    this.#name = hashName(algorithm);
    this.#key = new Uint8Array(keyBytes(key, options?.encoding));
  }

  protected absorb(data: Uint8Array): void {
    this.#chunks.push(new Uint8Array(data));
  }

  protected sum(): Uint8Array {
    return hmac(this.#name, this.#key, concatBytes(this.#chunks.splice(0)));
  }
}

export function hash(algorithm: unknown, data: unknown, encoding: unknown = "hex"): Buffer | string {
  return encoded(update(hashName(algorithm), undefined, bytesOf(data), true), encoding);
}
