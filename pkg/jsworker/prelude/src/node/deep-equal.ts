// Deep equality, by the rules of Node's assert.
import { load } from "../core/native";
import * as is from "../inspect/brands";
import { viewBytes } from "../web/webidl";
import { compareBytes } from "./buffer/bytes";
import type * as cryptoKeyUnit from "../web/subtle/key";

/**
 * Beyond "loose", primitives are compared by `Object.is`, and symbol keys count. Only "strict" compares prototypes.
 * With "partial", the actual value may hold more than the expected one.
 */
export type Mode = "loose" | "strict" | "anyPrototype" | "partial";

type Fields = Record<PropertyKey, unknown>;
type Collection = Map<unknown, unknown>;

const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;
const tagOf = (value: object): string => Object.prototype.toString.call(value).slice(8, -1);
const isListed = (owner: object, key: PropertyKey): boolean => Object.prototype.propertyIsEnumerable.call(owner, key);
const isIndex = (key: PropertyKey): boolean => typeof key === "string" && String(Number(key) >>> 0) === key;

/** A getter or a tag can be faked, so these must agree too. */
const KINDS = [
  Array.isArray,
  is.typedArrayName,
  is.isDate,
  is.isRegExp,
  is.isMap,
  is.isSet,
  is.isNativeError,
  is.isAnyArrayBuffer,
  is.isBoxedPrimitive,
];
const BOXES: [test: (value: unknown) => boolean, valueOf: () => unknown][] = [
  [is.isNumberObject, Number.prototype.valueOf],
  [is.isStringObject, String.prototype.valueOf],
  [is.isBooleanObject, Boolean.prototype.valueOf],
  [is.isBigIntObject, BigInt.prototype.valueOf],
  [is.isSymbolObject, Symbol.prototype.valueOf],
];

/** What the objects of the runtime's own classes hold out of sight and Node compares, by their tags. */
const HIDDEN = new Map<string, (value: never) => unknown>([
  ["URL", ({ href }: Fields) => href],
  ["Blob", ({ size, type }: Fields) => [size, type]],
  ["File", ({ size, type, name, lastModified }: Fields) => [size, type, name, lastModified]],
  ["Event", ({ type }: Fields) => type],
  ["TextDecoder", ({ encoding, fatal, ignoreBOM }: Fields) => [encoding, fatal, ignoreBOM]],
  ["AbortSignal", ({ aborted, reason }: Fields) => [aborted, reason]],
  ["CryptoKey", (key: unknown) => load<typeof cryptoKeyUnit>("web/subtle/key").stateOf(key)],
]);

// oxlint-disable-next-line eqeqeq
export const looselyEqual = (a: unknown, b: unknown): boolean => a == b || Object.is(a, b);

/** Whether all of `wanted` is in `items`, in order. */
function isSubsequence<T>(items: ArrayLike<T>, wanted: ArrayLike<T>, same: (a: T, b: T) => boolean): boolean {
  let found = 0;
  for (let i = 0; i < items.length && found < wanted.length; i++) if (same(items[i], wanted[found])) found++;
  return found === wanted.length;
}

class Comparison {
  /** For each actual object that is being compared, the expected ones that it is being compared with. */
  readonly #open = new Map<object, object[]>();
  readonly #partial: boolean;

  constructor(readonly mode: Mode) {
    this.#partial = mode === "partial";
  }

