// Buffer's methods that read and write text.
import type { InspectOptions } from "../../inspect/inspect";
import { type Codec, codecOf, utf8 } from "../codecs";
import { checkInteger, checkNumber, coded } from "../errors";
import { part, toInteger } from "./bytes";
import { outOfBounds } from "./numbers";

type Inspect = (value: unknown, options: InspectOptions) => string;

/** Listing a longer buffer's keys, only to find any that is no index, would cost too much. */
const MAX_LENGTH_WITH_KEYS = 10_000;

let inspectMaxBytes = 50;

export const getInspectMaxBytes = (): number => inspectMaxBytes;

export function setInspectMaxBytes(count: unknown): void {
  inspectMaxBytes = checkNumber(count, "INSPECT_MAX_BYTES", 0);
}

function writeText(target: Uint8Array, codec: Codec, text: unknown, start: number, room: number): number {
  if (typeof text !== "string") throw coded("ERR_INVALID_ARG_TYPE", "argument must be a string", TypeError);
  const bytes = codec.toBytes(text);
  let count = Math.min(room, target.length - start, bytes.length);
  // No character is written in part.
  if (codec === utf8) while (count > 0 && (bytes[count] & 0xc0) === 0x80) count--;
  if (codec.name === "utf16le") count -= count % 2;
  target.set(part(bytes, 0, count), start);
  return count;
}

function toString(this: Uint8Array, encoding?: unknown, start: unknown = 0, end: unknown = this.length): string {
  const clamp = (index: unknown): number => Math.min(Math.max(toInteger(index), 0), this.length);
  const bytes = part(this, clamp(start), clamp(end));
  if (bytes.length === 0) return "";
  return (encoding === undefined ? utf8 : codecOf(String(encoding))).toText(bytes);
}

function write(this: Uint8Array, text: unknown, offset?: unknown, length?: unknown, encoding?: unknown): number {
  if (offset === undefined) return writeText(this, utf8, text, 0, Infinity);
  if (typeof offset === "string" && length === undefined) return writeText(this, codecOf(offset), text, 0, Infinity);
  const start = checkInteger(offset, "offset", 0, this.length);
  if (typeof length === "string") return writeText(this, codecOf(length), text, start, Infinity);
  const room = length === undefined ? Infinity : checkInteger(length, "length", 0, this.length);
  return writeText(this, codecOf(encoding), text, start, room);
}

function inspect(this: Uint8Array, _depth?: number, options?: InspectOptions, show?: Inspect): string {
  const shown = part(this, 0, Math.min(inspectMaxBytes, this.length));
  const left = this.length - shown.length;
  const pairs = codecOf("hex")
    .toText(shown)
    .replace(/..(?!$)/g, "$& ");
  const parts = [pairs + (left > 0 ? ` ... ${left} more byte${left > 1 ? "s" : ""}` : "")];
  const keys = show && this.length <= MAX_LENGTH_WITH_KEYS ? Object.keys(this).slice(this.length) : [];
  if (show && keys.length > 0) {
    const extras = Object.fromEntries(keys.map((key) => [key, Reflect.get(this, key)]));
    parts.push(show(extras, { ...options, breakLength: Infinity, compact: true }).slice(2, -2));
  }
  return `<${this.constructor?.name || "Buffer"} ${parts.filter(Boolean).join(", ")}>`;
}

export const textMethods: Record<PropertyKey, unknown> = {
  toString,
  toLocaleString: toString,
  write,
  inspect,
  [Symbol.for("nodejs.util.inspect.custom")]: inspect,
};

function checkIndex(bytes: Uint8Array, index: unknown, name: string): number {
  const place = toInteger(index);
  if (place < 0 || place > bytes.length) throw outOfBounds(name);
  return place;
}

// Undocumented, but database drivers call them.
for (const name of ["ascii", "base64", "base64url", "hex", "latin1", "ucs2", "utf8"]) {
  const codec = codecOf(name);
  textMethods[`${name}Slice`] = function (this: Uint8Array, start: unknown = 0, end: unknown = this.length): string {
    return codec.toText(part(this, checkIndex(this, start, "start"), checkIndex(this, end, "end")));
  };
  textMethods[`${name}Write`] = function (this: Uint8Array, text: unknown, offset?: unknown, length?: unknown): number {
    const start = checkIndex(this, offset, "offset");
    if (Number(length) < 0) throw outOfBounds("length");
    return writeText(this, codec, text, start, length === undefined ? Infinity : toInteger(length));
  };
}
