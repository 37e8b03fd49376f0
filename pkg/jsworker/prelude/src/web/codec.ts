// Streaming compression, a bounded piece at a time.
import { op } from "../core/ops";
import type { ByteSource } from "./payload";
import type { Bytes } from "./webidl";

/** "http-deflate" is what servers call deflate: with the zlib wrapper or without. */
export type Format = "gzip" | "deflate" | "deflate-raw" | "brotli" | "http-deflate";

const open = op<(format: Format, compress: boolean, level: number) => number>("codec.open");
const step = op<(id: number, input: Uint8Array | undefined, end: boolean) => Bytes | undefined | null>("codec.step");
const close = op<(id: number) => void>("codec.close");

const PIECE = 128 << 10;

/** It belongs to the task that first pulls from it, and is closed when that ends. */
export class Codec {
  readonly #format: Format;
  readonly #compress: boolean;
  readonly #level: number;
  #id = 0;
  #input: Uint8Array = new Uint8Array(0);
  #finished = false;
  #hungry = true;

  constructor(format: Format, compress: boolean, level = -1) {
    this.#format = format;
    this.#compress = compress;
    this.#level = level;
  }

  /** Gives it input, once `pull` has asked for some. The bytes must not change until it asks again. */
  push(input: Uint8Array): void {
    this.#input = input;
  }

  finish(): void {
    this.#finished = true;
  }

  /** Returns more output, undefined if it needs more input first, or null after the last. */
  pull(): Bytes | undefined | null {
    this.#id ||= open(this.#format, this.#compress, this.#level);
    for (;;) {
      let piece: Uint8Array | undefined;
      if (this.#hungry && this.#input.length > 0) {
        piece = this.#input.subarray(0, PIECE);
        this.#input = this.#input.subarray(piece.length);
      } else if (this.#hungry && !this.#finished) {
        return undefined;
      }
      const output = step(this.#id, piece, this.#hungry && piece === undefined);
      this.#hungry = output === undefined;
      if (output !== undefined) return output;
    }
  }

  close(): void {
    if (this.#id) close(this.#id);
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
