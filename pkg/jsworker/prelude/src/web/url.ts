// The ada parser does the parsing. A URL is its serialisation, which is ASCII, and where each part starts.
import { op } from "../core/ops";
import { bindSearchParams, serializeSearchParams, URLSearchParams } from "./url-search-params";
import { defineInterface, requireArguments } from "./webidl";

const parse = op<(input: string, base: string | undefined) => string | boolean>("url.parse");
const setPart = op<(href: string, part: string, value: string) => string>("url.set");

/** Returns a URL's serialisation, or undefined if it is not valid. */
export function normalizeUrl(input: string, base?: string): string | undefined {
  const result = parse(input, base);
  return result === true ? input : result || undefined;
}

export function requireUrl(input: string, base?: string): string {
  const href = normalizeUrl(input, base);
  if (href !== undefined) return href;
  const error = new TypeError(
    `Invalid URL: '${input.slice(0, 256)}'${base === undefined ? "" : ` with base '${base.slice(0, 256)}'`}`,
  );
  throw Object.assign(error, { code: "ERR_INVALID_URL", input });
}

export function withoutFragment(href: string): string {
  return href.slice(0, indexBefore(href, "#", 0, href.length));
}

function indexBefore(text: string, mark: string, start: number, end: number): number {
  const index = text.indexOf(mark, start);
  return index < 0 || index > end ? end : index;
}

const optionalText = (value: unknown): string | undefined => (value === undefined ? value : `${value}`);

const WITH_ORIGIN = ["http:", "https:", "ws:", "wss:", "ftp:"];

export class URL {
  #href = "";
  #protocolEnd = 0;
  #hostStart = 0;
  #hostEnd = 0;
  #portEnd = 0;
  #searchStart = 0;
  #hashStart = 0;
  #params: URLSearchParams | undefined;
  /** Whether the parameters have changed since the query was last written from them. */
  #stale = false;

  constructor(url: unknown, base: unknown = undefined) {
    requireArguments(arguments.length, 1, "URL");
    this.#adopt(requireUrl(`${url}`, optionalText(base)));
  }

  static canParse(url: unknown, base: unknown = undefined): boolean {
    requireArguments(arguments.length, 1, "URL.canParse");
    return normalizeUrl(`${url}`, optionalText(base)) !== undefined;
  }

  static parse(url: unknown, base: unknown = undefined): URL | null {
    requireArguments(arguments.length, 1, "URL.parse");
    const href = normalizeUrl(`${url}`, optionalText(base));
    return href === undefined ? null : new URL(href);
  }

  #adopt(href: string): void {
    const protocolEnd = href.indexOf(":") + 1;
    this.#href = href;
    this.#stale = false;
    this.#hashStart = indexBefore(href, "#", protocolEnd, href.length);
    this.#searchStart = indexBefore(href, "?", protocolEnd, this.#hashStart);
    this.#protocolEnd = this.#hostStart = this.#hostEnd = this.#portEnd = protocolEnd;
    if (!href.startsWith("//", protocolEnd)) return;
    const portEnd = (this.#portEnd = indexBefore(href, "/", protocolEnd + 2, this.#searchStart));
    const at = indexBefore(href, "@", protocolEnd, portEnd);
    const hostStart = (this.#hostStart = at < portEnd ? at + 1 : protocolEnd + 2);
    this.#hostEnd = indexBefore(href, ":", href[hostStart] === "[" ? href.indexOf("]", hostStart) : hostStart, portEnd);
  }

  #current(): string {
    if (this.#stale) {
      const query = serializeSearchParams(this.#params as URLSearchParams);
      this.#adopt(this.#href.slice(0, this.#searchStart) + (query && `?${query}`) + this.#href.slice(this.#hashStart));
    }
    return this.#href;
  }

  #set(part: string, value: unknown): void {
    const text = `${value}`;
    this.#adopt(setPart(this.#current(), part, text));
  }

  #bindParams(): void {
    if (this.#params) {
      bindSearchParams(this.#params, this.#href.slice(this.#searchStart, this.#hashStart), () => (this.#stale = true));
    }
  }

  #credentials(): string[] {
    return this.#href.slice(this.#protocolEnd + 2, this.#hostStart - 1).split(":");
  }

  get href(): string {
    return this.#current();
  }

  set href(value: unknown) {
    this.#adopt(requireUrl(`${value}`));
    this.#bindParams();
  }

  get origin(): string {
    const protocol = this.#href.slice(0, this.#protocolEnd);
    if (WITH_ORIGIN.includes(protocol)) return `${protocol}//${this.#href.slice(this.#hostStart, this.#portEnd)}`;
    const inner = protocol === "blob:" ? URL.parse(this.#href.slice(this.#protocolEnd, this.#searchStart)) : null;
    return inner?.protocol === "http:" || inner?.protocol === "https:" ? inner.origin : "null";
  }

  get protocol(): string {
    return this.#href.slice(0, this.#protocolEnd);
  }

  set protocol(value: unknown) {
    this.#set("protocol", value);
  }

  get username(): string {
    return this.#credentials()[0];
  }

  set username(value: unknown) {
    this.#set("username", value);
  }

  get password(): string {
    return this.#credentials()[1] ?? "";
  }

  set password(value: unknown) {
    this.#set("password", value);
  }

  get host(): string {
    return this.#href.slice(this.#hostStart, this.#portEnd);
  }

  set host(value: unknown) {
    this.#set("host", value);
  }

  get hostname(): string {
    return this.#href.slice(this.#hostStart, this.#hostEnd);
  }

  set hostname(value: unknown) {
    this.#set("hostname", value);
  }

  get port(): string {
    return this.#href.slice(this.#hostEnd + 1, this.#portEnd);
  }

  set port(value: unknown) {
    this.#set("port", value);
  }

  get pathname(): string {
    // With no host, a path that starts with two slashes is written after "/.".
    const disguised = this.#portEnd === this.#protocolEnd && this.#href.startsWith("/.//", this.#portEnd);
    return this.#href.slice(this.#portEnd + (disguised ? 2 : 0), this.#searchStart);
  }

  set pathname(value: unknown) {
    this.#set("pathname", value);
  }

  get search(): string {
    const search = this.#current().slice(this.#searchStart, this.#hashStart);
    return search === "?" ? "" : search;
  }

  set search(value: unknown) {
    this.#set("search", value);
    this.#bindParams();
  }

  get searchParams(): URLSearchParams {
    if (!this.#params) {
      this.#params = new URLSearchParams();
      this.#bindParams();
    }
    return this.#params;
  }

  get hash(): string {
    const hash = this.#href.slice(this.#hashStart);
    return hash === "#" ? "" : hash;
  }

  set hash(value: unknown) {
    this.#set("hash", value);
  }

  toString(): string {
    return this.#current();
  }

  toJSON(): string {
    return this.#current();
  }
}

defineInterface(URL, "URL", [
  "href",
  "origin",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "searchParams",
  "hash",
]);
