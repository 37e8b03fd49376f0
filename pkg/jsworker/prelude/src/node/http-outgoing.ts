// http.OutgoingMessage: the headers of a response that a server makes.
import { isToken } from "../web/headers";
import type { PairList } from "../web/pairs";
import { coded, invalidType } from "./errors";
import { Stream } from "./stream";

export function validateHeaderName(name: unknown): void {
  if (typeof name !== "string" || !isToken(name)) {
    throw coded("ERR_INVALID_HTTP_TOKEN", `Header name must be a valid HTTP token ["${String(name)}"]`, TypeError);
  }
}

export function validateHeaderValue(name: string, value: unknown): void {
  if (value === undefined) {
    throw coded("ERR_HTTP_INVALID_HEADER_VALUE", `Invalid value "undefined" for header "${name}"`, TypeError);
  }
  if (/[^\t\x20-\x7e\x80-\xff]/.test(String(value))) {
    throw coded("ERR_INVALID_CHAR", `Invalid character in header content ["${name}"]`, TypeError);
  }
}

export function checkUnsent(message: { headersSent: boolean }, action: string): void {
  if (message.headersSent) {
    throw coded("ERR_HTTP_HEADERS_SENT", `Cannot ${action} headers after they are sent to the client`);
  }
}

function keyOf(name: unknown): string {
  if (typeof name !== "string") throw invalidType("name", "of type string", name);
  return name.toLowerCase();
}

/** The headers as they are sent, with a pair for each value. */
let headerPairs: (message: OutgoingMessage) => PairList;

export class OutgoingMessage extends Stream {
  /** The status line, once the head is fixed. Middleware tests it under this name. */
  _header: string | null = null;
  readonly #headers = new Map<string, { name: string; value: unknown }>();

  static {
    headerPairs = (message) =>
      [...message.#headers].flatMap(([key, { value }]) => [value].flat().flatMap((each) => [key, String(each)]));
  }

  get headersSent(): boolean {
    return Boolean(this._header);
  }

  setHeader(name: string, value: unknown): this {
    checkUnsent(this, "set");
    validateHeaderName(name);
    validateHeaderValue(name, value);
    this.#headers.set(keyOf(name), { name, value: Array.isArray(value) ? [...value] : value });
    return this;
  }

  setHeaders(headers: Map<string, unknown>): this {
    if (typeof headers?.keys !== "function" || typeof headers.get !== "function") {
      throw invalidType("headers", "an instance of Headers or Map", headers);
    }
    const cookies: unknown[] = [];
    for (const [name, value] of headers) {
      if (name === "set-cookie") cookies.push(value);
      else this.setHeader(name, value);
    }
    return cookies.length > 0 ? this.setHeader("set-cookie", cookies.flat()) : this;
  }

  appendHeader(name: string, value: unknown): this {
    validateHeaderValue(name, value);
    return this.setHeader(name, this.hasHeader(name) ? [this.getHeader(name), value].flat() : value);
  }

  getHeader(name: string): unknown {
    return this.#headers.get(keyOf(name))?.value;
  }

  hasHeader(name: string): boolean {
    return this.#headers.has(keyOf(name));
  }

  removeHeader(name: string): void {
    checkUnsent(this, "remove");
    this.#headers.delete(keyOf(name));
  }

  getHeaders(): Record<string, unknown> {
    const headers = Object.create(null) as Record<string, unknown>;
    for (const [key, { value }] of this.#headers) headers[key] = value;
    return headers;
  }

  getHeaderNames(): string[] {
    return [...this.#headers.keys()];
  }

  getRawHeaderNames(): string[] {
    return Array.from(this.#headers.values(), ({ name }) => name);
  }
}

export { headerPairs };
