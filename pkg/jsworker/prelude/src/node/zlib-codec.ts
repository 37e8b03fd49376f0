// What the calls and the streams of node:zlib share: a codec with zlib's options and error codes.
import { Codec, type Format } from "../web/codec";
import { checkInteger, coded, notImplemented } from "./errors";

/** With no format, the data says whether it is gzip or zlib. */
export type Kind = [format: Format | undefined, compress: boolean];

export interface Options {
  level?: number;
  maxOutputLength?: number;
  dictionary?: unknown;
  finishFlush?: number;
}

export const constants = {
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
