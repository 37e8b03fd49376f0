// Reads the arguments of node:fs in each form that Node allows.
import type { AbortSignal } from "../../web/abort";
import { decodeUtf8 } from "../../web/encoding";
import { URL } from "../../web/url";
import { absolute } from "../cwd";
import { aborted, checkInteger, coded, invalidType, invalidValue } from "../errors";
import { constants } from "./constants";
import { failure } from "./failures";

export interface Options {
  encoding?: string | null;
  flag?: string | number;
  mode?: string | number;
  signal?: AbortSignal;
  bigint?: boolean;
  throwIfNoEntry?: boolean;
  withFileTypes?: boolean;
  recursive?: boolean;
  force?: boolean;
  errorOnExist?: boolean;
  dereference?: boolean;
  filter?(from: string, to: string): unknown;
}

const { O_RDWR, O_WRONLY, O_CREAT, O_EXCL, O_TRUNC, O_APPEND } = constants;
const UMASK = 0o022;

function pathOfUrl(url: URL): string {
  if (url.protocol !== "file:") throw coded("ERR_INVALID_URL_SCHEME", "The URL must be of scheme file", TypeError);
  if (url.hostname) throw coded("ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty', TypeError);
  if (/%2f/i.test(url.pathname)) {
    throw coded("ERR_INVALID_FILE_URL_PATH", "File URL path must not include encoded / characters", TypeError);
  }
  return decodeURIComponent(url.pathname);
}

/** A path as text, still relative if it was. */
export function pathText(path: unknown): string {
  if (typeof path === "string" && path.startsWith("file://")) path = new URL(path);
  const text = path instanceof URL ? pathOfUrl(path) : path instanceof Uint8Array ? decodeUtf8(path) : path;
  if (typeof text !== "string") throw invalidType("path", "of type string or an instance of Buffer or URL", path);
  if (text.includes("\0")) throw invalidValue("path", "must be a string, Uint8Array, or URL without null bytes", text);
  return text;
}

export function toPath(path: unknown): string {
  const text = pathText(path);
  if (text === "") throw failure("ENOENT", "", "no such file or directory");
  return absolute(text);
}

/** Options, or in their place an encoding. */
export function toOptions(options: unknown): Options {
  if (typeof options === "string") return { encoding: options };
  if (options === undefined || options === null) return {};
  if (typeof options !== "object") throw invalidType("options", "of type string or object", options);
  const { signal } = options as Options;
  if (signal?.aborted) throw aborted(signal.reason);
  return options;
}

export function toFlags(flags: unknown): number {
  if (typeof flags === "number") return checkInteger(flags, "flags");
  if (typeof flags !== "string" || !/^(rs?|sr|[wa]x?|x[wa]|as|sa)\+?$/.test(flags)) {
    throw invalidValue("flags", "is invalid", flags);
  }
  const access = flags.includes("+") ? O_RDWR : flags.includes("r") ? 0 : O_WRONLY;
  const creation = flags.includes("w") ? O_CREAT | O_TRUNC : flags.includes("a") ? O_CREAT | O_APPEND : 0;
  return access | creation | (flags.includes("x") ? O_EXCL : 0);
}

export function toMode(mode: unknown): number {
  if (typeof mode !== "string") return checkInteger(mode, "mode", 0, 2 ** 32 - 1);
  if (!/^[0-7]+$/.test(mode)) throw invalidValue("mode", "must be a 32-bit unsigned integer or an octal string", mode);
  return Number.parseInt(mode, 8);
}

export const creationMode = (mode: unknown): number => toMode(mode ?? 0o666) & ~UMASK;

/** A Date, or seconds, as milliseconds. */
export function toTime(time: unknown): number {
  const ms =
    time instanceof Date
      ? time.getTime()
      : typeof time === "number" || typeof time === "string"
        ? Number(time) * 1000
        : NaN;
  if (!Number.isFinite(ms)) throw invalidType("time", "a Date or a number of seconds", time);
  return Math.round(ms);
}

export const toDescriptor = (fd: unknown): number => checkInteger(fd, "fd");

/** -1 stands for the file's own offset. */
export const toPosition = (position: unknown): number =>
  checkInteger(typeof position === "bigint" ? Number(position) : (position ?? -1), "position", -1);
