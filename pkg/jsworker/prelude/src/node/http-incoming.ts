// http.IncomingMessage: a request that a server got, or a response that a client got.
import { toEntries } from "../web/pairs";
import type { ByteSource } from "../web/payload";
import type { Callback } from "./errors";
import type { EventEmitter } from "./events";
import { type Done, Readable } from "./stream";

type HeaderValues = Record<string, string | string[]>;

export interface MessageSocket extends EventEmitter {
  setTimeout(ms: number, listener?: Callback): unknown;
}

/** Of each of these, Node keeps only the first. */
const SINGLE_HEADERS = new Set(
  `age authorization content-length content-type etag expires from host if-modified-since if-unmodified-since
  last-modified location max-forwards proxy-authorization referer retry-after server user-agent`.split(/\s+/),
);

function joinHeaders(rawHeaders: string[]): HeaderValues {
  const joined = new Map<string, string | string[]>();
  for (const [rawName, value] of toEntries(rawHeaders)) {
    const name = rawName.toLowerCase();
    const earlier = joined.get(name);
    if (name === "set-cookie") joined.set(name, [...(earlier ?? []), value]);
    else if (earlier === undefined) joined.set(name, value);
    else if (!SINGLE_HEADERS.has(name)) joined.set(name, `${earlier}${name === "cookie" ? "; " : ", "}${value}`);
  }
  return Object.fromEntries(joined);
}

/** Gives a message its headers and its body. The body is closed when the message is destroyed. */
let fillMessage: (message: IncomingMessage, rawHeaders: string[], body: ByteSource) => void;

// Express replaces the prototype of a request, so what differs between messages cannot be in a subclass.
export class IncomingMessage extends Readable {
  httpVersion = "1.1";
  httpVersionMajor = 1;
  httpVersionMinor = 1;
  headers: HeaderValues = {};
  rawHeaders: string[] = [];
  trailers = {};
  rawTrailers = [];
  complete = false;
  aborted = false;
  upgrade = false;
  url = "";
  method: string | null = null;
  statusCode: number | null = null;
  statusMessage: string | null = null;
  #body: ByteSource | undefined;

  static {
    fillMessage = (message, rawHeaders, body) => {
      message.rawHeaders = rawHeaders;
      message.headers = joinHeaders(rawHeaders);
      message.#body = body;
    };
  }

  constructor(public socket: MessageSocket) {
    super();
  }

  get connection(): MessageSocket {
    return this.socket;
  }

  set connection(socket: MessageSocket) {
    this.socket = socket;
  }

  get headersDistinct(): Record<string, string[]> {
    const distinct = Object.create(null) as Record<string, string[]>;
    for (const [name, value] of toEntries(this.rawHeaders)) (distinct[name.toLowerCase()] ??= []).push(value);
    return distinct;
  }

  override _read(): void {
    this.#body?.read().then(
      (chunk) => {
        if (chunk?.length === 0) return this._read();
        this.complete = chunk === null;
        this.push(chunk);
      },
      (error: unknown) => this.destroy(error),
    );
  }

  override _destroy(error: Error | null, done: Done): void {
    if (!this.complete) {
      this.aborted = true;
      this.emit("aborted");
    }
    this.#body?.close(error);
    done(this.listenerCount("error") > 0 ? error : null);
  }

  setTimeout(ms: number, listener?: Callback): this {
    this.socket.setTimeout(ms);
    return listener ? this.on("timeout", listener) : this;
  }
}

export { fillMessage };
