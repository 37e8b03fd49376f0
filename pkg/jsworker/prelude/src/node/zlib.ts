// node:zlib.
import { op } from "../core/ops";
import { isBufferSource } from "../web/webidl";
import { bytesOf } from "./buffer";
import { checkInteger, invalidType } from "./errors";
import { withCallback } from "./later";
import { codes, constants } from "./zlib/constants";
import { convert } from "./zlib/convert";
import { type Family, openSession, type Options } from "./zlib/engine";
import { flateFamily } from "./zlib/flate";
import { nativeFamily } from "./zlib/native";
import { defineStream } from "./zlib/stream";

const FAMILIES: Record<string, Family> = {
  Gzip: flateFamily("gzip", true),
  Gunzip: flateFamily("gzip", false),
  Deflate: flateFamily("zlib", true),
  Inflate: flateFamily("zlib", false),
  DeflateRaw: flateFamily("raw", true),
  InflateRaw: flateFamily("raw", false),
  Unzip: flateFamily("either", false),
  BrotliCompress: nativeFamily("brotli", true),
  BrotliDecompress: nativeFamily("brotli", false),
  ZstdCompress: nativeFamily("zstd", true),
  ZstdDecompress: nativeFamily("zstd", false),
};

const checksum = op<(data: Uint8Array, value: number) => number>("hash.crc32");

function crc32(data: unknown, value: unknown = 0): number {
  if (typeof data !== "string" && !ArrayBuffer.isView(data)) {
    throw invalidType("data", "of type string or an instance of Buffer, TypedArray, or DataView", data);
  }
  return checksum(bytesOf(data), checkInteger(value, "value", 0, 2 ** 32 - 1));
}

function membersOf(name: string, family: Family): object {
  const verb = name[0].toLowerCase() + name.slice(1);
  const Type = defineStream(name, family);

  function sync(data: unknown, options?: Options): object {
    const session = openSession(family, options);
    if (typeof data !== "string" && !isBufferSource(data)) {
      throw invalidType(
        "buffer",
        "of type string or an instance of Buffer, TypedArray, DataView, or ArrayBuffer",
        data,
      );
    }
    try {
      const buffer = convert(session, bytesOf(data), session.finishFlush);
      if (!options?.info) return buffer;
      return { buffer, engine: Object.assign(new Type(options), { bytesWritten: session.engine.consumed }) };
    } finally {
      session.engine.close();
    }
  }

  return {
    [name]: Type,
    [verb]: withCallback(sync),
    [`${verb}Sync`]: sync,
    [`create${name}`]: function create(options?: Options): object {
      return new Type(options);
    },
  };
}

export default Object.assign(
  { ...constants, constants, codes, crc32 },
  ...Object.entries(FAMILIES).map(([name, family]) => membersOf(name, family)),
) as object;
