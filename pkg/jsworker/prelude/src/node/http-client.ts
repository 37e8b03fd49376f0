// The client of node:http and node:https.
// It uses the host's HTTP client, as fetch does, but follows no redirect and decodes no body.
// A request that the host's client cannot make as it is asked to goes over a socket of its own.
import { load } from "../core/native";
import type { AbortSignal } from "../web/abort";
import { Exchange, type Head, type Outgoing } from "../web/fetch-exchange";
import { isToken } from "../web/headers";
import { toEntries } from "../web/pairs";
import type { ByteSource } from "../web/payload";
import { INTERNAL } from "../web/webidl";
import { Buffer } from "./buffer";
import { aborted, type Callback, coded, invalidValue, notImplemented } from "./errors";
import { EventEmitter } from "./events";
import { fillMessage, IncomingMessage, type MessageSocket } from "./http-incoming";
import { validateHeaderName, validateHeaderValue } from "./http-outgoing";
import { RequestBody } from "./http-request-body";
import { IdleTimer } from "./idle-timer";
import { nextTick, soon } from "./later";
import type { Socket } from "./net";
import { type Done, Writable } from "./stream";
import type * as exchangeUnit from "./http-socket-exchange";
import type { SocketExchange } from "./http-socket-exchange";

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
  readonly readable = true;
  readonly writable = true;
  readonly connecting = false;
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

/** Node announces no body for these unless one is written. */
const BODILESS = ["GET", "HEAD", "DELETE", "OPTIONS", "TRACE", "CONNECT"];

/** How NewSecret in internal/egress begins a placeholder. */
const PLACEHOLDER = "nativesandbox-secret-";

export function holdsBoundSecret(request: ClientRequest): boolean {
  const [, basic = ""] = /^basic (.*)/i.exec(String(request.getHeader("authorization"))) ?? [];
  const texts = [...Object.values(request.getHeaders()), Buffer.from(basic, "base64")];
  return texts.some((text) => String(text).includes(PLACEHOLDER));
}

/** The server would get the placeholder, and its refusal would not say why. */
const secretOverSocket = (): Error =>
  notImplemented(
    "a bound secret in a request with a socket of its own",
    "leave out the request's own agent, TLS options and Host header, or use fetch or the global WebSocket",
  );

export function checkRequestLine(method: string, path: string): void {
  if (!isToken(method)) {
    throw coded("ERR_INVALID_HTTP_TOKEN", `Method must be a valid HTTP token ["${method}"]`, TypeError);
  }
  if (/[^\x21-\xff]/.test(path)) {
    throw coded("ERR_UNESCAPED_CHARACTERS", "Request path contains unescaped characters", TypeError);
  }
}

/** The values that a header is sent with, each on a line. */
function linesOf(key: string, value: unknown): string[] {
  const values = key === "expect" ? [] : [value].flat().map(String);
  return key === "cookie" && values.length > 1 ? [values.join("; ")] : values;
}

function toMessage(request: ClientRequest, head: Head, body: ByteSource, close: () => void): IncomingMessage {
  const socket = request.socket as MessageSocket;
  const message = new IncomingMessage(socket);
  async function read(): Promise<Uint8Array | null> {
    try {
      return await body.read();
    } catch (error) {
      throw unwrapped(error);
    } finally {
      if (!request.destroyed && socket instanceof SocketStandIn) socket.idle.restart();
    }
  }
  fillMessage(message, head.headers, { read, close });
  return Object.assign(message, { req: request, statusCode: head.status, statusMessage: head.statusText });
}

/** A body that ends in the turn in which it began is sent whole, with its length. Any other is streamed. */
export class ClientRequest extends Writable {
  socket: SocketStandIn | Socket | null = null;
  readonly protocol: string;
  readonly host: string;
  readonly method: string;
  /** An agent for a proxy makes it a whole URL. */
  path: string;
  headersSent = false;
  aborted = false;
  reusedSocket = false;
  res: IncomingMessage | undefined;
  readonly #headers = new Map<string, { name: string; value: unknown }>();
  readonly #body = new RequestBody();
  /** How the body is to be sent, once that is known. */
  #sending: "undecided" | "whole" | "streamed" | undefined;
  #hasBody = false;
  #exchange: ByteSource | undefined;
  #overSocket: SocketExchange | undefined;
  #timeoutMs: number | undefined;

