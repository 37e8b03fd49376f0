// http.ServerResponse. What is written to it becomes a Response: a whole one if it is ended at once, else a stream.
import { toEntries } from "../web/pairs";
import { isNullBodyStatus, makeResponse, type Response } from "../web/response";
import { bytesOf } from "./buffer";
import { type Callback, coded, invalidType, invalidValue, notImplemented } from "./errors";
import type { IncomingMessage, MessageSocket } from "./http-incoming";
import { checkUnsent, headerPairs, OutgoingMessage, validateHeaderValue } from "./http-outgoing";
import { HIGH_WATER_MARK, ResponseBody } from "./http-response-body";
import { STATUS_CODES } from "./http-status";
import { type Wire, writeResponse } from "./http-wire";
import { nextTick } from "./later";

/** Takes the response. It hears of a failure only if that comes before the head. */
export interface Client {
  respond(response: Response): void;
  fail(error: Error): void;
}

function toChunk(chunk: unknown, encoding: unknown): Uint8Array {
  if (chunk === null) throw coded("ERR_STREAM_NULL_VALUES", "May not write null values to stream", TypeError);
  if (typeof chunk !== "string" && !(chunk instanceof Uint8Array)) {
    throw invalidType("chunk", "of type string or an instance of Buffer or Uint8Array", chunk);
  }
  return bytesOf(chunk, typeof encoding === "string" ? encoding : undefined);
}

const callbackIn = (args: unknown[]): Callback | undefined =>
  args.find((argument) => typeof argument === "function") as Callback | undefined;

let attachClient: (response: ServerResponse, client: Client) => void;

