// The streams of node:zlib.
import type { Codec } from "../web/codec";
import { notImplemented } from "./errors";
import { type Done, Duplex } from "./stream";
import { type Kind, openCodec, type Options, pull } from "./zlib-codec";

/** Makes output only as fast as it is read, so that a small input cannot fill the heap. */
export class ZlibStream extends Duplex {
  bytesWritten = 0;
  readonly #kind: Kind;
  readonly #options: Options | undefined;
  #codec: Codec | undefined;
  /** Acknowledges the input that the codec is working on. */
  #done: Done | undefined;
  #wanted = false;
  #ended = false;

  constructor(kind: Kind, options?: Options) {
    super(options);
    this.#kind = kind;
    this.#options = options;
    this.read(0);
  }

  override _write(chunk: Uint8Array, _encoding: string, done: Done): void {
    this.bytesWritten += chunk.length;
    if (chunk.length === 0) done();
    else this.#feed(chunk, done, (codec) => codec.push(chunk));
  }

  override _final(done: Done): void {
    const [, compress] = this.#kind;
    if (this.#codec || compress) return this.#feed(new Uint8Array(), done, (codec) => codec.finish());
    this.push(null);
    done();
  }

  override _read(): void {
    this.#wanted = true;
    this.#drain();
  }

  override _destroy(error: Error | null, done: Done): void {
    this.#codec?.close();
    done(error);
  }

  close(callback?: () => void): void {
    if (callback) this.once("close", callback);
    this.destroy();
  }

  flush(): never {
    throw notImplemented("flushing a zlib stream", "end it, and start another");
  }

  #feed(start: Uint8Array, done: Done, give: (codec: Codec) => void): void {
    if (this.#ended) return done();
    give((this.#codec ??= openCodec(this.#kind, this.#options, start)));
    this.#done = done;
    this.#drain();
  }

  #drain(): void {
    while (this.#wanted && this.#done && this.#codec) {
      let output: Uint8Array | undefined | null;
      try {
        output = pull(this.#codec, this.#options);
      } catch (error) {
        return void this.destroy(error);
      }
      if (output) {
        this.#wanted = this.push(output);
        continue;
      }
      const done = this.#done;
      this.#done = undefined;
      this.#ended = output === null;
      if (this.#ended) this.push(null);
      done();
    }
  }
}
