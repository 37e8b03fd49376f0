// gzip and deflate, by the library's port of zlib, which has all of zlib's options and errors.
import * as zlib from "pako";
import { codes, constants } from "./constants";
import { cutShort, dictionaryOf, type Engine, failure, type Family, numberOr, type Options } from "./engine";

/** With "either", the data says whether it is gzip or zlib. */
type Wrapper = "zlib" | "gzip" | "raw" | "either";

const { Z_OK, Z_STREAM_END, Z_NEED_DICT, Z_BUF_ERROR, Z_FINISH, Z_FULL_FLUSH, Z_BLOCK, Z_FIXED } = constants;
const DEFLATED = 8;
const GZIP_FIRST_BYTE = 0x1f;
/** What a level sets in the state of a deflater. */
const TUNING = ["level", "strategy", "max_lazy_match", "good_match", "nice_match", "max_chain_length"];

/** zlib takes the wrapper as part of the window's size. */
function wrapped(bits: number, wrapper: Wrapper): number {
  return { zlib: bits, gzip: bits + 16, either: bits + 32, raw: -bits }[wrapper];
}

abstract class Flate implements Engine {
  consumed = 0;
  protected readonly stream = new zlib.ZStream();
  protected flush = 0;
  readonly #chunkSize: number;
  #busy = false;
  #status = Z_OK;

  constructor(chunkSize: number) {
    this.#chunkSize = chunkSize;
  }

  protected abstract run(): number;
  abstract reset(): void;

  push(input: Uint8Array, flush: number): void {
    Object.assign(this.stream, { input, next_in: 0, avail_in: input.length });
    this.flush = flush;
    this.#busy = true;
  }

  pull(): Uint8Array | undefined | null {
    const { stream } = this;
    const output = this.#busy ? this.#step() : undefined;
    if (output?.length) return output;
    if (this.#status === Z_STREAM_END) return stream.avail_in > 0 ? null : undefined;
    if (this.#status !== Z_OK && this.#status !== Z_BUF_ERROR) {
      throw failure(codes[this.#status] as string, stream.msg || "zlib error");
    }
    if (this.flush === Z_FINISH) throw cutShort();
    return undefined;
  }

  close(): void {}

  /** Outputs share a block of memory until it is full. */
  #step(): Uint8Array {
    const { stream } = this;
    if (stream.avail_out === 0) {
      Object.assign(stream, { output: new Uint8Array(this.#chunkSize), next_out: 0, avail_out: this.#chunkSize });
    }
    const [start, available] = [stream.next_out, stream.avail_in];
    this.#status = this.run();
    this.consumed += available - stream.avail_in;
    const stoppedEarly = this.#status === Z_OK && stream.avail_in > 0;
    this.#busy = stream.avail_out === 0 || stoppedEarly;
    return this.#busy && stream.next_out === start ? this.#step() : stream.output.subarray(start, stream.next_out);
  }
}

function readTuning(options: Options, minWindowBits: number) {
  return {
    windowBits: Math.trunc(numberOr(15, options.windowBits, "options.windowBits", minWindowBits, 15)),
    level: Math.trunc(numberOr(-1, options.level, "options.level", -1, 9)),
    memLevel: Math.trunc(numberOr(8, options.memLevel, "options.memLevel", 1, 9)),
    strategy: Math.trunc(numberOr(0, options.strategy, "options.strategy", 0, Z_FIXED)) as zlib.Z_Strategy,
  };
}

class Deflater extends Flate {
  readonly #dictionary: Uint8Array | undefined;
  #ended = false;

  constructor(wrapper: Wrapper, options: Options, chunkSize: number) {
    super(chunkSize);
    const { windowBits, level, memLevel, strategy } = readTuning(options, wrapper === "gzip" ? 9 : 8);
    const dictionary = dictionaryOf(options);
    this.#dictionary = wrapper === "gzip" ? undefined : dictionary;
    const bits = wrapper === "raw" ? Math.max(windowBits, 9) : windowBits;
    zlib.zlibDeflateInit2(this.stream, level, DEFLATED, wrapped(bits, wrapper), memLevel, strategy);
    if (this.#dictionary) zlib.zlibDeflateSetDictionary(this.stream, this.#dictionary);
  }

  protected run(): number {
    const status = this.#ended ? Z_STREAM_END : zlib.zlibDeflate(this.stream, this.flush as zlib.Z_FlushMode);
    this.#ended = status === Z_STREAM_END;
    return status;
  }

  reset(): void {
    this.#ended = false;
    zlib.zlibDeflateReset(this.stream);
    if (this.#dictionary) zlib.zlibDeflateSetDictionary(this.stream, this.#dictionary);
  }

  /** The library has no `deflateParams`. After a flush, all that it does is to change the tuning. */
  setParams(level: number, strategy: number): void {
    const model = new zlib.ZStream();
    zlib.zlibDeflateInit2(model, level, DEFLATED, 9, 1, strategy as zlib.Z_Strategy);
    const state = this.stream.state as Record<string, unknown>;
    // Level 0 does not keep the table of matches up to date.
    if (state.level === 0) (state.head as Uint16Array).fill(0);
    for (const key of TUNING) state[key] = (model.state as Record<string, unknown>)[key];
  }
}

class Inflater extends Flate {
  readonly #dictionary: Uint8Array | undefined;
  #wrapper: Wrapper;

  constructor(wrapper: Wrapper, options: Options, chunkSize: number) {
    super(chunkSize);
    const fromHeader = wrapper !== "raw" && (options.windowBits ?? 0) === 0;
    const { windowBits } = readTuning(fromHeader ? { ...options, windowBits: undefined } : options, 8);
    this.#wrapper = wrapper;
    this.#dictionary = dictionaryOf(options);
    zlib.zlibInflateInit2(this.stream, wrapped(windowBits, wrapper));
    this.reset();
  }

  protected run(): number {
    const { stream } = this;
    const nextByte = (): number => (stream.avail_in > 0 ? stream.input[stream.next_in] : 0);
    if (this.#wrapper === "either" && stream.avail_in > 0) {
      this.#wrapper = nextByte() === GZIP_FIRST_BYTE ? "gzip" : "zlib";
    }
    let status = this.#inflate();
    // Another member may follow in gzip. Zeros are padding.
    while (status === Z_STREAM_END && this.#wrapper === "gzip" && nextByte() !== 0) {
      this.reset();
      status = this.#inflate();
    }
    return status;
  }

  reset(): void {
    zlib.zlibInflateReset(this.stream);
    if (this.#wrapper === "raw" && this.#dictionary) zlib.zlibInflateSetDictionary(this.stream, this.#dictionary);
  }

  #inflate(): number {
    // The kind of flush makes no difference to what is inflated.
    const status: number = zlib.zlibInflate(this.stream, zlib.Z_NO_FLUSH);
    if (status !== Z_NEED_DICT) return status;
    if (!this.#dictionary) throw failure("Z_NEED_DICT", "Missing dictionary");
    const fits = zlib.zlibInflateSetDictionary(this.stream, this.#dictionary) === Z_OK;
    if (!fits) throw failure("Z_NEED_DICT", "Bad dictionary");
    return this.#inflate();
  }
}

export function flateFamily(wrapper: Wrapper, compress: boolean): Family {
  return {
    flushes: [Z_FULL_FLUSH, Z_FINISH, Z_BLOCK],
    open: (options, chunkSize) => new (compress ? Deflater : Inflater)(wrapper, options, chunkSize),
  };
}
