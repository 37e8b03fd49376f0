// One HTTP/1.1 request and its response, over a socket that the program chose or means to take over.
import type { Head, Outgoing } from "../web/fetch-exchange";
import { toEntries } from "../web/pairs";
import type { ByteSource } from "../web/payload";
import type { Buffer } from "./buffer";
import { coded } from "./errors";
import { headerIn, MAX_HEADER_SIZE, parseError, parseHead } from "./http-head";
import type { Socket } from "./net";
import { SocketReader } from "./socket-reader";

const CRLF = "\r\n";

const overflow = (): Error => parseError("HEADER_OVERFLOW", "Header overflow");
const badChunk = (): Error => parseError("INVALID_CHUNK_SIZE", "Invalid chunk");

function present<T>(value: T | null, message = "aborted"): T {
  if (value === null) throw coded("ECONNRESET", message);
  return value;
}

export class SocketExchange implements ByteSource {
  readonly #socket: Socket;
  readonly #reader: SocketReader;
  #upload: ByteSource | undefined;
  #download: AsyncGenerator<Uint8Array> | undefined;
  #released = false;
  /** Resolves when all of the request has been written, or no more can be. */
  sent: Promise<void> | undefined;

  constructor(socket: Socket) {
    this.#socket = socket;
    this.#reader = new SocketReader(socket);
  }

  /** `url` is the target as the request's first line has it. */
  async send(request: Outgoing): Promise<Head> {
    this.sent = this.#writeRequest(request);
    let head: Head;
    do {
      const text = await this.#reader.until(CRLF + CRLF, MAX_HEADER_SIZE, overflow);
      head = parseHead(present(text, "socket hang up"));
    } while (head.status < 200 && head.status !== 101);
    const hasBody = request.method !== "HEAD" && head.status !== 204 && head.status !== 304;
    if (hasBody) this.#download = this.#readBody(head);
    return head;
  }

  /** A failure to write is for the reader to find. */
  #write(data: string | Uint8Array): Promise<unknown> {
    return new Promise((done) => {
      if (!Reflect.get(this.#socket, "writable") || this.#released) return done(undefined);
      this.#socket.write(data, "latin1", done);
    });
  }

  async #writeRequest({ method, url, headers, body }: Outgoing): Promise<void> {
    const lines = toEntries(headers).map(([name, value]) => `${name}: ${value}`);
    const has = (name: string): boolean => headerIn(headers, name) !== undefined;
    let chunked = /\bchunked\b/i.test(headerIn(headers, "transfer-encoding") ?? "");
    if (body !== null && !chunked && !has("content-length")) {
      chunked = !(body instanceof Uint8Array);
      lines.push(body instanceof Uint8Array ? `Content-Length: ${body.length}` : "Transfer-Encoding: chunked");
    }
    // Asked to close, a server that answers early would cut off both the upload and its own answer.
    if (!has("connection")) lines.push("Connection: keep-alive");
    void this.#write([`${method} ${url} HTTP/1.1`, ...lines, CRLF].join(CRLF));
    if (body instanceof Uint8Array) {
      await this.#writeChunk(body, chunked);
    } else if (body !== null) {
      this.#upload = body;
      for (let chunk; (chunk = await body.read());) await this.#writeChunk(chunk, chunked);
    }
    if (chunked) await this.#write(`0${CRLF}${CRLF}`);
  }

  async #writeChunk(bytes: Uint8Array, chunked: boolean): Promise<void> {
    if (bytes.length === 0) return;
    const pieces = chunked ? [bytes.length.toString(16) + CRLF, bytes, CRLF] : [bytes];
    await Promise.all(pieces.map((piece) => this.#write(piece)));
  }

  async *#readBody({ headers }: Head): AsyncGenerator<Uint8Array> {
    const coding = headerIn(headers, "transfer-encoding");
    const length = headerIn(headers, "content-length");
    if (length !== undefined && (coding !== undefined || !/^\d{1,15}$/.test(length))) {
      throw parseError("INVALID_CONTENT_LENGTH", "Invalid Content-Length");
    }
    if (length !== undefined) return yield* this.#readExactly(Number(length));
    if (/(^|[ ,])chunked$/i.test(coding ?? "")) return yield* this.#readChunks();
    for (let bytes; (bytes = await this.#reader.upTo(Infinity));) yield bytes;
    if (this.#reader.wasCut) throw coded("ECONNRESET", "aborted");
  }

  async *#readExactly(length: number): AsyncGenerator<Uint8Array> {
    for (let left = length; left > 0;) {
      const bytes = present(await this.#reader.upTo(left));
      left -= bytes.length;
      yield bytes;
    }
  }

  /** The socket is not used again, so the trailers are left unread. */
  async *#readChunks(): AsyncGenerator<Uint8Array> {
    for (;;) {
      const line = present(await this.#reader.until(CRLF, MAX_HEADER_SIZE, badChunk));
      if (!/^[\da-f]{1,12}(;|$)/i.test(line)) throw badChunk();
      const length = Number.parseInt(line, 16);
      if (length === 0) return;
      yield* this.#readExactly(length);
      present(await this.#reader.until(CRLF, 0, badChunk));
    }
  }

  async read(): Promise<Uint8Array | null> {
    return (await this.#download?.next())?.value ?? null;
  }

  /** Gives the socket up, for another protocol. Returns the bytes that came after the head. */
  release(): Buffer {
    this.#released = true;
    return this.#reader.release();
  }

  close(): void {
    this.#upload?.close();
    if (!this.#released) this.#socket.destroy();
  }
}
