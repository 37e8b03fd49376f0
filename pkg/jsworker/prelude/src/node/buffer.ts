// node:buffer: the ways to make a Buffer. Its methods are in buffer/.
import { load } from "../core/native";
import { op } from "../core/ops";
import { atob, btoa } from "../web/base64";
import { isBufferSource, viewBytes } from "../web/webidl";
import { byteMethods, checkBytes, compareBytes, fill, part, toInteger } from "./buffer/bytes";
import { numberMethods, outOfBounds } from "./buffer/numbers";
import { getInspectMaxBytes, setInspectMaxBytes, textMethods } from "./buffer/text";
import { codecOf, findCodec, utf8 } from "./codecs";
import { checkArray, checkInteger, checkNumber, checkString, coded, invalidType, unsupported } from "./errors";
import type * as blobUnit from "../web/blob";

export interface Buffer extends Uint8Array<ArrayBuffer> {
  toString(encoding?: string, start?: number, end?: number): string;
  subarray(start?: number, end?: number): Buffer;
  readUIntBE(offset: number, width: number): number;
}

export const MAX_LENGTH = Number.MAX_SAFE_INTEGER;
const MAX_STRING_LENGTH = 2 ** 29 - 24;
const SOURCES = "of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object";

const utf8Length = op<(text: string) => number>("buffer.utf8Length");
const isUtf8 = op<(bytes: Uint8Array) => boolean>("buffer.isUtf8");

/** Makes Buffers without the checks of `Buffer` itself, which must also work without `new`. */
const Bytes = class extends Uint8Array {} as unknown as {
  new (source: number | ArrayLike<unknown> | ArrayBufferLike, offset?: number, length?: number): Buffer;
  prototype: Buffer;
};

