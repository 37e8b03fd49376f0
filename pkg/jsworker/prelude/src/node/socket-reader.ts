// Reads a socket piece by piece. The socket is paused but for when more is wanted.
import { concatBytes } from "../web/webidl";
import { adopt, type Buffer } from "./buffer";
import type { Readable } from "./stream";

export class SocketReader {
  readonly #socket: InstanceType<typeof Readable>;
  #held: Uint8Array = new Uint8Array();
  #ended = false;
  #wasCut = false;
  #failure: unknown;
  #wake: (() => void) | undefined;

  readonly #listeners = {
    data: (chunk: Uint8Array): void => {
      this.#held = this.#held.length > 0 ? concatBytes([this.#held, chunk]) : chunk;
      this.#socket.pause();
      this.#wake?.();
    },
    end: (): void => this.#end(),
    // Destroyed before its end, it has not given all that was sent.
    close: (): void => {
      this.#wasCut = !this.#ended;
      this.#end();
    },
    error: (error: unknown): void => {
      this.#failure ??= error;
      this.#end();
    },
  };

  constructor(socket: InstanceType<typeof Readable>) {
    this.#socket = socket;
    this.#ended = socket.destroyed;
    for (const [name, listener] of Object.entries(this.#listeners)) socket.on(name, listener);
  }

  get wasCut(): boolean {
    return this.#wasCut;
  }

  #end(): void {
    this.#ended = true;
    this.#wake?.();
  }

  /** Waits for something to happen. Resolves to false if nothing more can. */
  async #awaitMore(): Promise<boolean> {
    if (this.#failure) throw this.#failure;
    if (this.#ended) return false;
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      this.#socket.resume();
    });
    return true;
  }

  #take(length: number): Buffer {
    const taken = this.#held.subarray(0, length);
    this.#held = this.#held.subarray(taken.length);
    return adopt(taken);
  }

  /** Resolves to at least one byte, or to null at the end. */
  async upTo(length: number): Promise<Buffer | null> {
    while (this.#held.length === 0) if (!(await this.#awaitMore())) return null;
    return this.#take(length);
  }

  /** Resolves to null if the end comes first. */
  async exactly(length: number): Promise<Uint8Array | null> {
    if (this.#held.length >= length) return this.#take(length);
    const pieces: Uint8Array[] = [];
    for (let left = length; left > 0;) {
      const piece = await this.upTo(left);
      if (!piece) return null;
      pieces.push(piece);
      left -= piece.length;
    }
    return concatBytes(pieces);
  }

  /** Resolves to the Latin-1 text before `mark`, or to null if the end comes first. */
  async until(mark: string, limit: number, tooLong: () => Error): Promise<string | null> {
    const most = limit + mark.length;
    do {
      const at = adopt(this.#held.subarray(0, most)).indexOf(mark as never);
      if (at >= 0) return this.#take(at + mark.length).toString("latin1", 0, at);
      if (this.#held.length >= most) throw tooLong();
    } while (await this.#awaitMore());
    return null;
  }

  /** Leaves the socket as if nobody had read it, and returns the bytes that were read ahead. */
  release(): Buffer {
    for (const [name, listener] of Object.entries(this.#listeners)) this.#socket.off(name, listener);
    Object.assign(this.#socket, { readableFlowing: null });
    return this.#take(Infinity);
  }
}
