// Buffer's methods that compare, search, copy and fill bytes.
import { op } from "../../core/ops";
import { viewBytes } from "../../web/webidl";
import { codecOf, utf8 } from "../codecs";
import { checkInteger, checkString, coded, invalidType, invalidValue, outOfRange } from "../errors";
import { outOfBounds } from "./numbers";

/** Up to this many bytes, a loop costs less than an op. */
const SHORT = 128;

const compareLong = op<(a: Uint8Array, b: Uint8Array) => number>("buffer.compare");
const find = op<(haystack: Uint8Array, needle: Uint8Array, forward: boolean) => number>("buffer.find");

const { fill: fillWithByte, indexOf: indexOfByte, lastIndexOf: lastIndexOfByte } = Uint8Array.prototype;

export const toInteger = (value: unknown): number => Math.trunc(Number(value)) || 0;

/** A plain view of the bytes from `start` to `end`, both of which must be in range. */
export function part(bytes: Uint8Array, start: number, end: number): Uint8Array {
  if (start === 0 && end === bytes.length) return bytes;
  return end > start ? new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start) : new Uint8Array(0);
}

export function checkBytes(value: unknown, name: string): Uint8Array {
  if (!(value instanceof Uint8Array) || !ArrayBuffer.isView(value)) {
    throw invalidType(name, "an instance of Buffer or Uint8Array", value);
  }
  return value;
}

export function compareBytes(a: Uint8Array, b: Uint8Array): number {
  const shared = Math.min(a.length, b.length);
  if (shared > SHORT) return compareLong(a, b);
  for (let i = 0; i < shared; i++) if (a[i] !== b[i]) return a[i] < b[i] ? -1 : 1;
  return Math.sign(a.length - b.length);
}

/** Finds a needle that starts at a multiple of `unit`, at or beyond `from`. */
function findAligned(haystack: Uint8Array, needle: Uint8Array, from: number, forward: boolean, unit: number): number {
  let next = from - (from % unit);
  while (next >= 0 && next <= haystack.length) {
    const start = forward ? next : 0;
    const end = forward ? haystack.length : Math.min(next + needle.length, haystack.length);
    const found = find(part(haystack, start, end), needle, forward);
    if (found < 0) break;
    if ((start + found) % unit === 0) return start + found;
    next = start + found + (forward ? 1 : -1);
  }
  return -1;
}

function search(whole: Uint8Array, forward: boolean, value: unknown, rest: unknown[]): number {
  if (!ArrayBuffer.isView(whole)) throw invalidType("buffer", "an instance of Buffer, TypedArray, or DataView", whole);
  const [offset, end] = rest;
  const bytes = viewBytes(whole, "buffer");
  const haystack =
    typeof end === "number" ? part(bytes, 0, Math.min(Math.max(toInteger(end), 0), bytes.length)) : bytes;
  const encoding = typeof offset === "string" ? offset : typeof end === "number" ? rest[2] : end;
  const given = typeof offset === "string" ? NaN : Math.trunc(Number(offset));
  const start = Number.isNaN(given) ? (forward ? 0 : bytes.length) : given < 0 ? given + bytes.length : given;
  const from = Math.min(Math.max(start, 0), haystack.length);
  if (typeof value === "number") {
    if (!forward && start < 0) return -1;
    return (forward ? indexOfByte : lastIndexOfByte).call(haystack, value & 0xff, from);
  }
  if (typeof value !== "string" && !(value instanceof Uint8Array)) {
    throw invalidType("value", "one of type number or string or an instance of Buffer or Uint8Array", value);
  }
  const codec = encoding === undefined ? utf8 : codecOf(String(encoding));
  const needle = typeof value === "string" ? codec.toBytes(value) : value;
  if (needle.length === 0) return from;
  const unit = codec.name === "utf16le" ? 2 : 1;
  if ((!forward && start < 0) || needle.length < unit) return -1;
  return findAligned(haystack, part(needle, 0, needle.length - (needle.length % unit)), from, forward, unit);
}

function repeatInto(target: Uint8Array, pattern: Uint8Array): void {
  target.set(part(pattern, 0, Math.min(pattern.length, target.length)));
  for (let done = pattern.length; done < target.length; done *= 2) target.copyWithin(done, 0, done);
}

