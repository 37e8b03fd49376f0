// A TCP connection that the host holds. The other side is internal/js/netservice/tcp.go.
import { inBackground } from "../core/background";
import { type HostStream, openStream } from "../core/stream";
import { contextValue, currentTask, runAs, setHeld } from "../core/task";
import { decodeUtf8 } from "../web/encoding";
import { coded } from "./errors";
import { nextTick } from "./later";

// The first byte of each message.
const DATA = "d";
const CONTROL = "c";
const PIECE = 64 << 10;

export interface TlsRequest {
  serverName: string;
  verify: boolean;
  /** The host leaves the check of the peer's name to us. */
  anyName: boolean;
  protocols: string[];
  ca: string;
  cert: string;
  key: string;
  /** As the protocol numbers them. */
  minVersion: number;
  maxVersion: number;
}

/** Sent once the connection is made, and again once it is secured. */
export interface Established {
  address: string;
  port: number;
  tls?: { version: string; cipher: string; protocol: string; verifyError: string; peer: Record<string, unknown> };
}

export interface Owner {
  established(details: Established): void;
  /** Gets null at the end. Returns whether it wants more at once. */
  received(data: Uint8Array | null): boolean;
  failed(error: unknown): void;
}

export class Connection {
  readonly #stream: HostStream;
  readonly #task = currentTask();
  readonly #context = contextValue();
  /** Why it was closed for its owner, if it was. */
  #loss: Error | undefined;
  #pending: Promise<unknown> | undefined;
  #held = true;
  #closed = false;
  #securing = false;
  #connected = false;
  #waiting: (() => void)[] = [];

  constructor(
    public owner: Owner,
    host: string,
    port: number,
    family: number,
  ) {
    this.#stream = openStream("tcp", JSON.stringify({ host, port, family }));
    this.#stream.onlost = (why) => {
      this.#closed = true;
      this.#loss = coded("ECONNRESET", `The socket was closed, because ${why}`);
      // A pool that holds it must hear of this, or it would hand it out again.
      inBackground(() => this.owner.failed(this.#loss));
    };
    this.resume();
  }

  resume(): void {
    if (this.#pending || this.#closed) return;
    // Its events are those of the task that opened it, whichever asks for more.
    runAs(this.#task, this.#context, () => this.#read());
  }

  #read(): void {
    this.#pending = this.#stream.read();
    setHeld(this.#pending, this.#held);
    (this.#pending as Promise<Uint8Array | null>).then(
      (message) => nextTick(() => this.#deliver(message)),
      (error: unknown) => this.#closed || this.owner.failed(error),
    );
  }

  #deliver(message: Uint8Array | null): void {
    if (this.#closed) return;
    if (message !== null) this.#pending = undefined;
    if (message?.[0] === CONTROL.charCodeAt(0)) {
      const details = JSON.parse(decodeUtf8(message.subarray(1))) as Established;
      if (details.tls) this.#securing = false;
      this.#connected = true;
      this.#wake();
      this.resume();
      this.owner.established(details);
    } else if (this.#securing) {
      // It came in the clear, so it must not pass for what the verified peer sent.
      this.owner.failed(
        coded("EPROTO", "The server sent plain data or hung up before the TLS handshake; is this port for TLS?"),
      );
    } else if (this.owner.received(message && message.subarray(1))) {
      this.resume();
    }
  }

  /** Says whether waiting for data keeps a script running. */
  hold(held: boolean): void {
    this.#held = held;
    if (this.#pending) setHeld(this.#pending, held);
  }

  async write(data: Uint8Array): Promise<void> {
    if (this.#loss) throw this.#loss;
    for (let offset = 0; offset < data.length; offset += PIECE) {
      if (!this.#stream.write(DATA, data.subarray(offset, offset + PIECE))) await this.#stream.drained();
    }
    // A writer that hears of success may close the socket, which would cancel a connection that is still being made.
    while (!this.#connected || this.#securing) {
      if (this.#closed) throw coded("ERR_SOCKET_CLOSED_BEFORE_CONNECTION", "Socket closed before it was established");
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
    }
  }

  #wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }

  /** All that is written or read after this is encrypted. */
  secure(request: TlsRequest): void {
    this.#securing = true;
    this.#stream.write(CONTROL, JSON.stringify(request));
    this.resume();
  }

  end(): void {
    this.#stream.end();
  }

  close(): void {
    this.#closed = true;
    this.#stream.close();
    this.#wake();
  }
}