/** Turns bytes that nobody else holds into a Buffer. */
export function adopt(bytes: Uint8Array): Buffer {
  return Object.setPrototypeOf(bytes, Bytes.prototype) as Buffer;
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

function fromMemory(memory: ArrayBufferLike, byteOffset: unknown, length: unknown): Buffer {
  const offset = Number(byteOffset) || 0;
  const room = memory.byteLength - offset;
  if (room < 0) throw outOfBounds("offset");
  const count = length === undefined ? undefined : Math.max(Number(length) || 0, 0);
  if (count !== undefined && count > room) throw outOfBounds("length");
  return new Bytes(memory, offset, count);
}

function fromList(list: ArrayLike<unknown>): Buffer {
  const bytes = new Bytes(typeof list.length === "number" && list.length > 0 ? list.length : 0);
  if (bytes.length > 0) bytes.set(list as ArrayLike<number>);
  return bytes;
}

function from(value: unknown, encodingOrOffset?: unknown, length?: unknown): Buffer {
  if (typeof value === "string") {
    return adopt(codecOf(typeof encodingOrOffset === "string" ? encodingOrOffset : undefined).toBytes(value));
  }
  if (typeof value !== "object" || value === null) throw invalidType("first argument", SOURCES, value);
  if (ArrayBuffer.isView(value) || Array.isArray(value)) return fromList(value as ArrayLike<unknown>);
  if (isBufferSource(value)) return fromMemory(value as ArrayBufferLike, encodingOrOffset, length);
  const inner: unknown = value.valueOf?.();
  if (inner && inner !== value && (typeof inner === "string" || typeof inner === "object")) {
    return from(inner, encodingOrOffset, length);
  }
  const fields = value as { length?: unknown; buffer?: unknown; type?: unknown; data?: unknown };
  if (fields.length !== undefined || isBufferSource(fields.buffer)) return fromList(value as ArrayLike<unknown>);
  if (fields.type === "Buffer" && Array.isArray(fields.data)) return fromList(fields.data);
  const primitive: unknown = Reflect.get(value, Symbol.toPrimitive)?.call(value, "string");
  if (typeof primitive !== "string") throw invalidType("first argument", SOURCES, value);
  return from(primitive, encodingOrOffset);
}

const allocate = (size: unknown): Buffer => new Bytes(checkNumber(size, "size", 0, MAX_LENGTH));

function alloc(size: unknown, value?: unknown, encoding?: unknown): Buffer {
  const bytes = allocate(size);
  if (value !== undefined && bytes.length > 0) fill.call(bytes, value, 0, bytes.length, encoding);
  return bytes;
}

function concat(given: unknown, length?: unknown): Buffer {
  const list = Array.from(checkArray(given, "list"), (bytes, i) =>
    bytes instanceof Uint8Array ? bytes : checkBytes(bytes, `list[${i}]`),
  );
  if (list.length === 0) return new Bytes(0);
  const total = list.reduce((sum, bytes) => sum + bytes.byteLength, 0);
  const whole = new Bytes(length === undefined ? total : checkInteger(length, "length"));
  let done = 0;
  for (const bytes of list) {
    const count = Math.min(bytes.byteLength, whole.length - done);
    whole.set(count < bytes.byteLength ? part(bytes, 0, count) : bytes, done);
    done += count;
  }
  return whole;
}

function copyBytesFrom(view: Uint8Array, offset: unknown = 0, length: unknown = MAX_LENGTH): Buffer {
  if (!ArrayBuffer.isView(view) || view instanceof DataView) {
    throw invalidType("view", "an instance of TypedArray", view);
  }
  const start = checkInteger(offset, "offset");
  return new Bytes(viewBytes(view.subarray(start, start + checkInteger(length, "length")), "view"));
}

function byteLength(value: unknown, encoding?: unknown): number {
  if (isBufferSource(value)) return value.byteLength;
  if (typeof value !== "string") {
    throw invalidType("string", "of type string or an instance of Buffer or ArrayBuffer", value);
  }
  const codec = findCodec(encoding) ?? utf8;
  if (codec === utf8) return utf8Length(value);
  if (codec.name === "hex") return value.length >>> 1;
  if (codec.name.startsWith("base64")) return Math.floor((value.replace(/==?$/, "").length * 3) / 4);
  return value.length * (codec.name === "utf16le" ? 2 : 1);
}

function subarray(this: Uint8Array, start?: unknown, end: unknown = this.length): Buffer {
  const place = (index: number): number =>
    index < 0 ? Math.max(index + this.length, 0) : Math.min(index, this.length);
  const first = place(toInteger(start));
  return new Bytes(this.buffer, this.byteOffset + first, Math.max(place(toInteger(end)) - first, 0));
}

function construct(value: unknown, encodingOrOffset?: unknown, length?: unknown): Buffer {
  if (typeof value !== "number") return from(value, encodingOrOffset, length);
  if (typeof encodingOrOffset === "string") checkString(value, "string");
  return allocate(value);
}

export const Buffer = Object.assign(construct, {
  prototype: Bytes.prototype,
  poolSize: 8192,
  from,
  copyBytesFrom,
  of: (...items: unknown[]): Buffer => fromList(items),
  alloc,
  allocUnsafe: allocate,
  allocUnsafeSlow: allocate,
  isBuffer: (value: unknown): value is Buffer => value instanceof Bytes,
  compare: (a: unknown, b: unknown): number => compareBytes(checkBytes(a, "buf1"), checkBytes(b, "buf2")),
  isEncoding: (encoding: unknown): boolean => findCodec(encoding) !== undefined,
  concat,
  byteLength,
});

Object.defineProperties(Buffer, { name: { value: "Buffer" }, [Symbol.species]: { value: Bytes } });
Object.setPrototypeOf(Buffer, Uint8Array);

const methods = {
  ...numberMethods,
  ...byteMethods,
  ...textMethods,
  subarray,
  slice: subarray,
  toJSON(this: Uint8Array): object {
    return { type: "Buffer", data: Array.from(this) };
  },
};

Object.defineProperties(Bytes.prototype, {
  ...Object.getOwnPropertyDescriptors(methods),
  constructor: { value: Buffer, writable: true, configurable: true },
  parent: {
    enumerable: true,
    get(this: unknown) {
      return this instanceof Bytes ? this.buffer : undefined;
    },
  },
  offset: {
    enumerable: true,
    get(this: unknown) {
      return this instanceof Bytes ? this.byteOffset : undefined;
    },
  },
});

function transcode(source: unknown, fromEncoding: unknown, toEncoding: unknown): Buffer {
  const bytes = checkBytes(source, "source");
  const [decoder, encoder] = [findCodec(fromEncoding), findCodec(toEncoding)];
  if (!decoder || !encoder || /hex|base64/.test(decoder.name + encoder.name)) {
    const error = coded("U_ILLEGAL_ARGUMENT_ERROR", "Unable to transcode Buffer [U_ILLEGAL_ARGUMENT_ERROR]");
    throw Object.assign(error, { errno: 1 });
  }
  const text = decoder.toText(bytes);
  const beyond = { ascii: /[\x80-\u{10ffff}]/gu, latin1: /[\u0100-\u{10ffff}]/gu }[encoder.name];
  return adopt(encoder.toBytes(beyond ? text.replace(beyond, "?") : text));
}

function checkInput(input: unknown): Uint8Array {
  if (!isBufferSource(input) || input instanceof DataView) {
    throw invalidType("input", "an instance of ArrayBuffer, Buffer, or TypedArray", input);
  }
  return viewBytes(input, "input");
}

export default {
  Buffer,
  SlowBuffer: function SlowBuffer(size: unknown): Buffer {
    return allocate(size);
  },
  atob,
  btoa,
  transcode,
  get INSPECT_MAX_BYTES() {
    return getInspectMaxBytes();
  },
  set INSPECT_MAX_BYTES(count) {
    setInspectMaxBytes(count);
  },
  kMaxLength: MAX_LENGTH,
  kStringMaxLength: MAX_STRING_LENGTH,
  constants: { MAX_LENGTH, MAX_STRING_LENGTH },
  isUtf8: (input: unknown): boolean => isUtf8(checkInput(input)),
  isAscii: (input: unknown): boolean => checkInput(input).every((byte) => byte < 0x80),
  get Blob() {
    return load<typeof blobUnit>("web/blob").Blob;
  },
  get File() {
    return load<typeof blobUnit>("web/blob").File;
  },
  ...unsupported("buffer", "resolveObjectURL"),
};