function patternOf(value: unknown, encoding: unknown): Uint8Array | undefined {
  if (typeof value !== "string") return ArrayBuffer.isView(value) ? viewBytes(value, "value") : undefined;
  const codec = encoding === undefined || encoding === null ? utf8 : codecOf(checkString(encoding, "encoding"));
  return value === "" ? undefined : codec.toBytes(value);
}

export function fill(
  this: Uint8Array,
  value: unknown,
  offset?: unknown,
  end?: unknown,
  encoding?: unknown,
): Uint8Array {
  if (typeof value === "string" && typeof offset === "string") return fill.call(this, value, 0, undefined, offset);
  if (typeof value === "string" && typeof end === "string") return fill.call(this, value, offset, undefined, end);
  const pattern = patternOf(value, encoding);
  const first = offset === undefined ? 0 : checkInteger(offset, "offset");
  const last = offset === undefined || end === undefined ? this.length : checkInteger(end, "end", 0, this.length);
  if (last > this.byteLength) throw outOfBounds();
  if (first >= last) return this;
  if (pattern?.length === 0) throw invalidValue("value", "is invalid", value);
  if (pattern) repeatInto(part(this, first, last), pattern);
  else fillWithByte.call(this, Number(value), first, last);
  return this;
}

function toPlace(value: unknown, name: string, max = Infinity): number {
  const number = Number(value);
  const place = Math.abs(number) <= Number.MAX_SAFE_INTEGER || Number.isInteger(value) ? Math.floor(number) : 0;
  if (place < 0 || place > max) throw outOfRange(name, max === Infinity ? ">= 0" : `>= 0 && <= ${max}`, place);
  return place;
}

function swapper(width: number) {
  return function (this: Uint8Array): Uint8Array {
    if (this.length % width !== 0) {
      throw coded("ERR_INVALID_BUFFER_SIZE", `Buffer size must be a multiple of ${width * 8}-bits`, RangeError);
    }
    for (let start = 0; start < this.length; start += width) {
      for (let low = start, high = start + width - 1; low < high; low++, high--) {
        const held = this[low];
        this[low] = this[high];
        this[high] = held;
      }
    }
    return this;
  };
}

export const byteMethods = {
  copy(this: Uint8Array, target: unknown, targetStart?: unknown, sourceStart?: unknown, sourceEnd?: unknown): number {
    const from = ArrayBuffer.isView(this) ? viewBytes(this, "source") : checkBytes(this, "source");
    const to = ArrayBuffer.isView(target) ? viewBytes(target, "target") : checkBytes(target, "target");
    const at = toPlace(targetStart, "targetStart");
    const start = toPlace(sourceStart, "sourceStart", from.length);
    const end = sourceEnd === undefined ? from.length : Math.min(toPlace(sourceEnd, "sourceEnd"), from.length);
    const count = Math.min(end - start, to.length - at);
    if (count <= 0) return 0;
    to.set(part(from, start, start + count), at);
    return count;
  },
  equals(this: Uint8Array, other: unknown): boolean {
    const bytes = checkBytes(other, "otherBuffer");
    return bytes.length === this.length && compareBytes(this, bytes) === 0;
  },
  compare(this: Uint8Array, target: unknown, ...bounds: unknown[]): number {
    const other = checkBytes(target, "target");
    const [targetStart = 0, targetEnd = other.length, sourceStart = 0, sourceEnd = this.length] = bounds;
    const theirs = part(
      other,
      checkInteger(targetStart, "targetStart"),
      checkInteger(targetEnd, "targetEnd", 0, other.length),
    );
    const ours = part(
      this,
      checkInteger(sourceStart, "sourceStart"),
      checkInteger(sourceEnd, "sourceEnd", 0, this.length),
    );
    return compareBytes(ours, theirs);
  },
  indexOf(this: Uint8Array, value: unknown, ...rest: unknown[]): number {
    return search(this, true, value, rest);
  },
  lastIndexOf(this: Uint8Array, value: unknown, ...rest: unknown[]): number {
    return search(this, false, value, rest);
  },
  includes(this: Uint8Array, value: unknown, ...rest: unknown[]): boolean {
    return search(this, true, value, rest) >= 0;
  },
  fill,
  swap16: swapper(2),
  swap32: swapper(4),
  swap64: swapper(8),
};
