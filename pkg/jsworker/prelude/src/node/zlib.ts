// node:zlib, on the codecs of CompressionStream.
import { load } from "../core/native";
import { op } from "../core/ops";
import { settings } from "../core/program";
import { concatBytes } from "../web/webidl";
import { adopt, type Buffer, bytesOf } from "./buffer";
import { coded } from "./errors";
import { withCallback } from "./later";
import { constants, type Kind, openCodec, type Options, pull } from "./zlib-codec";
import type * as zlibStreamUnit from "./zlib-stream";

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

const crc32 = op<(data: Uint8Array, value: number) => number>("hash.crc32");

function limit(name: string, fallback: number): number {
  return Number(settings().options?.[name] ?? fallback) || Infinity;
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
  if (input.length > maxInput) {
    throw tooLarge("input", maxInput, "use a stream, or raise serve's --zlib-max-input-length");
  }
  const began = Date.now();
  const maxMs = limit("zlibOperationTimeoutMs", 0);
  const codec = openCodec(kind, options, input);
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    codec.push(input);
    codec.finish();
    for (let chunk; (chunk = pull(codec, options)); chunks.push(chunk)) {
      size += chunk.length;
      if (size > maxOutput) {
        throw tooLarge(
          "output",
          maxOutput,
          "use a stream, or raise maxOutputLength and serve's --zlib-max-output-length",
        );
      }
      if (Date.now() - began > maxMs) {
        throw coded(
          "ETIMEDOUT",
          `This zlib call took over ${maxMs} ms; use a stream, or raise --zlib-operation-timeout-ms`,
        );
      }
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
    return new (load<typeof zlibStreamUnit>("node/zlib-stream").ZlibStream)(kind, options);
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