  readonly #timedOut = (): void => {
    this.emit("timeout");
    this.res?.emit("timeout");
  };

  constructor(token: unknown, target: Target) {
    if (token !== INTERNAL) throw notImplemented("new http.ClientRequest", "use http.request");
    super({ autoDestroy: false });
    const { protocol, host, method, path, signal } = target;
    [this.protocol, this.host, this.method, this.path] = [protocol, host, method, path];
    // A stream's own `signal` option stops listening once the body is written.
    const abort = (): void => void this.destroy(aborted(signal?.reason));
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    this.once("close", () => signal?.removeEventListener("abort", abort));
  }

  get connection(): MessageSocket | null {
    return this.socket;
  }

  /** Takes the socket to speak over, or the error that came in its place. */
  onSocket(socket: SocketStandIn | Socket | undefined, error?: unknown): void {
    if (error || !socket) return void this.destroy(error);
    if (!(socket instanceof SocketStandIn)) {
      this.#overSocket = new (load<typeof exchangeUnit>("node/http-socket-exchange").SocketExchange)(socket);
      if (this.destroyed) return this.#overSocket.close();
      socket.on("error", this.#failed);
    }
    this.socket = socket;
    socket.on("timeout", this.#timedOut);
    if (this.#timeoutMs !== undefined) socket.setTimeout(this.#timeoutMs);
    nextTick(() => this.emit("socket", socket));
    this.#send();
  }

  /** After the head, the response's body reports it. */
  readonly #failed = (error: unknown): void => {
    if (!this.res) this.destroy(unwrapped(error));
  };

  setHeader(name: string, value: unknown): this {
    if (this.headersSent) throw coded("ERR_HTTP_HEADERS_SENT", "Cannot set headers after they are sent");
    validateHeaderName(name);
    validateHeaderValue(name, value);
    // The expectation is not sent, so nothing need wait for the server's leave.
    if (name.toLowerCase() === "expect" && !this.hasHeader(name)) nextTick(() => this.emit("continue"));
    this.#headers.set(name.toLowerCase(), { name, value });
    return this;
  }

  appendHeader(name: string, value: unknown): this {
    return this.setHeader(name, this.hasHeader(name) ? [this.getHeader(name), value].flat() : value);
  }

  getHeader(name: string): unknown {
    return this.#headers.get(name.toLowerCase())?.value;
  }

  hasHeader(name: string): boolean {
    return this.#headers.has(name.toLowerCase());
  }

  removeHeader(name: string): void {
    this.#headers.delete(name.toLowerCase());
  }

  getHeaders(): object {
    const headers = Object.create(null) as Record<string, unknown>;
    for (const [key, { value }] of this.#headers) headers[key] = value;
    return headers;
  }

  getHeaderNames(): string[] {
    return [...this.#headers.keys()];
  }

  getRawHeaderNames(): string[] {
    return Array.from(this.#headers.values(), ({ name }) => name);
  }

  setTimeout(ms: number, listener?: Callback): this {
    this.#timeoutMs = ms;
    this.socket?.setTimeout(ms);
    return listener ? this.once("timeout", listener) : this;
  }

  abort(): void {
    if (!this.aborted) nextTick(() => this.emit("abort"));
    this.aborted = true;
    this.destroy();
  }

  flushHeaders(): void {
    this.headersSent = true;
    if (this.#sending) return;
    this.#sending = "undecided";
    soon(() => {
      if (this.writableEnded) this.#body.takeAllWrites();
      else this.#decide("streamed");
    });
  }

  override _write(chunk: Uint8Array, _encoding: string, done: Done): void {
    this.flushHeaders();
    if (this.socket instanceof SocketStandIn) this.socket.idle.restart();
    this.#body.write(chunk, done);
  }

  override _final(done: Done): void {
    this.headersSent = true;
    this.#body.end();
    this.#decide("whole");
    done();
  }

  #decide(sending: "whole" | "streamed"): void {
    if (this.#sending !== "streamed") this.#sending = sending;
    this.#send();
  }

  #content(): Outgoing["body"] {
    const isAnnounced = this.hasHeader("content-length") || this.hasHeader("transfer-encoding");
    if (this.#body.isEmpty && !isAnnounced && BODILESS.includes(this.method)) return null;
    return this.#sending === "whole" ? this.#body.take() : this.#body;
  }

  /** Begins the exchange, if it has both a socket and a body. */
  #send(): void {
    const isDecided = this.#sending === "whole" || this.#sending === "streamed";
    if (!isDecided || !this.socket || this.#exchange || this.destroyed) return;
    const headers = [...this.#headers].flatMap(([key, { name, value }]) =>
      linesOf(key, value).flatMap((line) => [name, line]),
    );
    const request = { method: this.method, url: this.path, headers, body: this.#content() };
    this.#hasBody = request.body !== null;
    if (!this.#hasBody) this.#body.close();
    this.#exchangeHead(request).then((head) => nextTick(() => this.#respond(head)), this.#failed);
  }

  async #exchangeHead(request: Outgoing): Promise<Head> {
    this.#exchange = this.#overSocket;
    // The program can have changed each of these since it was checked.
    checkRequestLine(request.method, request.url);
    for (const [name, value] of toEntries(request.headers)) validateHeaderValue(name, value);
    if (this.#overSocket) {
      if (this.protocol === "https:" && holdsBoundSecret(this)) throw secretOverSocket();
      return this.#overSocket.send(request);
    }
    if (!request.url.startsWith("/")) throw invalidValue("request.path", "must start with a slash", request.url);
    const exchange = new Exchange({ ...request, url: `${this.protocol}//${this.host}${request.url}` }, null);
    this.#exchange = exchange;
    return exchange.head();
  }

  #respond(head: Head): void {
    if (this.destroyed) return;
    if (this.socket instanceof SocketStandIn) this.socket.idle.restart();
    const response = (this.res = toMessage(this, head, this.#exchange as ByteSource, () => this.#responseClosed()));
    if (this.method === "CONNECT") this.#handOver("connect", response);
    else if (head.status === 101) this.#handOver("upgrade", response);
    else if (!this.emit("response", response)) response.resume();
  }

  /** A server may answer before the body has ended. Over a socket the rest is still sent; the host drops it. */
  #responseClosed(): void {
    if (!this.res?.complete || this.destroyed) return void this.destroy();
    if (!this.writableFinished && this.#hasBody) return void this.once("finish", () => this.#responseClosed());
    if (this.#overSocket) return void this.#overSocket.sent?.then(() => this.destroy());
    const isAccepted = (this.res.statusCode as number) < 300;
    const lost = isAccepted && this.#body.hasDropped;
    this.destroy(lost ? coded("EPIPE", "The server answered before the request's body was sent") : undefined);
  }

  #handOver(event: string, response: IncomingMessage): void {
    Object.assign(response, { upgrade: true, complete: true });
    if (this.#overSocket && this.listenerCount(event) > 0) {
      this.socket?.off("timeout", this.#timedOut).off("error", this.#failed);
      this.emit(event, response, this.socket, this.#overSocket.release());
    }
    this.destroy();
  }

  override _destroy(error: Error | null, done: Done): void {
    const hungUp = coded("ECONNRESET", this.res ? "aborted" : "socket hang up");
    if (this.socket instanceof SocketStandIn) this.socket.idle.set(0);
    (this.#exchange ?? this.#overSocket)?.close(hungUp);
    if (this.res && !this.res.complete) this.res.destroy(hungUp);
    done(error ?? (this.res || !this.headersSent ? null : hungUp));
  }
}

for (const name of ["setNoDelay", "setSocketKeepAlive", "_implicitHeader"]) {
  Object.assign(ClientRequest.prototype, { [name]: itself });
}
