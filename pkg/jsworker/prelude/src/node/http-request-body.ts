// What has been written to a ClientRequest, and not yet sent.
import type { ByteSource } from "../web/payload";
import { concatBytes } from "../web/webidl";

const HIGH_WATER_MARK = 64 << 10;

export class RequestBody implements ByteSource {
  readonly #chunks: Uint8Array[] = [];
  #length = 0;
  #limit = HIGH_WATER_MARK;
  #ended = false;
  #dropped = false;
  #writer: (() => void) | undefined;
  #reader: (() => void) | undefined;

  get isEmpty(): boolean {
    return this.#length === 0;
  }

  /** Whether bytes were written that will never be sent. */
  get hasDropped(): boolean {
    return this.#dropped;
  }

  /** Calls `done` when there is room for more. */
  write(chunk: Uint8Array, done: () => void): void {
    this.#dropped ||= this.#ended && chunk.length > 0;
    if (this.#ended || chunk.length === 0) return done();
    this.#length += chunk.length;
    const isFull = this.#length >= this.#limit;
    // A writer that has been called back may fill its buffer again.
    this.#chunks.push(isFull ? chunk : new Uint8Array(chunk));
    this.#reader?.();
    if (isFull) this.#writer = done;
    else done();
  }

  end(): void {
    this.#ended = true;
    this.#reader?.();
  }

  /** For a writer that has ended: what it still holds is in memory anyway. */
  takeAllWrites(): void {
    this.#limit = Infinity;
    this.#resumeWriter();
  }

  #resumeWriter(): void {
    const writer = this.#writer;
    this.#writer = undefined;
    writer?.();
  }

  take(): Uint8Array {
    const chunks = this.#chunks.splice(0);
    const bytes = chunks.length === 1 ? new Uint8Array(chunks[0]) : concatBytes(chunks);
    this.#length = 0;
    this.#resumeWriter();
    return bytes;
  }

  async read(): Promise<Uint8Array | null> {
    while (this.isEmpty && !this.#ended) await new Promise<void>((resolve) => (this.#reader = resolve));
    return this.isEmpty ? null : this.take();
  }

  /** What is written after this is dropped. */
  close(): void {
    this.#dropped ||= !this.isEmpty;
    this.end();
    this.take();
  }
}
