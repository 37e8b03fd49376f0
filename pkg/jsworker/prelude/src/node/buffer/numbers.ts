// Buffer's methods that read and write numbers.
import { checkNumber, coded, outOfRange } from "../errors";

type Method = (this: Uint8Array, ...args: never[]) => unknown;

const MAX_WIDTH = 6;

export function outOfBounds(name?: string): Error {
  const message = name ? `"${name}" is outside of buffer bounds` : "Attempt to access memory outside buffer bounds";
  return coded("ERR_BUFFER_OUT_OF_BOUNDS", message, RangeError);
}

function refuse(value: number, name: string, min: number, max: number): never {
  checkNumber(value, name);
  if (Math.floor(value) !== value) throw outOfRange(name, "an integer", value);
  throw max < 0 ? outOfBounds() : outOfRange(name, `>= ${min} and <= ${max}`, value);
}

function checkOffset(bytes: Uint8Array, offset: number, width: number): void {
  if (!Number.isInteger(offset) || offset < 0 || offset + width > bytes.length) {
    refuse(offset, "offset", 0, bytes.length - width);
  }
}

function checkWidth(width: number): number {
  if (!Number.isInteger(width) || width < 1 || width > MAX_WIDTH) refuse(width, "byteLength", 1, MAX_WIDTH);
  return width;
}

/** Node writes the bounds of what is wider than 32 bits as powers. */
function rangeOf(width: number, signed: boolean, suffix = ""): string {
  const bits = width * 8 - Number(signed);
  if (width <= 4) return `>= ${signed ? -(2 ** bits) : 0} and <= ${2 ** bits - 1}`;
  const power = `2${suffix} ** ${bits}${suffix}`;
  return `>= ${signed ? `-(${power})` : `0${suffix}`} and < ${power}`;
}

/** Makes the reader and the writer of integers of one width. */
function integers(width: number, signed: boolean, little: boolean) {
  const span = 2 ** (width * 8);
  const min = signed ? -span / 2 : 0;
  const max = min + span - 1;
  return {
    read(this: Uint8Array, offset = 0): number {
      checkOffset(this, offset, width);
      let value = 0;
      for (let i = 0; i < width; i++) value = value * 256 + this[offset + (little ? width - 1 - i : i)];
      return value > max ? value - span : value;
    },
    write(this: Uint8Array, given: number, offset = 0): number {
      const value = +given;
      if (width === 1) checkNumber(offset, "offset");
      if (value < min || value > max) throw outOfRange("value", rangeOf(width, signed), value);
      checkOffset(this, offset, width);
      let rest = Math.trunc(value);
      for (let i = 0; i < width; i++) {
        this[offset + (little ? i : width - 1 - i)] = rest;
        rest = Math.floor(rest / 256);
      }
      return offset + width;
    },
  };
}

const scratch = new DataView(new ArrayBuffer(8));
const scratchBytes = new Uint8Array(scratch.buffer);

function fetch(bytes: Uint8Array, offset: number, width: number): DataView {
  checkOffset(bytes, offset, width);
  for (let i = 0; i < width; i++) scratchBytes[i] = bytes[offset + i];
  return scratch;
}

function store(bytes: Uint8Array, offset: number, width: number): number {
  checkOffset(bytes, offset, width);
  for (let i = 0; i < width; i++) bytes[offset + i] = scratchBytes[i];
  return offset + width;
}

export const numberMethods: Record<string, Method> = {};

function define(kind: string, { read, write }: { read: Method; write: Method }): void {
  for (const name of [kind, kind.replace("UInt", "Uint")]) {
    numberMethods[`read${name}`] = read;
    numberMethods[`write${name}`] = write;
  }
}

function defineIntegers(kind: string, order: string): void {
  const signed = kind === "Int";
  const little = order === "LE";
  const byWidth = Array.from({ length: MAX_WIDTH }, (_, i) => integers(i + 1, signed, little));
  define(`${kind}8`, byWidth[0]);
  define(`${kind}16${order}`, byWidth[1]);
  define(`${kind}32${order}`, byWidth[3]);
  define(kind + order, {
    read(offset: number, width: number) {
      if (offset === undefined) checkNumber(offset, "offset");
      return byWidth[checkWidth(width) - 1].read.call(this, offset);
    },
    write(value: number, offset: number, width: number) {
      return byWidth[checkWidth(width) - 1].write.call(this, value, checkNumber(offset, "offset"));
    },
  });
  const min = signed ? -(2n ** 63n) : 0n;
  const max = min + 2n ** 64n - 1n;
  define(`Big${kind}64${order}`, {
    read(offset = 0) {
      const view = fetch(this, offset, 8);
      return signed ? view.getBigInt64(0, little) : view.getBigUint64(0, little);
    },
    write(value: bigint, offset = 0) {
      if (value < min || value > max) throw outOfRange("value", rangeOf(8, signed, "n"), value);
      checkOffset(this, offset, 8);
      scratch.setBigUint64(0, value & (2n ** 64n - 1n), little);
      return store(this, offset, 8);
    },
  });
}

for (const order of ["LE", "BE"]) {
  const little = order === "LE";
  defineIntegers("Int", order);
  defineIntegers("UInt", order);
  define(`Float${order}`, {
    read(offset = 0) {
      return fetch(this, offset, 4).getFloat32(0, little);
    },
    write(value: number, offset = 0) {
      scratch.setFloat32(0, value, little);
      return store(this, offset, 4);
    },
  });
  define(`Double${order}`, {
    read(offset = 0) {
      return fetch(this, offset, 8).getFloat64(0, little);
    },
    write(value: number, offset = 0) {
      scratch.setFloat64(0, value, little);
      return store(this, offset, 8);
    },
  });
}
