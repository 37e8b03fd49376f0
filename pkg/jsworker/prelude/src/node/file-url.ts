// Between paths and file: URLs.
import { load } from "../core/native";
import { URL } from "../web/url";
import { checkString, coded, invalidType, invalidValue } from "./errors";
import type * as pathUnit from "./path";

type UrlUnit = { domainToUnicode(domain: string): string };
type Options = { windows?: boolean } | null | undefined;

const badPath = (url: URL, rule: string): Error =>
  Object.assign(coded("ERR_INVALID_FILE_URL_PATH", `File URL path ${rule}`, TypeError), { input: url });

/** Node takes any object that looks like a URL, and is not what `url.parse` gives. */
export function isUrl(value: unknown): value is URL {
  const { href, protocol, auth, path } = (value ?? {}) as Record<string, unknown>;
  return Boolean(href && protocol) && auth === undefined && path === undefined;
}

export function toFileUrl(given: unknown, options: Options): URL {
  const url = typeof given === "string" ? new URL(given) : given;
  if (!isUrl(url)) throw invalidType("path", "of type string or an instance of URL", given);
  if (url.protocol !== "file:") throw coded("ERR_INVALID_URL_SCHEME", "The URL must be of scheme file", TypeError);
  if (url.hostname && !options?.windows) {
    throw coded("ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty on linux', TypeError);
  }
  return url;
}

function windowsPathOf(url: URL): string {
  if (/%2f|%5c/i.test(url.pathname)) throw badPath(url, "must not include encoded \\ or / characters");
  const path = decodeURIComponent(url.pathname.replaceAll("/", "\\"));
  if (url.hostname) return `\\\\${load<UrlUnit>("node/url").domainToUnicode(url.hostname)}${path}`;
  if (!/^\\[a-z]:/i.test(path)) throw badPath(url, "must be absolute");
  return path.slice(1);
}

export function fileURLToPath(given: unknown, options?: Options): string {
  const url = toFileUrl(given, options);
  if (options?.windows) return windowsPathOf(url);
  if (/%2f/i.test(url.pathname)) throw badPath(url, "must not include encoded / characters");
  return decodeURIComponent(url.pathname);
}

/** Escapes all that the URL parser would drop or take for something else. */
function escapePath(path: string): string {
  const percent = (character: string): string =>
    `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
  // oxlint-disable-next-line no-control-regex
  return path.replace(/[\0- %?#\\[\]^|~]/g, percent);
}

function uncToUrl(path: string): URL {
  const [host, ...names] = path.replace(/^\\\\(\?\\UNC\\)?/, "").split("\\");
  if (names.length === 0) throw invalidValue("path", "Missing UNC resource path", path);
  if (host === "") throw invalidValue("path", "Empty UNC servername", path);
  return new URL(`file://${host === "?" ? "" : host}/${escapePath(names.join("/"))}`);
}

export function pathToFileURL(given: unknown, options?: Options): URL {
  const path = checkString(given, "path");
  if (options?.windows && path.startsWith("\\\\")) return uncToUrl(path);
  const { posix, win32 } = load<typeof pathUnit>("node/path");
  const resolved = options?.windows ? win32.resolve(path).replaceAll("\\", "/") : posix.resolve(path);
  const endsInSeparator = path.endsWith("/") || (options?.windows && path.endsWith("\\"));
  const whole = endsInSeparator && !resolved.endsWith("/") ? `${resolved}/` : resolved;
  return new URL(`file://${whole.startsWith("/") ? "" : "/"}${escapePath(whole)}`);
}
