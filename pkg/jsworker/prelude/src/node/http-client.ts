// The client of node:http and node:https.
// It uses the host's HTTP client, as fetch does, but follows no redirect and decodes no body.
import type { AbortSignal } from "../web/abort";
import { Exchange, type Head } from "../web/fetch-exchange";
import { concatBytes } from "../web/webidl";
import { aborted, type Callback, coded } from "./errors";
import { EventEmitter } from "./events";
import { fillMessage, IncomingMessage } from "./http-incoming";
import { validateHeaderName, validateHeaderValue } from "./http-outgoing";
import { IdleTimer } from "./idle-timer";
import { nextTick } from "./later";
import { type Done, Writable } from "./stream";

export interface Target {
  protocol: string;
  /** With its port, and with brackets if it is an IPv6 address. */
  host: string;
  path: string;
  method: string;
  signal?: AbortSignal;
}

/** fetch wraps what the host reported; Node's client gives it bare. */
const unwrapped = (error: unknown): unknown => (error instanceof TypeError && error.cause ? error.cause : error);

/** What libraries reach for through `request.socket`. The real one is the host's. */
export class SocketStandIn extends EventEmitter {
  readonly #request: ClientRequest;
  readonly idle = new IdleTimer(() => this.emit("timeout"));

  constructor(request: ClientRequest) {
    super();
    this.#request = request;
  }

  setTimeout(ms: number, listener?: Callback): this {
    this.idle.set(ms);
    return listener ? this.once("timeout", listener) : this;
  }

  destroy(error?: unknown): this {
    this.#request.destroy(error);
    return this;
  }
}

function itself(this: unknown): unknown {
  return this;
}
Object.assign(SocketStandIn.prototype, { setKeepAlive: itself, setNoDelay: itself, ref: itself, unref: itself });

function toMessage(request: ClientRequest, head: Head, exchange: Exchange): IncomingMessage {
  const message = new IncomingMessage(request.socket);
  async function read(): Promise<Uint8Array | null> {
    try {
      return await exchange.read();
    } catch (error) {
      throw unwrapped(error);
    } finally {
      if (!request.destroyed) request.socket.idle.restart();
    }
  }
  fillMessage(message, head.headers, { read, close: () => void request.destroy() });
  request.socket.on("timeout", () => message.emit("timeout"));
  return Object.assign(message, { req: request, statusCode: head.status, statusMessage: head.statusText });
}

/** Sends its body in one piece, once it has ended. */
export class ClientRequest extends Writable {
  readonly socket: SocketStandIn = new SocketStandIn(this);
  readonly protocol: string;
  readonly host: string;
  readonly method: string;
  readonly path: string;
  headersSent = false;
  aborted = false;
  res: IncomingMessage | undefined;
  readonly #headers = new Map<string, unknown>();
  readonly #body: Uint8Array[] = [];
  #exchange: Exchange | undefined;

  constructor({ protocol, host, method, path, signal }: Target) {
    super({ autoDestroy: false });
    [this.protocol, this.host, this.method, this.path] = [protocol, host, method, path];
    this.socket.on("timeout", () => this.emit("timeout"));
    nextTick(() => this.emit("socket", this.socket));
    // A stream's own `signal` option stops listening once the body is written.
    const abort = (): void => void this.destroy(aborted(signal?.reason));
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    this.once("close", () => signal?.removeEventListener("abort", abort));
  }

  setHeader(name: string, value: unknown): this {
    if (this.headersSent) throw coded("ERR_HTTP_HEADERS_SENT", "Cannot set headers after they are sent");
    validateHeaderName(name);
    validateHeaderValue(name, value);
    this.#headers.set(name.toLowerCase(), value);
    return this;
  }

  appendHeader(name: string, value: unknown): this {
    return this.setHeader(name, this.hasHeader(name) ? [this.getHeader(name), value].flat() : value);
  }

  getHeader(name: string): unknown {
    return this.#headers.get(name.toLowerCase());
  }

  hasHeader(name: string): boolean {
    return this.#headers.has(name.toLowerCase());
  }

  removeHeader(name: string): void {
    this.#headers.delete(name.toLowerCase());
  }

  getHeaders(): object {
    return Object.assign(Object.create(null), Object.fromEntries(this.#headers));
  }

  getHeaderNames(): string[] {
    return [...this.#headers.keys()];
  }

  setTimeout(ms: number, listener?: Callback): this {
    this.socket.setTimeout(ms);
    return listener ? this.once("timeout", listener) : this;
  }

  abort(): void {
    if (!this.aborted) nextTick(() => this.emit("abort"));
    this.aborted = true;
    this.destroy();
  }

  override _write(chunk: Uint8Array, _encoding: string, done: Done): void {
    this.#body.push(chunk);
    done();
  }

  override _final(done: Done): void {
    const headers = [...this.#headers].flatMap(([name, values]) =>
      [values].flat().flatMap((value) => [name, String(value)]),
    );
    const url = `${this.protocol}//${this.host}${this.path}`;
    const exchange = new Exchange({ method: this.method, url, headers, body: concatBytes(this.#body.splice(0)) }, null);
    this.#exchange = exchange;
    this.headersSent = true;
    exchange.head().then(
      (head) => nextTick(() => this.#respond(toMessage(this, head, exchange))),
      (error: unknown) => this.destroy(unwrapped(error)),
    );
    done();
  }

  #respond(response: IncomingMessage): void {
    if (this.destroyed) return;
    this.socket.idle.restart();
    this.res = response;
    if (!this.emit("response", response)) response.resume();
  }

  override _destroy(error: Error | null, done: Done): void {
    const hungUp = coded("ECONNRESET", this.res ? "aborted" : "socket hang up");
    this.socket.idle.set(0);
    this.#exchange?.close(hungUp);
    if (this.res && !this.res.complete) this.res.destroy(hungUp);
    done(error ?? (this.res || !this.headersSent ? null : hungUp));
  }
}

Object.assign(ClientRequest.prototype, { flushHeaders: itself, setNoDelay: itself, setSocketKeepAlive: itself });
