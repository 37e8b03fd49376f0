// The calls on open files.
import { op } from "../../core/ops";
import { writeRaw } from "../../core/output";
import { viewBytes } from "../../web/webidl";
import { Buffer, bytesOf } from "../buffer";
import { checkInteger, invalidType } from "../errors";
import { creationMode, toDescriptor, toFlags, toMode, toOptions, toPath, toPosition, toTime } from "./arguments";
import { type StatFields, Stats } from "./stats";

const vfs = {
  open: op<(path: string, flags: number, mode: number) => number>("fs.open"),
  close: op<(fd: number) => void>("fs.close"),
  read: op<(fd: number, length: number, position: number) => Uint8Array>("fs.read"),
  write: op<(fd: number, data: Uint8Array, position: number) => void>("fs.write"),
  stat: op<(fd: number) => StatFields>("fs.fstat"),
  truncate: op<(fd: number, length: number) => void>("fs.ftruncate"),
  chmod: op<(fd: number, mode: number) => void>("fs.fchmod"),
  utimes: op<(fd: number, atime: number, mtime: number) => void>("fs.futimes"),
};

const STDIN = 0;
const STDOUT = 1;
const STDERR = 2;
const DEFAULT_READ_SIZE = 16384;

/** Completes the arguments of a `read` that leaves the buffer out, or has it among its options. */
export function readArguments([first, ...rest]: unknown[]): unknown[] {
  if (ArrayBuffer.isView(first)) return [first, ...rest];
  return [(first as { buffer?: unknown } | undefined)?.buffer ?? Buffer.alloc(DEFAULT_READ_SIZE), first];
}

export function readBytes(fd: unknown, length = Number.MAX_SAFE_INTEGER, position?: unknown): Uint8Array {
  return fd === STDIN ? new Uint8Array() : vfs.read(toDescriptor(fd), length, toPosition(position));
}

export function writeBytes(fd: unknown, bytes: Uint8Array, position?: unknown): number {
  if (fd === STDOUT || fd === STDERR) writeRaw(fd === STDOUT ? "log" : "error", bytes);
  else vfs.write(toDescriptor(fd), bytes, toPosition(position));
  return bytes.length;
}

/** The part of a buffer that `offset, length, position`, or an object of those, names. */
function region(buffer: unknown, rest: unknown[]): [bytes: Uint8Array, position: unknown] {
  if (!ArrayBuffer.isView(buffer)) {
    throw invalidType("buffer", "an instance of Buffer, TypedArray, or DataView", buffer);
  }
  const bytes = viewBytes(buffer, "buffer");
  const byName = typeof rest[0] === "object" && rest[0] !== null;
  const { offset, length, position } = byName
    ? (rest[0] as Record<string, unknown>)
    : { offset: rest[0], length: rest[1], position: rest[2] };
  const start = checkInteger(offset ?? 0, "offset", 0, bytes.length);
  const count = checkInteger(length ?? bytes.length - start, "length", 0, bytes.length - start);
  return [bytes.subarray(start, start + count), position];
}

function read(fd: unknown, buffer: unknown, ...rest: unknown[]): number {
  const [target, position] = region(buffer, rest);
  const bytes = readBytes(fd, target.length, position);
  target.set(bytes);
  return bytes.length;
}

function write(fd: unknown, data: unknown, ...rest: unknown[]): number {
  return typeof data === "string"
    ? writeBytes(fd, bytesOf(data, rest[1]), rest[0])
    : writeBytes(fd, ...region(data, rest));
}

function vectored(transfer: typeof read): (fd: unknown, buffers: unknown[], position?: unknown) => number {
  return (fd, buffers, position) =>
    buffers.reduce<number>(
      (done, buffer) =>
        done + transfer(fd, buffer, { position: typeof position === "number" ? position + done : null }),
      0,
    );
}

/** For what has no effect here, where nothing reaches a disk and files have no owner. */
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
  ftruncate: (fd: unknown, length: unknown = 0): void =>
    vfs.truncate(toDescriptor(fd), Math.max(checkInteger(length, "len", -Infinity), 0)),
  fchmod: (fd: unknown, mode: unknown): void => vfs.chmod(toDescriptor(fd), toMode(mode)),
  futimes: (fd: unknown, atime: unknown, mtime: unknown): void =>
    vfs.utimes(toDescriptor(fd), toTime(atime), toTime(mtime)),
  fchown: checkOpen,
  fsync: checkOpen,
  fdatasync: checkOpen,
};
