// Streaming compression, a bounded piece at a time.
import { op } from "../core/ops";
import type { ByteSource } from "./payload";
import type { Bytes } from "./webidl";

/** "http-deflate" is what servers call deflate: with the zlib wrapper or without. */
export type Format = "gzip" | "deflate" | "deflate-raw" | "brotli" | "zstd" | "http-deflate";

/** Only brotli and zstd have any. */
export interface CodecSettings {
  level?: number;
  windowBits?: number;
  checksum?: boolean;
  dictionary?: Uint8Array;
}

const open = op<(format: Format, compress: boolean, settings: string, dictionary?: Uint8Array) => number>("codec.open");
const step = op<(id: number, input: Uint8Array | undefined, then: number) => Bytes | undefined | null>("codec.step");
const close = op<(id: number) => void>("codec.close");

const PIECE = 128 << 10;
// What follows the input so far.
const [MORE, FLUSH, END] = [0, 1, 2];

/** It belongs to the task that first pulls from it, and is closed when that ends. */
export class Codec {
  readonly #format: Format;
  readonly #compress: boolean;
  readonly #settings: CodecSettings;
  #id = 0;
  #input: Uint8Array = new Uint8Array(0);
  #then = MORE;
  #hungry = true;

  constructor(format: Format, compress: boolean, settings: CodecSettings = {}) {
    this.#format = format;
    this.#compress = compress;
    this.#settings = settings;
  }

  /** Gives it input, once `pull` has asked for some. The bytes must not change until it asks again. */
  push(input: Uint8Array): void {
    this.#input = input;
  }

  /** Makes a compressor give up all that it holds back, after the input so far. */
  flush(): void {
    if (this.#then === MORE) this.#then = FLUSH;
  }

  finish(): void {
    this.#then = END;
  }

  /** Returns more output, undefined if it needs more input first, or null after the last. */
  pull(): Bytes | undefined | null {
    this.#id ||= this.#open();
    for (;;) {
      let piece: Uint8Array | undefined;
      if (this.#hungry && this.#input.length > 0) {
        piece = this.#input.subarray(0, PIECE);
        this.#input = this.#input.subarray(piece.length);
      } else if (this.#hungry && this.#then === MORE) {
        return undefined;
      }
      const then = this.#hungry && piece === undefined ? this.#then : MORE;
      if (then === FLUSH) this.#then = MORE;
      const output = step(this.#id, piece, then);
      this.#hungry = output === undefined;
      if (output !== undefined) return output;
    }
  }

  close(): void {
    if (this.#id) close(this.#id);
  }

  #open(): number {
    const { dictionary, ...rest } = this.#settings;
    return open(this.#format, this.#compress, JSON.stringify(rest), dictionary);
  }
}

/** Decompresses as fast as it is read, and no faster. An empty source stays empty. */
export function decompressing(source: ByteSource, format: Format): ByteSource {
  const codec = new Codec(format, false);
  let empty = true;
  const abandon = (reason: unknown): void => {
    codec.close();
    source.close(reason);
  };
  async function read(): Promise<Uint8Array | null> {
    try {
      for (;;) {
        const output = empty ? undefined : codec.pull();
        if (output !== undefined) return output;
        const input = await source.read();
        if (input === null && empty) return null;
        if (input === null) codec.finish();
        else codec.push(input);
        empty = false;
      }
    } catch (error) {
      abandon(error);
      throw error;
    }
  }
  return { read, close: abandon };
}
