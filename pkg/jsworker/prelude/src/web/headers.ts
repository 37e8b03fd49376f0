import {
  collectPairs,
  definePairIterable,
  groupByName,
  indexOfName,
  type PairList,
  removePairs,
  setPair,
  sortedEntries,
  valuesOf,
} from "./pairs";
import { defineInterface, isObject, requireArguments } from "./webidl";

/**
 * Headers before anyone has asked for a Headers object: a list with lower-case names,
 * or the text "name\nvalue\nname\nvalue" that the host sent.
 */
export type RawHeaders = PairList | string;

export function isToken(text: string): boolean {
  return /^[\w!#$%&'*+.^`|~-]+$/.test(text);
}

const MAX_KNOWN_NAMES = 512;
const knownNames = new Map<string, string>();

function toName(value: unknown): string {
  const text = `${value}`;
  let name = knownNames.get(text);
  if (name === undefined) {
    if (!isToken(text)) throw new TypeError(`${JSON.stringify(text)} is not a valid header name`);
    name = text.toLowerCase();
    if (knownNames.size < MAX_KNOWN_NAMES && text.length <= 64) knownNames.set(text, name);
  }
  return name;
}

const isSpace = (unit: number): boolean => unit === 0x20 || unit === 0x09 || unit === 0x0a || unit === 0x0d;

function toValue(value: unknown): string {
  const text = `${value}`;
  let start = 0;
  let end = text.length;
  while (start < end && isSpace(text.charCodeAt(start))) start++;
  while (start < end && isSpace(text.charCodeAt(end - 1))) end--;
  const trimmed = text.slice(start, end);
  // The message leaves the value out: it is often a secret.
  // oxlint-disable-next-line no-control-regex
  if (/[\0\n\r\u0100-\uffff]/.test(trimmed)) {
    throw new TypeError("A header value cannot hold a line break, a NUL or a character above U+00FF");
  }
  return trimmed;
}

function parseBlock(block: string): PairList {
  const list = block === "" ? [] : block.split("\n");
  for (let i = 0; i < list.length; i += 2) list[i] = list[i].toLowerCase();
  return list;
}

/** The list behind headers in any form. It is theirs: copy it before changing it. */
export function headerList(headers: Headers | RawHeaders): PairList {
  return typeof headers === "string" ? parseBlock(headers) : Array.isArray(headers) ? headers : listOf(headers);
}

/** Converts the `headers` of an init to a new list. */
export function toHeaderList(init: unknown): PairList {
  if (!isObject(init)) throw new TypeError("Headers must be given as an object or as an iterable of pairs");
  const isPlainCopy = isHeaders(init) && (init as Partial<Iterable<unknown>>)[Symbol.iterator] === ownIterator;
  return isPlainCopy ? listOf(init).slice() : collectPairs(init, "Headers", toName, toValue);
}

export function combinedValue(list: PairList, name: string): string | null {
  let combined: string | null = null;
  for (let i = 0; i < list.length; i += 2) {
    if (list[i] === name) {
      combined = combined === null ? list[i + 1] : `${combined}${name === "cookie" ? "; " : ", "}${list[i + 1]}`;
    }
  }
  return combined;
}

function sortAndCombine(list: PairList): PairList {
  const sorted: PairList = [];
  for (const [name, value] of sortedEntries(list)) {
    if (name === "set-cookie" || name !== sorted.at(-2)) sorted.push(name, value);
    else sorted[sorted.length - 1] += `${name === "cookie" ? "; " : ", "}${value}`;
  }
  return sorted;
}

let isHeaders: (value: object) => value is Headers;
let listOf: (headers: Headers) => PairList;
let sortedListOf: (headers: Headers) => PairList;
/** Makes the Headers that own `raw` from now on. */
let wrapHeaders: (raw: RawHeaders, immutable: boolean) => Headers;

export class Headers {
  #list: PairList;
  #sorted: PairList | undefined;
  #immutable = false;

  constructor(init: unknown = undefined) {
    this.#list = init === undefined ? [] : toHeaderList(init);
  }

  #edit(): PairList {
    if (this.#immutable) {
      throw new TypeError(
        "These headers are immutable; copy the response first, with new Response(response.body, response)",
      );
    }
    this.#sorted = undefined;
    return this.#list;
  }

  append(name: unknown, value: unknown): void {
    requireArguments(arguments.length, 2, "Headers.append");
    const key = toName(name);
    const text = toValue(value);
    this.#edit().push(key, text);
  }

  delete(name: unknown): void {
    requireArguments(arguments.length, 1, "Headers.delete");
    const key = toName(name);
    removePairs(this.#edit(), key);
  }

  get(name: unknown): string | null {
    requireArguments(arguments.length, 1, "Headers.get");
    return combinedValue(this.#list, toName(name));
  }

  getSetCookie(): string[] {
    return valuesOf(this.#list, "set-cookie");
  }

  has(name: unknown): boolean {
    requireArguments(arguments.length, 1, "Headers.has");
    return indexOfName(this.#list, toName(name)) >= 0;
  }

  set(name: unknown, value: unknown): void {
    requireArguments(arguments.length, 2, "Headers.set");
    const key = toName(name);
    const text = toValue(value);
    setPair(this.#edit(), key, text);
  }

  static {
    isHeaders = (value) => #list in value;
    listOf = (headers) => headers.#list;
    sortedListOf = (headers) => (headers.#sorted ??= sortAndCombine(headers.#list));
    wrapHeaders = (raw, immutable) => {
      const headers = new Headers();
      headers.#list = headerList(raw);
      headers.#immutable = immutable;
      return headers;
    };
  }
}

export { wrapHeaders };
export const iteratorPrototype = definePairIterable(Headers, "Headers", sortedListOf);
const ownIterator: unknown = Reflect.get(Headers.prototype, Symbol.iterator);
defineInterface(Headers, "Headers", (headers) => groupByName(sortedListOf(headers)));
