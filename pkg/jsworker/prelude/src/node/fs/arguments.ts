// Reads the arguments of node:fs in each form that Node allows.
import type { AbortSignal } from "../../web/abort";
import { URL } from "../../web/url";
import { findCodec } from "../codecs";
import { absolute } from "../cwd";
import { aborted, checkInteger, checkSignal, coded, invalidType, invalidValue, outOfRange } from "../errors";
import { fileURLToPath, isUrl } from "../file-url";
import { constants } from "./constants";
import { failure } from "./failures";
import { toName } from "./names";

export interface Options {
  encoding?: string | null;
  flag?: string | number;
  mode?: string | number;
  signal?: AbortSignal;
  bigint?: boolean;
  throwIfNoEntry?: boolean;
  withFileTypes?: boolean;
  recursive?: boolean;
  flush?: boolean;
  bufferSize?: number;
}

const { O_RDWR, O_WRONLY, O_CREAT, O_EXCL, O_TRUNC, O_APPEND, O_SYNC } = constants;
const UMASK = 0o022;

export const MAX_INT32 = 2 ** 31 - 1;

/** A path as the VFS writes it, still relative if it was. */
export function pathText(given: unknown, name = "path"): string {
  const url = typeof given === "string" && given.startsWith("file://") ? new URL(given) : given;
  const path = isUrl(url) ? fileURLToPath(url) : url;
  if (typeof path !== "string" && !(path instanceof Uint8Array)) {
    throw invalidType(name, "of type string or an instance of Buffer or URL", path);
  }
  const text = toName(path);
  if (text.includes("\0")) throw invalidValue(name, "must be a string, Uint8Array, or URL without null bytes", path);
  return text;
}

export function toPath(path: unknown, name?: string): string {
  const text = pathText(path, name);
  if (text === "") throw failure("ENOENT", "", "no such file or directory");
  return absolute(text);
}

/** Options, or in their place an encoding. */
export function toOptions(given: unknown): Options {
  if (given === undefined || given === null || typeof given === "function") return {};
  if (typeof given !== "string" && typeof given !== "object") {
    throw invalidType("options", "one of type string or object", given);
  }
  const options: Options = typeof given === "string" ? { encoding: given } : given;
  const { encoding } = options;
  if (encoding && encoding !== "buffer" && !findCodec(encoding)) {
    throw invalidValue("encoding", "is invalid encoding", encoding);
  }
  const signal = checkSignal(options.signal);
  if (signal?.aborted) throw aborted(signal.reason);
  return options;
}

export function toFlags(flags: unknown): number {
  if (typeof flags === "number") return checkInteger(flags, "flags", -MAX_INT32 - 1, MAX_INT32);
  if (typeof flags !== "string" || !/^(rs?|sr|[wa]x?|x[wa]|as|sa)\+?$/.test(flags)) {
    throw invalidValue("flags", "is invalid", flags);
  }
  const access = flags.includes("+") ? O_RDWR : flags.includes("r") ? 0 : O_WRONLY;
  const creation = flags.includes("w") ? O_CREAT | O_TRUNC : flags.includes("a") ? O_CREAT | O_APPEND : 0;
  return access | creation | (flags.includes("x") ? O_EXCL : 0) | (flags.includes("s") ? O_SYNC : 0);
}

/** The `mode` of `access` and of `copyFile`. */
export function toModeBits(mode: unknown): number {
  if (mode === undefined || mode === null) return 0;
  if (typeof mode !== "number") throw coded("ERR_INVALID_ARG_TYPE", "mode must be int32 or null/undefined", TypeError);
  if (mode > -1 && mode < 8) return Math.trunc(mode);
  const message = `mode is out of range${Number.isFinite(mode) ? ": >= 0 && <= 7" : ""}`;
  throw coded("ERR_OUT_OF_RANGE", message, RangeError);
}

export function toMode(mode: unknown): number {
  if (typeof mode !== "string") return checkInteger(mode ?? undefined, "mode", 0, 2 ** 32 - 1);
  if (!/^[0-7]+$/.test(mode)) throw invalidValue("mode", "must be a 32-bit unsigned integer or an octal string", mode);
  return Number.parseInt(mode, 8);
}

export const creationMode = (mode: unknown): number => toMode(mode ?? 0o666) & ~UMASK;

/** A Date, or seconds, as seconds. A negative number stands for now. */
export function toSeconds(time: unknown, name = "time"): number {
  if (time instanceof Date) return time.getTime() / 1000;
  if (typeof time === "string" && !Number.isNaN(Number(time))) return Number(time);
  if (!Number.isFinite(time)) throw invalidType(name, "an instance of Date or an Time in seconds", time);
  return (time as number) < 0 ? Date.now() / 1000 : (time as number);
}

export const toTime = (time: unknown, name?: string): number => Math.round(toSeconds(time, name) * 1000);

/** For a call that takes a path or a descriptor. */
export const isDescriptor = (file: unknown): boolean => typeof file === "number" && file === (file | 0);

export const toDescriptor = (fd: unknown): number => checkInteger(fd, "fd", 0, MAX_INT32);

/** -1 leaves an owner as it is. */
export const toOwner = (id: unknown, name: string): number => checkInteger(id, name, -1, 2 ** 32 - 1);

export const toLength = (length: unknown = 0): number =>
  Math.max(checkInteger(length, "len", Number.MIN_SAFE_INTEGER), 0);

/** -1 stands for the file's own offset. */
export function toPosition(position: unknown, length = 0): number {
  if (position === undefined || position === null) return -1;
  if (typeof position === "number") return checkInteger(position, "position", -1);
  if (typeof position !== "bigint") throw invalidType("position", "of type bigint or integer", position);
  const max = 2n ** 63n - 1n - BigInt(length);
  if (position < -1n || position > max) throw outOfRange("position", `>= -1 && <= ${max}`, position);
  return Number(position);
}
