// node:zlib, on the codecs of CompressionStream.
import { load } from "../core/native";
import { op } from "../core/ops";
import { settings } from "../core/program";
import { Codec, type Format } from "../web/codec";
import { concatBytes } from "../web/webidl";
import { adopt, type Buffer, bytesOf } from "./buffer";
import { checkInteger, coded, notImplemented } from "./errors";
import { withCallback } from "./later";

/** With no format, the data says whether it is gzip or zlib. */
export type Kind = [format: Format | undefined, compress: boolean];

export interface Options {
  level?: number;
  maxOutputLength?: number;
  dictionary?: unknown;
  finishFlush?: number;
}

const KINDS: Record<string, Kind> = {
  Gzip: ["gzip", true],
  Gunzip: ["gzip", false],
  Deflate: ["deflate", true],
  Inflate: ["deflate", false],
  DeflateRaw: ["deflate-raw", true],
  InflateRaw: ["deflate-raw", false],
  BrotliCompress: ["brotli", true],
  BrotliDecompress: ["brotli", false],
  Unzip: [undefined, false],
};

const constants = {
  Z_NO_FLUSH: 0,
  Z_PARTIAL_FLUSH: 1,
  Z_SYNC_FLUSH: 2,
  Z_FULL_FLUSH: 3,
  Z_FINISH: 4,
  Z_BLOCK: 5,
  Z_OK: 0,
  Z_STREAM_END: 1,
  Z_NEED_DICT: 2,
  Z_DATA_ERROR: -3,
  Z_BUF_ERROR: -5,
  Z_NO_COMPRESSION: 0,
  Z_BEST_SPEED: 1,
  Z_BEST_COMPRESSION: 9,
  Z_DEFAULT_COMPRESSION: -1,
  Z_DEFAULT_STRATEGY: 0,
  Z_DEFAULT_CHUNK: 16384,
  Z_DEFAULT_WINDOWBITS: 15,
  Z_DEFAULT_MEMLEVEL: 8,
  BROTLI_OPERATION_PROCESS: 0,
  BROTLI_OPERATION_FLUSH: 1,
  BROTLI_OPERATION_FINISH: 2,
  BROTLI_MODE_GENERIC: 0,
  BROTLI_MODE_TEXT: 1,
  BROTLI_MIN_QUALITY: 0,
  BROTLI_MAX_QUALITY: 11,
  BROTLI_PARAM_MODE: 0,
  BROTLI_PARAM_QUALITY: 1,
  BROTLI_PARAM_LGWIN: 2,
  BROTLI_PARAM_SIZE_HINT: 5,
};

const GZIP_FIRST_BYTE = 0x1f;
const crc32 = op<(data: Uint8Array, value: number) => number>("hash.crc32");

function limit(name: string, fallback: number): number {
  return Number(settings().options?.[name] ?? fallback) || Infinity;
}

export function openCodec([format, compress]: Kind, options: Options | undefined, start: Uint8Array): Codec {
  if (options?.dictionary) throw notImplemented("zlib's dictionary option");
  const level = checkInteger(options?.level ?? -1, "options.level", -1, 9);
  return new Codec(format ?? (start[0] === GZIP_FIRST_BYTE ? "gzip" : "deflate"), compress, level);
}

/** The codec's next output, or null at its end. Its failures get zlib's codes. */
export function pull(codec: Codec, options: Options | undefined): Uint8Array | undefined | null {
  try {
    return codec.pull();
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    const cutShort = error.message.includes("ends too soon");
    const lenient = options?.finishFlush !== undefined && options.finishFlush < constants.Z_FINISH;
    if (cutShort && lenient) return null;
    const code = cutShort ? "Z_BUF_ERROR" : "Z_DATA_ERROR";
    throw Object.assign(coded(code, cutShort ? "unexpected end of file" : error.message), { errno: constants[code] });
  }
}

function tooLarge(what: string, size: number, remedy: string): Error {
  return coded(
    "ERR_BUFFER_TOO_LARGE",
    `The ${what} of this zlib call is over the limit of ${size} bytes; ${remedy}`,
    RangeError,
  );
}

function convert(kind: Kind, data: unknown, options?: Options): Buffer {
  const input = bytesOf(data, undefined, "buffer");
  const maxInput = limit("zlibMaxInputLength", 8 << 20);
  const maxOutput = Math.min(limit("zlibMaxOutputLength", 16 << 20), options?.maxOutputLength ?? Infinity);
  if (input.length > maxInput)
    throw tooLarge("input", maxInput, "use a stream, or raise serve's --zlib-max-input-length");
  const [began, maxMs] = [Date.now(), limit("zlibOperationTimeoutMs", 0)];
  const codec = openCodec(kind, options, input);
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    codec.push(input);
    codec.finish();
    for (let chunk; (chunk = pull(codec, options)); chunks.push(chunk)) {
      size += chunk.length;
      if (size > maxOutput)
        throw tooLarge(
          "output",
          maxOutput,
          "use a stream, or raise maxOutputLength and serve's --zlib-max-output-length",
        );
      if (Date.now() - began > maxMs)
        throw coded(
          "ETIMEDOUT",
          `This zlib call took over ${maxMs} ms; use a stream, or raise --zlib-operation-timeout-ms`,
        );
    }
  } finally {
    codec.close();
  }
  return adopt(concatBytes(chunks));
}

const zlib: Record<string, unknown> = {};

for (const [name, kind] of Object.entries(KINDS)) {
  const verb = name[0].toLowerCase() + name.slice(1);
  const sync = (data: unknown, options?: Options): Buffer => convert(kind, data, options);
  const create = function (options?: Options): object {
    return new (load<typeof import("./zlib-stream")>("node/zlib-stream").ZlibStream)(kind, options);
  };
  Object.assign(zlib, { [`${verb}Sync`]: sync, [verb]: withCallback(sync), [`create${name}`]: create, [name]: create });
}

// It has no zstd stubs, because libraries ask servers for zstd if they find its functions.
export default {
  ...constants,
  ...zlib,
  constants,
  crc32: (data: unknown, value = 0): number => crc32(bytesOf(data), value),
};