  readonly same = (a: unknown, b: unknown): boolean => {
    if (!isObject(a) || !isObject(b)) {
      return !isObject(a) && !isObject(b) && (this.mode === "loose" ? looselyEqual(a, b) : Object.is(a, b));
    }
    const partners = this.#open.get(a) ?? [];
    if (a === b || partners.includes(b)) return true;
    if (this.mode === "strict" && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
    if (tagOf(a) !== tagOf(b) || KINDS.some((kind) => kind(a) !== kind(b))) return false;
    this.#open.set(a, [...partners, b]);
    const equal = this.#sameContents(a, b) && this.#sameProperties(a, b);
    this.#open.set(a, partners);
    return equal;
  };

  #keysOf(value: object): PropertyKey[] {
    const names = Object.keys(value);
    const skipsIndexes = is.isTypedArray(value) || (this.#partial && Array.isArray(value));
    const keys = skipsIndexes ? names.slice(names.findLastIndex(isIndex) + 1) : names;
    if (this.mode === "loose") return keys;
    return [...keys, ...Object.getOwnPropertySymbols(value).filter((key) => isListed(value, key))];
  }

  #sameProperties(a: object, b: object): boolean {
    const keys = this.#keysOf(b);
    if (!this.#partial && keys.length !== this.#keysOf(a).length) return false;
    return keys.every((key) => isListed(a, key) && this.same((a as Fields)[key], (b as Fields)[key]));
  }

  /** Compares what two objects of one kind hold besides their enumerable properties. */
  #sameContents(a: object, b: object): boolean {
    const same = (read: (value: never) => unknown): boolean => this.same(read(a as never), read(b as never));
    if (Array.isArray(a)) return this.#partial ? this.#hasItems(a, b as unknown[]) : same((list: []) => list.length);
    if (is.isDate(a)) return same((date: Date) => Date.prototype.getTime.call(date));
    if (is.isRegExp(a)) return same(({ source, flags, lastIndex }: RegExp) => `${source}/${flags}/${lastIndex}`);
    if (is.isNativeError(a)) return this.#sameErrors(a as object as Fields, b as Fields);
    if (is.isArrayBufferView(a) || is.isAnyArrayBuffer(a)) return this.#sameBytes(a, b);
    if (is.isMap(a) || is.isSet(a)) return this.#sameEntries(a as Collection, b as Collection);
    const box = BOXES.find(([test]) => test(a));
    if (box) return box[0](b) && Object.is(box[1].call(a), box[1].call(b));
    if (tagOf(a) === "KeyObject") return (a as { equals(other: object): boolean }).equals(b);
    const hidden = Object.hasOwn(a, Symbol.toStringTag) ? undefined : HIDDEN.get(tagOf(a));
    if (hidden) return deepEqual(hidden(a as never), hidden(b as never), "strict");
    return !is.isWeakMap(a) && !is.isWeakSet(a) && !is.isPromise(a);
  }

  #hasItems(a: unknown[], b: unknown[]): boolean {
    const present = (list: unknown[]): unknown[] =>
      Object.keys(list)
        .filter(isIndex)
        .map((key) => list[Number(key)]);
    return a.length >= b.length && isSubsequence(present(a), present(b), this.same);
  }

  #sameErrors(a: Fields, b: Fields): boolean {
    const isLeftOut = (key: string): boolean => b[key] === undefined || (key === "message" && b[key] === "");
    const agree = (key: string): boolean => (this.#partial && isLeftOut(key)) || this.same(a[key], b[key]);
    const [hasCause, wantsCause] = [Object.hasOwn(a, "cause"), Object.hasOwn(b, "cause")];
    return (
      ["message", "name", "cause", "errors"].every(agree) && (hasCause === wantsCause || (this.#partial && hasCause))
    );
  }

  #sameBytes(a: object, b: object): boolean {
    if (this.mode === "loose" && is.typedArrayName(a)?.startsWith("Float")) {
      const [left, right] = [a as Float64Array, b as Float64Array];
      return left.length === right.length && left.every((number, i) => number === right[i]);
    }
    const [left, right] = [viewBytes(a, "actual"), viewBytes(b, "expected")];
    return this.#partial ? isSubsequence(left, right, Object.is) : compareBytes(left, right) === 0;
  }

  /** Whether the entries of two maps, or two sets, pair off. */
  #sameEntries(a: Collection, b: Collection): boolean {
    if (this.#partial ? a.size < b.size : a.size !== b.size) return false;
    const isMap = is.isMap(a);
    const pairs = (ours: unknown, theirs: unknown): boolean =>
      this.same(ours, theirs) && (!isMap || this.same(a.get(ours), b.get(theirs)));
    const unpaired = new Set(a.keys());
    const take = (ours: unknown, theirs: unknown): boolean => pairs(ours, theirs) && unpaired.delete(ours);
    const rest = [...b.keys()].filter((key) => !(unpaired.has(key) && take(key, key)));
    return rest.every((theirs) => [...unpaired].some((ours) => take(ours, theirs)));
  }
}

export const deepEqual = (actual: unknown, expected: unknown, mode: Mode): boolean =>
  new Comparison(mode).same(actual, expected);
