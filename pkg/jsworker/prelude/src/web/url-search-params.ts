import { decodeUtf8, encodeUtf8 } from "./encoding";
import {
  collectPairs,
  definePairIterable,
  groupByName,
  indexOfName,
  type PairList,
  removePairs,
  setPair,
  sortedEntries,
  toEntries,
  valuesOf,
} from "./pairs";
import { type Bytes, defineInterface, isIterable, isObject, requireArguments, toUSVString } from "./webidl";

const PERCENT = 0x25;

const hexValue = (byte: number | undefined): number => Number.parseInt(String.fromCharCode(byte ?? 0), 16);

export function percentDecode(text: string): Bytes {
  const bytes = encodeUtf8(text);
  let length = 0;
  for (let i = 0; i < bytes.length; i++) {
    const escaped = bytes[i] === PERCENT ? hexValue(bytes[i + 1]) * 16 + hexValue(bytes[i + 2]) : NaN;
    bytes[length++] = Number.isNaN(escaped) ? bytes[i] : escaped;
    if (!Number.isNaN(escaped)) i += 2;
  }
  return bytes.slice(0, length);
}

function decodeField(field: string): string {
  const text = field.includes("+") ? field.replaceAll("+", " ") : field;
  if (!text.includes("%")) return text;
  try {
    return decodeURIComponent(text);
  } catch {
    return decodeUtf8(percentDecode(text));
  }
}

function encodeField(field: string): string {
  if (/^[\w*.-]*$/.test(field)) return field;
  const text = encodeURIComponent(field).replaceAll("%20", "+");
  return /[!'()~]/.test(text)
    ? text.replace(/[!'()~]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`)
    : text;
}

export function parseUrlEncoded(text: string): PairList {
  const list: PairList = [];
  for (const field of text.split("&")) {
    const equals = field.indexOf("=");
    if (equals >= 0) list.push(decodeField(field.slice(0, equals)), decodeField(field.slice(equals + 1)));
    else if (field) list.push(decodeField(field), "");
  }
  return list;
}

function parseQuery(query: string): PairList {
  return parseUrlEncoded(query.startsWith("?") ? query.slice(1) : query);
}

function toPairs(init: object): PairList {
  const list = collectPairs(init, "URLSearchParams", toUSVString, toUSVString);
  if (!list.some((text) => text.includes("\ufffd")) || isIterable(init)) return list;
  // Two keys of a record become one if only their lone surrogates differ.
  return [...new Map(toEntries(list))].flat();
}

let isSearchParams: (value: object) => value is URLSearchParams;
let serializeSearchParams: (params: URLSearchParams) => string;
/** Gives the parameters a URL's query, and has them tell that URL of each change. */
let bindSearchParams: (params: URLSearchParams, query: string, onchange: () => void) => void;
let listOf: (params: URLSearchParams) => PairList;

export class URLSearchParams {
  #list: PairList;
  #onchange: (() => void) | undefined;

  constructor(init: unknown = "") {
    this.#list = isObject(init) ? toPairs(init) : parseQuery(toUSVString(init ?? ""));
  }

  get size(): number {
    return this.#list.length / 2;
  }

  append(name: unknown, value: unknown): void {
    requireArguments(arguments.length, 2, "URLSearchParams.append");
    this.#list.push(toUSVString(name), toUSVString(value));
    this.#onchange?.();
  }

  delete(name: unknown, value: unknown = undefined): void {
    requireArguments(arguments.length, 1, "URLSearchParams.delete");
    removePairs(this.#list, toUSVString(name), value === undefined ? value : toUSVString(value));
    this.#onchange?.();
  }

  get(name: unknown): string | null {
    requireArguments(arguments.length, 1, "URLSearchParams.get");
    const index = indexOfName(this.#list, toUSVString(name));
    return index < 0 ? null : this.#list[index + 1];
  }

  getAll(name: unknown): string[] {
    requireArguments(arguments.length, 1, "URLSearchParams.getAll");
    return valuesOf(this.#list, toUSVString(name));
  }

  has(name: unknown, value: unknown = undefined): boolean {
    requireArguments(arguments.length, 1, "URLSearchParams.has");
    const values = valuesOf(this.#list, toUSVString(name));
    return value === undefined ? values.length > 0 : values.includes(toUSVString(value));
  }

  set(name: unknown, value: unknown): void {
    requireArguments(arguments.length, 2, "URLSearchParams.set");
    setPair(this.#list, toUSVString(name), toUSVString(value));
    this.#onchange?.();
  }

  sort(): void {
    this.#list = sortedEntries(this.#list).flat();
    this.#onchange?.();
  }

  toString(): string {
    return serializeSearchParams(this);
  }

  static {
    isSearchParams = (value) => #list in value;
    listOf = (params) => params.#list;
    serializeSearchParams = (params) => {
      const list = params.#list;
      let text = "";
      for (let i = 0; i < list.length; i += 2) {
        text += `${i > 0 ? "&" : ""}${encodeField(list[i])}=${encodeField(list[i + 1])}`;
      }
      return text;
    };
    bindSearchParams = (params, query, onchange) => {
      params.#list = parseQuery(query);
      params.#onchange = onchange;
    };
  }
}

export { bindSearchParams, isSearchParams, serializeSearchParams };
export const iteratorPrototype = definePairIterable(URLSearchParams, "URLSearchParams", listOf);
defineInterface(URLSearchParams, "URLSearchParams", (params) => groupByName(listOf(params)));
