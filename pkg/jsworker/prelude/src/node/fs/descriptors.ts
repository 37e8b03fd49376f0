// The calls on open files.
import { op } from "../../core/ops";
import { writeRaw } from "../../core/output";
import { viewBytes } from "../../web/webidl";
import { Buffer, bytesOf } from "../buffer";
import { findCodec } from "../codecs";
import { checkInteger, checkObject, invalidType, invalidValue, outOfRange } from "../errors";
import {
  creationMode,
  toDescriptor,
  toFlags,
  toLength,
  toMode,
  toOptions,
  toOwner,
  toPath,
  toPosition,
  toTime,
} from "./arguments";
import { type StatFields, Stats } from "./stats";

const vfs = {
  open: op<(path: string, flags: number, mode: number) => number>("fs.open"),
  close: op<(fd: number) => void>("fs.close"),
  read: op<(fd: number, length: number, position: number) => Uint8Array>("fs.read"),
  write: op<(fd: number, data: Uint8Array, position: number) => void>("fs.write"),
  stat: op<(fd: number) => StatFields>("fs.fstat"),
  truncate: op<(fd: number, length: number) => void>("fs.ftruncate"),
  chmod: op<(fd: number, mode: number) => void>("fs.fchmod"),
  chown: op<(fd: number, uid: number, gid: number) => void>("fs.fchown"),
  utimes: op<(fd: number, atime: number, mtime: number) => void>("fs.futimes"),
};

const STDIN = 0;
const STDOUT = 1;
const STDERR = 2;
const DEFAULT_READ_SIZE = 16384;

type Region = [offset: unknown, length: unknown, position: unknown];

/** Completes the arguments of a `read` that leaves the buffer out, or has it among its options. */
export function readArguments([first, ...rest]: unknown[]): unknown[] {
  if (ArrayBuffer.isView(first) || rest.length > 0) return [first, ...rest];
  const { buffer = Buffer.alloc(DEFAULT_READ_SIZE) } = checkObject(first ?? {}, "options");
  return [buffer, first];
}

export function readBytes(fd: unknown, length = Number.MAX_SAFE_INTEGER, position = -1): Uint8Array {
  return fd === STDIN ? new Uint8Array() : vfs.read(toDescriptor(fd), length, position);
}

/** A write passes over a position that is not one. */
export function writeBytes(fd: unknown, bytes: Uint8Array, position?: unknown): number {
  const isPlace = Number.isSafeInteger(position) || typeof position === "bigint";
  if (fd === STDOUT || fd === STDERR) writeRaw(fd === STDOUT ? "log" : "error", bytes);
  else vfs.write(toDescriptor(fd), bytes, isPlace ? Number(position) : -1);
  return bytes.length;
}

/** Reads `offset, length, position`, or an object of those. */
function toRegion(rest: unknown[]): Region {
  if (typeof rest[0] !== "object" || (rest[0] === null && rest.length > 1)) return rest as Region;
  const { offset, length, position } = checkObject(rest[0] ?? {}, "options");
  return [offset, length, position];
}

function within(bytes: Uint8Array, start: number, count: number): Uint8Array {
  if (count < 0) throw outOfRange("length", ">= 0", count);
  if (start + count > bytes.length) throw outOfRange("length", `<= ${bytes.length - start}`, count);
  return bytes.subarray(start, start + checkInteger(count, "length"));
}

function read(fd: unknown, buffer: unknown, ...rest: unknown[]): number {
  if (!ArrayBuffer.isView(buffer)) {
    throw invalidType("buffer", "an instance of Buffer, TypedArray, or DataView", buffer);
  }
  if (rest.length === 1) checkObject(rest[0] ?? {}, "options");
  const [offset, length, position] = toRegion(rest);
  const start = checkInteger(offset ?? 0, "offset");
  const count = length === undefined || length === null ? buffer.byteLength - start : Number(length) | 0;
  const place = toPosition(position, count);
  toDescriptor(fd);
  if (count === 0) return 0;
  if (buffer.byteLength === 0) throw invalidValue("buffer", "is empty and cannot be written", buffer);
  const target = within(viewBytes(buffer, "buffer"), start, count);
  const bytes = readBytes(fd, count, place);
  target.set(bytes);
  return bytes.length;
}

/** Unlike most of Node, fs takes no ArrayBuffer. */
export function checkData(data: unknown, name: string): string | ArrayBufferView {
  if (typeof data === "string" || ArrayBuffer.isView(data)) return data;
  throw invalidType(name, "of type string or an instance of Buffer, TypedArray, or DataView", data);
}

function write(fd: unknown, given: unknown, ...rest: unknown[]): number {
  toDescriptor(fd);
  const data = checkData(given, "buffer");
  if (typeof data === "string") {
    const [position, encoding] = rest;
    if (encoding === "hex" && data.length % 2 !== 0) {
      throw invalidValue("encoding", `is invalid for data of length ${data.length}`, encoding);
    }
    return writeBytes(fd, bytesOf(data, findCodec(encoding)?.name), position);
  }
  const [offset, length, position] = toRegion(rest);
  const start = checkInteger(offset ?? 0, "offset");
  if (start > data.byteLength) throw outOfRange("offset", `<= ${data.byteLength}`, start);
  const count = typeof length === "number" ? length : data.byteLength - start;
  return writeBytes(fd, within(viewBytes(data, "buffer"), start, count), position);
}

function vectored(transfer: typeof read): (fd: unknown, buffers: unknown, position?: unknown) => number {
  return (fd, buffers, position) => {
    toDescriptor(fd);
    if (!Array.isArray(buffers) || !buffers.every((buffer) => ArrayBuffer.isView(buffer))) {
      throw invalidType("buffers", "an ArrayBufferView[]", buffers);
    }
    const start = typeof position === "number" || typeof position === "bigint" ? Number(position) : -1;
    let done = 0;
    for (const buffer of buffers) done += transfer(fd, buffer, { position: start < 0 ? null : start + done });
    return done;
  };
}

/** For what has no effect here, where nothing reaches a disk. */
const checkOpen = (fd: unknown): void => void (fd === STDOUT || fd === STDERR || vfs.stat(toDescriptor(fd)));

export const descriptorCalls = {
  open: (path: unknown, flags?: unknown, mode?: unknown): number =>
    vfs.open(toPath(path), toFlags(flags ?? "r"), creationMode(mode)),
  close: (fd: unknown): void => vfs.close(toDescriptor(fd)),
  read,
  write,
  readv: vectored(read),
  writev: vectored(write),
  fstat: (fd: unknown, options?: unknown): Stats => new Stats(vfs.stat(toDescriptor(fd)), toOptions(options).bigint),
  ftruncate: (fd: unknown, length?: unknown): void => vfs.truncate(toDescriptor(fd), toLength(length)),
  fchmod: (fd: unknown, mode: unknown): void => vfs.chmod(toDescriptor(fd), toMode(mode)),
  futimes: (fd: unknown, atime: unknown, mtime: unknown): void =>
    vfs.utimes(toDescriptor(fd), toTime(atime, "atime"), toTime(mtime, "mtime")),
  fchown: (fd: unknown, uid: unknown, gid: unknown): void =>
    vfs.chown(toDescriptor(fd), toOwner(uid, "uid"), toOwner(gid, "gid")),
  fsync: checkOpen,
  fdatasync: checkOpen,
};
