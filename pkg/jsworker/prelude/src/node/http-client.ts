// The client of node:http and node:https.
// It uses the host's HTTP client, as fetch does, but follows no redirect and decodes no body.
import type { AbortSignal } from "../web/abort";
import { Exchange, type Head } from "../web/fetch-exchange";
import { isToken } from "../web/headers";
import { toEntries } from "../web/pairs";
import { concatBytes } from "../web/webidl";
import { aborted, type Callback, coded } from "./errors";
import { EventEmitter } from "./events";
import { IdleTimer } from "./idle-timer";
import { nextTick } from "./later";
import { type Done, Readable, Writable } from "./stream";

export interface Target {
  protocol: string;
  /** With its port, and with brackets if it is an IPv6 address. */
  host: string;
  path: string;
  method: string;
  signal?: AbortSignal;
}

export function validateHeaderName(name: unknown): void {
  if (typeof name !== "string" || !isToken(name)) {
    throw coded("ERR_INVALID_HTTP_TOKEN", `Header name must be a valid HTTP token ["${String(name)}"]`, TypeError);
  }
}

export function validateHeaderValue(name: string, value: unknown): void {
  if (value === undefined) {
    throw coded("ERR_HTTP_INVALID_HEADER_VALUE", `Invalid value "undefined" for header "${name}"`, TypeError);
  }
  if (/[^\t\x20-\x7e\x80-\xff]/.test(String(value))) {
    throw coded("ERR_INVALID_CHAR", `Invalid character in header content ["${name}"]`, TypeError);
  }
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

export class IncomingMessage extends Readable {
  readonly httpVersion = "1.1";
  readonly headers: Record<string, string | string[]> = {};
  readonly trailers = {};
  readonly statusCode: number;
  readonly statusMessage: string;
  readonly rawHeaders: string[];
  readonly socket: SocketStandIn;
  complete = false;
  readonly #exchange: Exchange;

  constructor(
    readonly req: ClientRequest,
    head: Head,
    exchange: Exchange,
  ) {
    super();
    [this.statusCode, this.statusMessage, this.rawHeaders] = [head.status, head.statusText, head.headers];
    this.socket = req.socket;
    this.#exchange = exchange;
    for (const [name, value] of toEntries(head.headers)) {
      const earlier = Object.hasOwn(this.headers, name) ? [this.headers[name]].flat() : [];
      this.headers[name] = name === "set-cookie" ? [...earlier, value] : [...earlier, value].join(", ");
    }
  }

  override _read(): void {
    this.#exchange.read().then(
      (chunk) => {
        this.socket.idle.restart();
        this.complete = chunk === null;
        this.push(chunk);
      },
      (error: unknown) => this.destroy(unwrapped(error)),
    );
  }

  override _destroy(error: Error | null, done: Done): void {
    if (!this.complete) this.emit("aborted");
    this.req.destroy();
    done(this.listenerCount("error") > 0 ? error : null);
  }

  setTimeout(ms: number, listener?: Callback): this {
    this.socket.setTimeout(ms, listener);
    return this;
  }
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
      (head) => nextTick(() => this.#respond(new IncomingMessage(this, head, exchange))),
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
