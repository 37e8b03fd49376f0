// node:url: the library's port of Node's older parser, and the Web's URL.
import library from "unenv/node/url";
import { load } from "../core/native";
import { normalizeUrl, URL } from "../web/url";
import { URLSearchParams } from "../web/url-search-params";
import { Buffer } from "./buffer";
import { checkObject, checkString, coded, invalidType, invalidValue, missingArguments } from "./errors";
import { fileURLToPath, pathToFileURL, toFileUrl } from "./file-url";
import type * as urlPatternUnit from "../web/url-pattern";

interface LegacyUrl {
  hostname: string | null;
  port: string | null;
  host: string | null;
  pathname: string | null;
  href: string;
  parse(url: string, parseQuery?: boolean, slashesDenoteHost?: boolean): LegacyUrl;
  format(): string;
  resolveObject(relative: LegacyUrl): LegacyUrl;
}

const { Url, domainToUnicode: toUnicode } = library as unknown as {
  Url: { new (): LegacyUrl; prototype: LegacyUrl };
  domainToUnicode(domain: string): string;
};

Object.defineProperty(Url, "name", { value: "Url" });

/** In Node's order, which the library does not keep. */
const PARTS = "protocol slashes auth host port hostname hash search query pathname path href";
const NO_PARTS = Object.fromEntries(PARTS.split(" ").map((part) => [part, null]));

function domainToASCII(...args: unknown[]): string {
  if (args.length === 0) throw missingArguments("domain");
  const href = normalizeUrl(`http://${args[0] as string}`);
  return href ? new URL(href).hostname : "";
}

export const domainToUnicode = (...args: unknown[]): string => toUnicode(domainToASCII(...args));

/** The library spells a host in Punycode without first folding its characters, as IDNA asks. */
function mapHost(url: LegacyUrl, input: string): void {
  url.hostname = domainToASCII(toUnicode(url.hostname ?? ""));
  if (!url.hostname) throw Object.assign(coded("ERR_INVALID_URL", "Invalid URL", TypeError), { input });
  url.host = url.hostname + (url.port ? `:${url.port}` : "");
  url.href = url.format();
}

// The library's own `parse` prints a warning, and takes a bad port for the start of the path.
function parse(url: unknown, parseQuery?: boolean, slashesDenoteHost?: boolean): LegacyUrl {
  if (url instanceof Url) return url;
  const text = checkString(url, "url");
  const parsed = Object.assign(Object.create(Url.prototype) as LegacyUrl, NO_PARTS);
  parsed.parse(text, parseQuery, slashesDenoteHost);
  const likePort = /^\/:[\w.:-]*/.exec(parsed.pathname ?? "")?.[0];
  if (likePort && !text.replaceAll("\\", "/").includes(likePort)) {
    throw invalidValue("url", text, "Invalid port in url");
  }
  if (/\P{ASCII}/u.test(text) && parsed.hostname?.includes("xn--")) mapHost(parsed, text);
  return parsed;
}

function formatWebUrl(url: URL, options: unknown): string {
  const { auth, search, fragment, unicode } = checkObject(options || {}, "options");
  const copy = new URL(url.href);
  if (!(fragment ?? true)) copy.hash = "";
  if (!(search ?? true)) copy.search = "";
  if (!(auth ?? true)) copy.username = copy.password = "";
  if (!unicode || !copy.hostname) return copy.href;
  const hostAt = copy.href.indexOf(copy.username || copy.password ? "@" : "//");
  return copy.href.slice(0, hostAt) + copy.href.slice(hostAt).replace(copy.hostname, toUnicode);
}

function format(url: unknown, options?: unknown): string {
  if (url instanceof URL) return formatWebUrl(url, options);
  if (typeof url === "string") return parse(url).format();
  if (typeof url !== "object" || url === null) throw invalidType("urlObject", "one of type object or string", url);
  return Url.prototype.format.call(url);
}

function resolveObject(from: unknown, to: unknown): LegacyUrl {
  return parse(from, false, true).resolveObject(parse(to, false, true));
}

function urlToHttpOptions(given: unknown): object {
  const url = checkObject<URL>(given, "url");
  const { protocol, hostname, hash, search, pathname, href, port, username, password } = url;
  return {
    __proto__: null,
    ...(url as object),
    protocol,
    hostname: hostname?.startsWith("[") ? hostname.slice(1, -1) : hostname,
    hash,
    search,
    pathname,
    path: `${pathname || ""}${search || ""}`,
    href,
    ...(port !== "" && { port: Number(port) }),
    ...((username || password) && { auth: `${decodeURIComponent(username)}:${decodeURIComponent(password)}` }),
  };
}

function fileURLToPathBuffer(url: unknown, options?: { windows?: boolean }): Buffer {
  if (options?.windows) return Buffer.from(fileURLToPath(url, options));
  const toByte = (_: string, digits: string): string => String.fromCharCode(Number.parseInt(digits, 16));
  return Buffer.from(toFileUrl(url, options).pathname.replace(/%([0-9a-f]{2})/gi, toByte), "latin1");
}

export default {
  Url,
  parse,
  resolve: (from: unknown, to: unknown): string => resolveObject(from, to).format(),
  resolveObject: (from: unknown, to: unknown): unknown => (from ? resolveObject(from, to) : to),
  format,
  URL,
  URLSearchParams,
  domainToASCII,
  domainToUnicode,
  pathToFileURL,
  fileURLToPath,
  fileURLToPathBuffer,
  urlToHttpOptions,
  get URLPattern(): unknown {
    return load<typeof urlPatternUnit>("web/url-pattern").URLPattern;
  },
};
