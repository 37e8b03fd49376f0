// node:buffer. The library's text conversions are slow and lack base64url, so ours replace them.
import { Buffer } from "buffer";
import { load } from "../core/native";
import { op } from "../core/ops";
import { atob, btoa } from "../web/base64";
import { isBufferSource, viewBytes } from "../web/webidl";
import { type Codec, codecOf, findCodec, utf8 } from "./codecs";
import { checkInteger, invalidType, unsupported } from "./errors";
import type * as blobUnit from "../web/blob";

type Method = (this: Uint8Array, ...args: unknown[]) => unknown;

const MAX_LENGTH = 2 ** 31 - 1;
const MAX_STRING_LENGTH = 2 ** 29 - 24;

const utf8Length = op<(text: string) => number>("buffer.utf8Length");
const isUtf8 = op<(bytes: Uint8Array) => boolean>("buffer.isUtf8");

/** Turns bytes that nobody else holds into a Buffer. */
export function adopt(bytes: Uint8Array): Buffer {
  return Object.setPrototypeOf(bytes, Buffer.prototype) as Buffer;
}

/** The bytes of a string in an encoding, or a view of binary data. */
export function bytesOf(data: unknown, encoding?: unknown, name = "data"): Uint8Array {
  if (typeof data === "string") return codecOf(encoding === "buffer" ? undefined : encoding).toBytes(data);
  if (isBufferSource(data)) return viewBytes(data, name);
  throw invalidType(name, "of type string or an instance of Buffer, TypedArray, or DataView", data);
}

/** A Buffer, or with an encoding, text. */
export function encoded(bytes: Uint8Array, encoding?: unknown): Buffer | string {
  return encoding && encoding !== "buffer" ? codecOf(encoding).toText(bytes) : adopt(bytes);
}

function section(bytes: Uint8Array, start: unknown = 0, end: unknown = bytes.length): Uint8Array {
  const clamp = (index: unknown): number => Math.min(Math.max(Math.trunc(Number(index)) || 0, 0), bytes.length);
  const first = clamp(start);
  const length = Math.max(clamp(end) - first, 0);
  return length === bytes.length ? bytes : new Uint8Array(bytes.buffer, bytes.byteOffset + first, length);
}

function writeText(
  target: Uint8Array,
  codec: Codec,
  text: unknown,
  offset: unknown = 0,
  length: unknown = target.length,
): number {
  if (typeof text !== "string") throw invalidType("string", "of type string", text);
  const start = checkInteger(offset, "offset", 0, target.length);
  const bytes = codec.toBytes(text);
  let count = Math.min(checkInteger(length, "length", 0, target.length), target.length - start, bytes.length);
  // No character is written in part.
  if (codec === utf8) while (count > 0 && (bytes[count] & 0xc0) === 0x80) count--;
  if (codec.name === "utf16le") count -= count % 2;
  target.set(section(bytes, 0, count), start);
  return count;
}

function toString(this: Uint8Array, encoding?: unknown, start?: unknown, end?: unknown): string {
  return codecOf(encoding).toText(section(this, start, end));
}

function write(this: Uint8Array, text: unknown, ...rest: unknown[]): number {
  const encodingAt = rest.findIndex((argument) => typeof argument === "string");
  return encodingAt < 0
    ? writeText(this, utf8, text, ...rest)
    : writeText(this, codecOf(rest[encodingAt]), text, ...rest.slice(0, encodingAt));
}

const libraryFrom = Buffer.from as (...args: unknown[]) => Buffer;
const methods = Buffer.prototype as unknown as Record<string, Method>;

Object.assign(Buffer, {
  from: (value: unknown, encodingOrOffset?: unknown, length?: unknown): Buffer =>
    typeof value === "string"
      ? adopt(codecOf(typeof encodingOrOffset === "string" ? encodingOrOffset : undefined).toBytes(value))
      : libraryFrom(value, encodingOrOffset, length),
  isEncoding: (encoding: unknown): boolean => findCodec(encoding) !== undefined,
  byteLength(value: unknown, encoding?: unknown): number {
    const codec = findCodec(encoding) ?? utf8;
    return typeof value === "string" && codec === utf8
      ? utf8Length(value)
      : bytesOf(value, codec.name, "string").length;
  },
});
Object.assign(methods, { toString, toLocaleString: toString, write });

// Node takes a plain Uint8Array wherever it takes a Buffer.
for (const name of ["copy", "equals", "indexOf", "lastIndexOf"]) {
  const method = methods[name];
  methods[name] = function (other, ...rest) {
    const plain = other instanceof Uint8Array && !Buffer.isBuffer(other);
    return method.call(this, plain ? libraryFrom(other.buffer, other.byteOffset, other.length) : other, ...rest);
  };
}

// Undocumented, but database drivers call them.
for (const name of ["ascii", "base64", "base64url", "hex", "latin1", "ucs2", "utf8"]) {
  const codec = codecOf(name);
  methods[`${name}Slice`] = function (start, end) {
    return codec.toText(section(this, start, end));
  };
  methods[`${name}Write`] = function (text, offset, length) {
    return writeText(this, codec, text, offset, length);
  };
}

export { Buffer };

export default {
  Buffer,
  SlowBuffer: (size: number): Buffer => Buffer.alloc(size),
  atob,
  btoa,
  INSPECT_MAX_BYTES: 50,
  kMaxLength: MAX_LENGTH,
  kStringMaxLength: MAX_STRING_LENGTH,
  constants: { MAX_LENGTH, MAX_STRING_LENGTH },
  isUtf8: (data: unknown): boolean => isUtf8(viewBytes(data, "input")),
  isAscii: (data: unknown): boolean => viewBytes(data, "input").every((byte) => byte < 0x80),
  get Blob() {
    return load<typeof blobUnit>("web/blob").Blob;
  },
  get File() {
    return load<typeof blobUnit>("web/blob").File;
  },
  ...unsupported("buffer", "resolveObjectURL transcode"),
};