// Middleware wraps writeHead, write and end, and counts on Node's calls between them: only writeHead is called by
// the others, through _implicitHeader. Stream helpers know a response by its members with an underscore.
export class ServerResponse extends OutgoingMessage {
  statusCode = 200;
  statusMessage: string | undefined;
  sendDate = true;
  useChunkedEncodingByDefault = true;
  writable = true;
  finished = false;
  destroyed = false;
  errored: unknown = null;
  socket: MessageSocket | null;
  _closed = false;
  _defaultKeepAlive = true;
  _removedConnection = false;
  _removedContLen = false;
  #client: Client | undefined;
  /** In place of a client, a socket that has yet to get the head. */
  #wire: Wire | undefined;
  /** The status as it was when the head was fixed. */
  #status = { status: 200, statusText: "" };
  #sentAll = false;
  #needsDrain = false;
  readonly #body = new ResponseBody({
    drained: () => this.#drain(),
    finished: () => this.#finish(),
    abandoned: () => void this.destroy(),
  });

  static {
    attachClient = (response, client) => (response.#client = client);
  }

  constructor(public req: IncomingMessage) {
    super();
    this.socket = req.socket ?? null;
  }

  get connection(): MessageSocket | null {
    return this.socket;
  }

  get closed(): boolean {
    return this._closed;
  }

  get writableEnded(): boolean {
    return this.finished;
  }

  get writableFinished(): boolean {
    return this.#sentAll;
  }

  get writableLength(): number {
    return this.#body.length;
  }

  get writableHighWaterMark(): number {
    return HIGH_WATER_MARK;
  }

  get writableNeedDrain(): boolean {
    return this.#needsDrain && !this.destroyed && !this.finished;
  }

  assignSocket(socket: MessageSocket & Wire): void {
    if (this.#client || this.#wire) {
      throw coded("ERR_HTTP_SOCKET_ASSIGNED", "ServerResponse has an already assigned socket");
    }
    this.#wire = this.socket = socket;
    socket.on("close", () => this.socket === socket && this.destroy());
    this.emit("socket", socket);
  }

  detachSocket(): void {
    this.#wire = undefined;
    this.socket = null;
  }

  writeHead(statusCode: number, reason?: unknown, headers?: unknown): this {
    checkUnsent(this, "write");
    const status = statusCode | 0;
    if (status < 100 || status > 999) {
      throw coded("ERR_HTTP_INVALID_STATUS_CODE", `Invalid status code: ${statusCode}`, RangeError);
    }
    const known = (STATUS_CODES as Record<number, string>)[status] ?? "unknown";
    const statusText = typeof reason === "string" ? reason : this.statusMessage || known;
    validateHeaderValue("statusMessage", statusText);
    this.#replaceHeaders(typeof reason === "string" ? headers : (headers ?? reason));
    this.statusCode = status;
    this.statusMessage = statusText;
    this.#status = { status, statusText };
    this._header = `HTTP/1.1 ${status} ${statusText}\r\n`;
    return this;
  }

  _implicitHeader(): void {
    this.writeHead(this.statusCode);
  }

  flushHeaders(): void {
    if (!this._header) this._implicitHeader();
    if (this.#hasBody()) this.#respond(this.#body);
  }

  write(chunk: unknown, ...rest: unknown[]): boolean {
    const bytes = toChunk(chunk, rest[0]);
    const callback = callbackIn(rest);
    if (this.finished || this.destroyed) return this.#refuseWrite(callback);
    if (!this._header) this._implicitHeader();
    if (!this.#hasBody()) {
      if (callback) nextTick(callback);
      return true;
    }
    this.#body.write(bytes, callback);
    this.#respond(this.#body);
    this.#needsDrain = this.#body.length >= HIGH_WATER_MARK;
    return !this.#needsDrain;
  }

  end(...args: unknown[]): this {
    const callback = callbackIn(args);
    const bytes = args[0] && args[0] !== callback ? toChunk(args[0], args[1]) : undefined;
    if (this.finished) return this.#endAgain(bytes, callback);
    if (!this._header) this._implicitHeader();
    this.finished = true;
    if (this.destroyed) return this;
    if (callback) this.once("finish", callback);
    if (bytes && this.#hasBody()) this.#body.write(bytes, undefined);
    this.#body.end();
    if (this.#client || this.#wire) {
      this.#respond(this.#hasBody() ? this.#body.take() : null);
      this.#finish();
    }
    return this;
  }

  /** Before the head, the client gets the gateway's 500. After it, the response is cut off. */
  destroy(error?: unknown): this {
    if (this.destroyed) return this;
    this.destroyed = true;
    this.errored = error ?? null;
    const cause = error instanceof Error ? error : coded("ERR_STREAM_DESTROYED", "The response was destroyed");
    this.#client?.fail(cause);
    this.#client = undefined;
    this.#body.fail(cause);
    nextTick(() => this.#close());
    return this;
  }

  setTimeout(ms: number, listener?: Callback): this {
    this.socket?.setTimeout(ms);
    return listener ? this.on("timeout", listener) : this;
  }

  // Chunks that are written in one turn are sent together anyway.
  cork(): void {}
  uncork(): void {}

  // The gateway answers Expect itself, and passes on no other interim response. A client must do without them.
  writeContinue(callback?: Callback): void {
    if (callback) nextTick(callback);
  }

  writeProcessing(callback?: Callback): void {
    if (callback) nextTick(callback);
  }

  writeEarlyHints(_hints: unknown, callback?: Callback): void {
    if (callback) nextTick(callback);
  }

  addTrailers(): never {
    throw notImplemented("ServerResponse.addTrailers");
  }

  #replaceHeaders(given: unknown): void {
    if (!given) return;
    let entries = Object.entries(given);
    if (Array.isArray(given)) {
      const nested = Array.isArray(given[0]);
      if (!nested && given.length % 2 !== 0) throw invalidValue("headers", "must have a value for each name", given);
      entries = nested ? given : toEntries(given);
    }
    for (const [name] of entries) this.removeHeader(name);
    for (const [name, value] of entries) this.appendHeader(name, value);
  }

  #hasBody(): boolean {
    return this.req.method !== "HEAD" && !isNullBodyStatus(this.#status.status);
  }

  #respond(content: Uint8Array | ResponseBody | null): void {
    const [client, wire] = [this.#client, this.#wire];
    this.#client = this.#wire = undefined;
    if (wire) {
      const { _header: statusLine, sendDate, useChunkedEncodingByDefault: mayChunk } = this;
      writeResponse(wire, { statusLine: statusLine ?? "", headers: headerPairs(this), sendDate, mayChunk }, content);
    }
    client?.respond(makeResponse({ ...this.#status, headers: headerPairs(this), content, provenance: undefined }));
  }

  #refuseWrite(callback: Callback | undefined): false {
    const error = this.finished
      ? coded("ERR_STREAM_WRITE_AFTER_END", "write after end")
      : coded("ERR_STREAM_DESTROYED", "Cannot call write after a stream was destroyed");
    if (callback) nextTick(callback, error);
    if (!this.destroyed) nextTick(() => this.emit("error", error));
    return false;
  }

  #endAgain(bytes: Uint8Array | undefined, callback: Callback | undefined): this {
    if (bytes) this.#refuseWrite(callback);
    else if (callback && !this.#sentAll) this.once("finish", callback);
    else callback?.(coded("ERR_STREAM_ALREADY_FINISHED", "Cannot call end after a stream was finished"));
    return this;
  }

  #drain(): void {
    if (!this.#needsDrain) return;
    this.#needsDrain = false;
    nextTick(() => this.emit("drain"));
  }

  #finish(): void {
    this.#sentAll = true;
    nextTick(() => {
      nextTick(() => this.#close());
      this.emit("finish");
    });
  }

  #close(): void {
    if (this._closed) return;
    this.destroyed = true;
    this._closed = true;
    this.emit("close");
  }
}

export { attachClient };
