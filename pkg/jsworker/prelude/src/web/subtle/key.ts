import { DOMException } from "../dom-exception";
import { type Bytes, defineInterface, INTERNAL, isObject, requireInternal, toEnum, toSequence } from "../webidl";

const USAGES = ["encrypt", "decrypt", "sign", "verify", "deriveKey", "deriveBits", "wrapKey", "unwrapKey"] as const;

export type Usage = (typeof USAGES)[number];

export interface KeyAlgorithm {
  name: string;
  hash?: { name: string };
  length?: number;
  namedCurve?: string;
  modulusLength?: number;
  publicExponent?: Bytes;
}

/** What an algorithm makes of a key. */
export interface KeyData {
  type: "secret" | "public" | "private";
  algorithm: KeyAlgorithm;
  /** A secret's bytes, or an asymmetric key in the form that the ops take. */
  material: Bytes | string;
}

export interface KeyState extends KeyData {
  extractable: boolean;
  usages: Usage[];
}

let isCryptoKey: (value: unknown) => value is CryptoKey;
let stateOf: (key: unknown) => KeyState;

export class CryptoKey {
  readonly #state: KeyState;
  // Copies, since user code can change them.
  #algorithm: KeyAlgorithm | undefined;
  #usages: Usage[] | undefined;

  constructor(token: unknown = undefined, state?: KeyState) {
    requireInternal(token);
    this.#state = state as KeyState;
  }

  get type(): string {
    return this.#state.type;
  }

  get extractable(): boolean {
    return this.#state.extractable;
  }

  get algorithm(): KeyAlgorithm {
    const { algorithm } = this.#state;
    const { hash, publicExponent } = algorithm;
    return (this.#algorithm ??= {
      ...algorithm,
      ...(hash && { hash: { ...hash } }),
      ...(publicExponent && { publicExponent: publicExponent.slice() }),
    });
  }

  get usages(): Usage[] {
    return (this.#usages ??= [...this.#state.usages]);
  }

  static {
    isCryptoKey = (value): value is CryptoKey => isObject(value) && #state in value;
    stateOf = (key) => {
      if (!isCryptoKey(key)) throw new TypeError("The key must be a CryptoKey");
      return key.#state;
    };
  }
}

export function makeKey(state: KeyState): CryptoKey {
  if (state.type !== "public" && state.usages.length === 0) {
    throw new DOMException(`A ${state.type} key needs at least one usage`, "SyntaxError");
  }
  return new CryptoKey(INTERNAL, state);
}

export function toUsages(value: unknown): Usage[] {
  const given = toSequence(value, "The usages of a key").map((usage) => toEnum(usage, USAGES, "A key's usage"));
  return USAGES.filter((usage) => given.includes(usage));
}

export { isCryptoKey, stateOf };
defineInterface(CryptoKey, "CryptoKey", ["type", "extractable", "algorithm", "usages"]);
