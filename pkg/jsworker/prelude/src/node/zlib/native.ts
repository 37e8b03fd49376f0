// Brotli and zstd, on the codecs of CompressionStream.
import { Codec, type CodecSettings } from "../../web/codec";
import { checkInteger, coded, invalidType, notImplemented } from "../errors";
import { constants } from "./constants";
import { cutShort, dictionaryOf, type Engine, failure, type Family, type Options } from "./engine";

type Format = "brotli" | "zstd";

const [FLUSH, FINISH] = [1, 2];
const MAX_PARAM = { brotli: constants.BROTLI_PARAM_NDIRECT, zstd: constants.ZSTD_c_overlapLog };
/** What Go says, and the name and the message that the C library has for it. */
const ZSTD_ERRORS: [RegExp, name: string, message: string][] = [
  [/magic number/, "prefix_unknown", "Unknown frame descriptor"],
  [/CRC/, "checksum_wrong", "Restored data doesn't match checksum"],
  [/window size|size exceeds/, "frameParameter_windowTooLarge", "Frame requires too much memory for decoding"],
  [/dictionary/, "dictionary_wrong", "Dictionary mismatch"],
  [/./, "corruption_detected", "Data corruption detected"],
];

const refusedParam = (message: string): Error => coded("ERR_ZLIB_INITIALIZATION_FAILED", message);

function readParams(format: Format, { params }: Options): Map<number, number> {
  const values = new Map<number, number>();
  for (const [name, value] of Object.entries(params ?? {})) {
    const key = Number(name);
    if (!(key >= 0 && key <= MAX_PARAM[format]) || values.has(key)) {
      const message = `${name} is not a valid ${format === "brotli" ? "Brotli" : format} parameter`;
      throw coded(`ERR_${format.toUpperCase()}_INVALID_PARAM`, message, RangeError);
    }
    if (typeof value !== "number" && typeof value !== "boolean") {
      throw invalidType("options.params[key]", "of type number", value);
    }
    values.set(key, Number(value) | 0);
  }
  return values;
}

function brotliSettings(options: Options, compress: boolean): CodecSettings {
  const params = readParams("brotli", options);
  if (dictionaryOf(options)) throw notImplemented("Brotli's dictionary option");
  if (!compress) return {};
  if ((params.get(constants.BROTLI_PARAM_DISABLE_LITERAL_CONTEXT_MODELING) ?? 0) > 1) {
    throw refusedParam("Initialization failed");
  }
  return { level: params.get(constants.BROTLI_PARAM_QUALITY), windowBits: params.get(constants.BROTLI_PARAM_LGWIN) };
}

function zstdSettings(options: Options, compress: boolean): CodecSettings {
  const params = readParams("zstd", options);
  const dictionary = dictionaryOf(options);
  if (!compress) return { dictionary, windowBits: params.get(constants.ZSTD_d_windowLogMax) };
  if ((params.get(constants.ZSTD_c_strategy) ?? 0) > constants.ZSTD_btultra2) {
    throw refusedParam("Setting parameter failed");
  }
  return {
    dictionary,
    level: params.get(constants.ZSTD_c_compressionLevel) || undefined,
    windowBits: params.get(constants.ZSTD_c_windowLog),
    checksum: Boolean(params.get(constants.ZSTD_c_checksumFlag)),
  };
}

function translate(format: Format, message: string): Error {
  if (message.includes("ends too soon")) return cutShort();
  if (format === "zstd") {
    const [, name, text] = ZSTD_ERRORS.find(([pattern]) => pattern.test(message)) as (typeof ZSTD_ERRORS)[0];
    return failure(`ZSTD_error_${name}`, text);
  }
  const name = `ERROR_FORMAT_${message.split(" ").at(-1)}`;
  return failure(`ERR__${name}`, "Decompression failed", constants[`BROTLI_DECODER_${name}`]);
}

class NativeEngine implements Engine {
  consumed = 0;
  readonly #format: Format;
  readonly #compress: boolean;
  readonly #settings: CodecSettings;
  readonly #pledged: number | undefined;
  readonly #chunkSize: number;
  #codec: Codec;
  #output: Uint8Array = new Uint8Array();
  #state: "fresh" | "producing" | "ended" = "fresh";

  constructor(format: Format, compress: boolean, options: Options, chunkSize: number) {
    const { pledgedSrcSize } = format === "zstd" && compress ? options : ({} as Options);
    this.#format = format;
    this.#compress = compress;
    this.#settings = (format === "zstd" ? zstdSettings : brotliSettings)(options, compress);
    this.#pledged = pledgedSrcSize === undefined ? undefined : checkInteger(pledgedSrcSize, "options.pledgedSrcSize");
    this.#chunkSize = chunkSize;
    this.#codec = new Codec(format, compress, this.#settings);
  }

  push(input: Uint8Array, flush: number): void {
    // Another frame of zstd may follow one that was ended.
    if (this.#state === "ended" && this.#format === "zstd" && this.#compress && input.length > 0) this.reset();
    this.consumed += input.length;
    if (flush === FINISH && this.consumed !== (this.#pledged ?? this.consumed)) {
      throw failure("ZSTD_error_srcSize_wrong", "Src size is incorrect");
    }
    this.#codec.push(input);
    if (flush === FINISH) this.#codec.finish();
    else if (flush === FLUSH && this.#compress) this.#codec.flush();
  }

  pull(): Uint8Array | undefined | null {
    if (this.#output.length === 0) {
      const output = this.#state === "ended" ? undefined : this.#next();
      if (!output) return output;
      this.#output = output;
    }
    const chunk = this.#output.subarray(0, this.#chunkSize);
    this.#output = this.#output.subarray(chunk.length);
    return chunk;
  }

  reset(): void {
    this.#codec.close();
    this.#codec = new Codec(this.#format, this.#compress, this.#settings);
    this.#state = "fresh";
  }

  close(): void {
    this.#codec.close();
  }

  #next(): Uint8Array | undefined | null {
    try {
      const output = this.#codec.pull();
      if (output !== undefined) this.#state = output ? "producing" : "ended";
      return output ?? undefined;
    } catch (error) {
      if (!(error instanceof TypeError) || !error.message.includes("cannot be decompressed")) throw error;
      const isJunk =
        /excessive input/.test(error.message) || (this.#state === "producing" && /magic number/.test(error.message));
      if (!isJunk) throw translate(this.#format, error.message);
      this.#state = "ended";
      return null;
    }
  }
}

export function nativeFamily(format: Format, compress: boolean): Family {
  return {
    flushes: [FLUSH, FINISH, format === "brotli" ? constants.BROTLI_OPERATION_EMIT_METADATA : FINISH],
    open: (options, chunkSize) => new NativeEngine(format, compress, options, chunkSize),
  };
}
