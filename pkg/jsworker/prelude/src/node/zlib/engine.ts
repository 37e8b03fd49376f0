// What the calls and the streams of node:zlib ask of a format, and the options that all formats have.
import { isBufferSource, viewBytes } from "../../web/webidl";
import { MAX_LENGTH } from "../buffer";
import { checkNumber, coded, invalidType, outOfRange } from "../errors";
import { constants } from "./constants";

export type Options = Record<string, unknown>;

export interface Engine {
  /** How many bytes of input it has used. */
  readonly consumed: number;
  /** Gives it input, and the kind of flush that follows. */
  push(input: Uint8Array, flush: number): void;
  /** Returns more output, undefined once the input is used, or null if the data ended before the input did. */
  pull(): Uint8Array | undefined | null;
  setParams?(level: number, strategy: number): void;
  reset(): void;
  close(): void;
}

export interface Family {
  /** The kinds of flush: the one that `flush()` means, the one that ends the data, and the highest. */
  flushes: [full: number, finish: number, max: number];
  open(options: Options, chunkSize: number): Engine;
}

/** NaN counts as no value. */
export function numberOr(fallback: number, value: unknown, name: string, min: number, max = Infinity): number {
  if (value === undefined || Number.isNaN(value)) return fallback;
  const number = checkNumber(value, name);
  if (!Number.isFinite(number)) throw outOfRange(name, "a finite number", number);
  if (number >= min && number <= max) return number;
  throw outOfRange(name, max === Infinity ? `>= ${min}` : `>= ${min} and <= ${max}`, number);
}

export function dictionaryOf({ dictionary }: Options): Uint8Array | undefined {
  if (dictionary === undefined) return undefined;
  if (!isBufferSource(dictionary)) {
    throw invalidType("options.dictionary", "an instance of Buffer, TypedArray, DataView, or ArrayBuffer", dictionary);
  }
  return dictionary.byteLength > 0 ? viewBytes(dictionary, "options.dictionary").slice() : undefined;
}

export function failure(code: string, message: string, errno = constants[code]): Error {
  return Object.assign(new Error(message), { errno, code });
}

export const cutShort = (): Error => failure("Z_BUF_ERROR", "unexpected end of file");

export const trailingJunk = (): Error =>
  coded("ERR_TRAILING_JUNK_AFTER_STREAM_END", "Trailing junk found after the end of the compressed stream", TypeError);

export interface Session {
  engine: Engine;
  flush: number;
  finishFlush: number;
  maxOutputLength: number;
  rejectsJunk: boolean;
}

export function openSession(family: Family, given: unknown): Session {
  const options = (given || {}) as Options;
  const [, finish, max] = family.flushes;
  const chunkSize = numberOr(constants.Z_DEFAULT_CHUNK, options.chunkSize, "options.chunkSize", constants.Z_MIN_CHUNK);
  return {
    flush: numberOr(0, options.flush, "options.flush", 0, max),
    finishFlush: numberOr(finish, options.finishFlush, "options.finishFlush", 0, max),
    maxOutputLength: numberOr(MAX_LENGTH, options.maxOutputLength, "options.maxOutputLength", 1, MAX_LENGTH),
    rejectsJunk: options.rejectGarbageAfterEnd === true,
    engine: family.open(options, Math.trunc(chunkSize)),
  };
}
