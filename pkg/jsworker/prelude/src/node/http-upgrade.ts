// The socket of a server's `upgrade` event, for libraries such as ws. The gateway holds the client's connection and
// passes on whole messages, so this plays the client: it reads the library's answer and frames, and writes frames.
import { ABNORMAL, type Closure } from "../serve/socket-connection";
import { connectionOf, type ServerSocket, WebSocketPair } from "../serve/websocket";
import { decodeUtf8, encodeUtf8, TextDecoder } from "../web/encoding";
import type { Head } from "../web/fetch-exchange";
import { toEntries } from "../web/pairs";
import { isNullBodyStatus, Response } from "../web/response";
import { concatBytes } from "../web/webidl";
import { type Callback } from "./errors";
import { MAX_HEADER_SIZE, parseError, parseHead } from "./http-head";
import type { Client } from "./http-response";
import { IdleTimer } from "./idle-timer";
import { SocketReader } from "./socket-reader";
import { type Done, Duplex, Readable } from "./stream";
import * as frames from "./websocket-frames";

const NO_STATUS = 1005;
const INTERNAL_ERROR = 1011;

const textDecoder = new TextDecoder("utf-8", { ignoreBOM: true });

function closePayload({ code, reason }: Closure): Uint8Array {
  if (code === NO_STATUS) return new Uint8Array();
  return concatBytes([Uint8Array.of(code >> 8, code & 0xff), encodeUtf8(reason)]);
}

export class UpgradeSocket extends Duplex {
  readonly #client: Client;
  readonly #idle = new IdleTimer(() => this.emit("timeout"));
  /** What the library has written. */
  readonly #written = new Readable({ read: () => this.#resumeWriter() });
  #writer: Done | undefined;
  #hasLeft = false;
  /** Set while the library is behind with its reading. */
  #room: { promise: Promise<void>; resolve(): void } | undefined;

  constructor(client: Client) {
    super();
    this.#client = client;
    this.#serve(new SocketReader(this.#written)).catch((error: unknown) => this.destroy(error));
  }

  async #serve(reader: SocketReader): Promise<void> {
    const text = await reader.until("\r\n\r\n", MAX_HEADER_SIZE, () =>
      parseError("HEADER_OVERFLOW", "Header overflow"),
    );
    if (text === null) return this.#refuse({ status: 400, statusText: "", headers: [] }, reader);
    const head = parseHead(text);
    if (head.status !== 101) return this.#refuse(head, reader);
    const { 0: webSocket, 1: peer } = new WebSocketPair();
    peer.accept();
    peer.addEventListener("message", (event: { data: string | ArrayBuffer }) => this.#passMessage(event.data));
    peer.addEventListener("close", (event: Closure) => this.#passClose(event));
    const connection = connectionOf(webSocket);
    this.#client.respond(new Response(null, { status: 101, headers: toEntries(head.headers), webSocket }));
    try {
      await this.#relayFrames(reader, peer, () => connection.drained());
    } finally {
      peer.close(INTERNAL_ERROR, "the server dropped the connection"); // unless it is closing already
    }
  }

  /** The body is all that is written until the socket ends. */
  async #refuse({ status, statusText, headers }: Head, reader: SocketReader): Promise<void> {
    const chunks: Uint8Array[] = [];
    for (let chunk; (chunk = await reader.upTo(Infinity));) chunks.push(chunk);
    const body = isNullBodyStatus(status) ? null : concatBytes(chunks);
    this.#client.respond(new Response(body, { status, statusText, headers: toEntries(headers) }));
    this.destroy();
  }

  async #relayFrames(reader: SocketReader, peer: ServerSocket, drained: () => Promise<void>): Promise<void> {
    const pieces: Uint8Array[] = [];
    let isText = false;
    for (let frame; (frame = await frames.readFrame(reader));) {
      const { final, opcode, payload } = frame;
      if (opcode === frames.PING) {
        // The gateway pings the client itself, and drops one that is silent.
        void this.#pass(frames.PONG, payload);
      } else if (opcode === frames.CLOSE) {
        peer.close(payload.length < 2 ? undefined : (payload[0] << 8) | payload[1], decodeUtf8(payload.subarray(2)));
      } else if (opcode <= frames.BINARY) {
        if (opcode !== frames.CONTINUATION) isText = opcode === frames.TEXT;
        pieces.push(payload);
        if (!final) continue;
        const message = concatBytes(pieces.splice(0));
        peer.send(isText ? textDecoder.decode(message) : message);
        await drained();
      } else if (opcode !== frames.PONG) {
        throw frames.badFrame();
      }
    }
  }

  /** Returns a promise if the library is behind, which holds the client back. */
  #pass(opcode: number, payload: Uint8Array): Promise<void> | undefined {
    if (this.destroyed || this.#hasLeft) return undefined;
    this.#idle.restart();
    if (this.push(frames.encodeFrame(opcode, payload)) || this.destroyed) return undefined;
    if (!this.#room) {
      let resolve!: () => void;
      this.#room = { promise: new Promise((done) => (resolve = done)), resolve };
    }
    return this.#room.promise;
  }

  #passMessage(data: string | ArrayBuffer): Promise<void> | undefined {
    if (typeof data === "string") return this.#pass(frames.TEXT, encodeUtf8(data));
    return this.#pass(frames.BINARY, new Uint8Array(data));
  }

  #passClose(closure: Closure): void {
    if (closure.code !== ABNORMAL) void this.#pass(frames.CLOSE, closePayload(closure));
    this.#hasLeft = true;
    this.push(null);
    this.#resumeWriter(); // after a limit, nothing reads what was written
  }

  #resumeWriter(): void {
    const writer = this.#writer;
    this.#writer = undefined;
    writer?.();
  }

  override _read(): void {
    this.#room?.resolve();
    this.#room = undefined;
  }

  override _write(chunk: Uint8Array, _encoding: string, done: Done): void {
    this.#idle.restart();
    // A writer that has been called back may fill its buffer again.
    if (chunk.length === 0 || this.#hasLeft || this.#written.push(new Uint8Array(chunk))) done();
    else this.#writer = done;
  }

  override _final(done: Done): void {
    this.#written.push(null);
    done();
  }

  override _destroy(error: Error | null, done: Done): void {
    if (error) this.#client.fail(error);
    this.#idle.set(0);
    this.#written.push(null);
    this._read();
    done(error);
  }

  setTimeout(ms: number, listener?: Callback): this {
    this.#idle.set(ms);
    return listener ? this.once("timeout", listener) : this;
  }

  setNoDelay(): this {
    return this;
  }

  setKeepAlive(): this {
    return this;
  }
}
