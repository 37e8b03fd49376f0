// What a ServerResponse has been given and the gateway has not yet taken.
import type { ByteSource } from "../web/payload";
import { concatBytes } from "../web/webidl";
import type { Callback } from "./errors";
import { nextTick } from "./later";

export const HIGH_WATER_MARK = 64 << 10;

interface Writer {
  drained(): void;
  /** All of the body has been taken. */
  finished(): void;
  /** The reader wants no more. */
  abandoned(): void;
}

export class ResponseBody implements ByteSource {
  /** How many bytes wait. */
  length = 0;
  readonly #writer: Writer;
  #chunks: Uint8Array[] = [];
  #callbacks: Callback[] = [];
  #ended = false;
  #failure: Error | undefined;
  #wake: (() => void) | undefined;

  constructor(writer: Writer) {
    this.#writer = writer;
  }

  /** The chunk must not change until the callback. */
  write(chunk: Uint8Array, callback: Callback | undefined): void {
    this.#chunks.push(chunk);
    this.length += chunk.length;
    if (callback) this.#callbacks.push(callback);
    this.#wake?.();
  }

  end(): void {
    this.#ended = true;
    this.#wake?.();
  }

  fail(error: Error): void {
    this.#failure = error;
    for (const callback of this.#callbacks.splice(0)) nextTick(callback, error);
    this.#wake?.();
  }

  /** Takes all that waits. */
  take(): Uint8Array {
    const bytes = concatBytes(this.#chunks.splice(0));
    this.length = 0;
    for (const callback of this.#callbacks.splice(0)) nextTick(callback);
    return bytes;
  }

  async read(): Promise<Uint8Array | null> {
    for (;;) {
      const bytes = this.take();
      if (bytes.length > 0) {
        this.#writer.drained();
        return bytes;
      }
      if (this.#failure) throw this.#failure;
      if (this.#ended) {
        this.#writer.finished();
        return null;
      }
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }

  close(): void {
    this.#writer.abandoned();
  }
}
