// One HTTP request and its response, made by the host. The other side is internal/js/netservice/fetch.go.
import { load } from "../core/native";
import { type HostError, type HostStream, openStream } from "../core/stream";
import type { AbortSignal } from "./abort";
import type * as abortUnit from "./abort";
import { type ByteSource, isWhole } from "./payload";
import type { PairList } from "./pairs";

const PIECE = 64 << 10;

export interface Outgoing {
  method: string;
  url: string;
  headers: PairList;
  body: Uint8Array | ByteSource | null;
}

export interface Head {
  status: number;
  statusText: string;
  headers: PairList;
}

/** What a failure of the host's becomes. Like Node's, its cause has a code such as ECONNREFUSED. */
export function networkError(error: unknown): TypeError {
  const { message, code } = error as HostError;
  return Object.assign(new TypeError(message, { cause: error }), code ? { code } : undefined);
}

export function callHost(service: string, request: object): HostStream {
  try {
    return openStream(service, JSON.stringify(request));
  } catch (error) {
    throw networkError(error);
  }
}

export class Exchange implements ByteSource {
  readonly #stream: HostStream;
  readonly #stopListening: (() => void) | undefined;
  #upload: ByteSource | undefined;
  #failure: { reason: unknown } | undefined;
  #done = false;
  /** Called when the last byte has come, or none will. */
  onend: (() => void) | undefined;

  constructor({ method, url, headers, body }: Outgoing, signal: AbortSignal | null, service = "fetch") {
    const length = isWhole(body) ? (body?.length ?? 0) : -1;
    this.#stream = callHost(service, { method, url, headers, length });
    this.#stream.onlost = (why) => this.#lose(why);
    if (signal) {
      this.#stopListening = load<typeof abortUnit>("web/abort").onAbort(signal, () => this.close(signal.reason));
    }
    if (length !== 0) this.#send(body as Uint8Array | ByteSource).catch((error: unknown) => this.close(error));
  }

  /** Resolves to false if the host takes no more. Why is for the reader to find. */
  async #write(bytes: Uint8Array): Promise<boolean> {
    try {
      for (let offset = 0; offset < bytes.length && !this.#done; offset += PIECE) {
        if (!this.#stream.write(bytes.subarray(offset, offset + PIECE))) await this.#stream.drained();
      }
      return !this.#done;
    } catch {
      return false;
    }
  }

  async #send(body: Uint8Array | ByteSource): Promise<void> {
    if (body instanceof Uint8Array) {
      if (!(await this.#write(body))) return;
    } else {
      this.#upload = body;
      for (let chunk; (chunk = await body.read()) !== null;) if (!(await this.#write(chunk))) return;
      this.#upload = undefined;
    }
    if (!this.#done) this.#stream.end();
  }

  async #receive<T>(read: () => Promise<T | null>): Promise<T | null> {
    try {
      const message = this.#done ? null : await read();
      if (message === null) this.#release(undefined);
      if (!this.#failure) return message;
    } catch (error) {
      this.close(networkError(error));
    }
    throw this.#failure?.reason;
  }

  #release(reason: unknown): void {
    if (this.#done) return;
    this.#done = true;
    this.#stopListening?.();
    this.#stream.close();
    this.#upload?.close(reason);
    this.onend?.();
  }

  #lose(why: string): void {
    this.#done = true;
    this.#failure = { reason: new TypeError(`The fetch was cancelled, because ${why}`) };
    this.#stopListening?.();
  }

  async head(): Promise<Head> {
    return JSON.parse((await this.#receive(() => this.#stream.readText())) as string) as Head;
  }

  read(): Promise<Uint8Array | null> {
    return this.#receive(() => this.#stream.read());
  }

  close(reason?: unknown): void {
    if (!this.#done) this.#failure = { reason };
    this.#release(reason);
  }
}
