// What a function has sent on a WebSocket, and the host has not yet taken. The pieces are those of internal/js/wsrelay.
import type { HostStream } from "../core/stream";
import { encodeUtf8 } from "../web/encoding";

export type Kind = "T" | "B" | "C";

interface Outgoing {
  kind: Kind;
  bytes: Uint8Array;
  sent: number;
  next: Outgoing | undefined;
}

const PIECE = 64 << 10;
/** So many characters always fit in one piece. */
const SHORT_TEXT = PIECE / 4;
/** What a waiting message takes of the heap, besides its bytes. */
const MESSAGE_COST = 256;
/** All of an isolate's outboxes share this, so that slow clients cannot take its heap. */
const MAX_WAITING = 32 << 20;

const connected = new Set<Outbox>();
let allWaiting = 0;

function fullest(): Outbox {
  return [...connected].reduce((a, b) => (a.waiting >= b.waiting ? a : b));
}

export class Outbox {
  /** The bytes of text and data that wait, as `bufferedAmount` counts them. */
  buffered = 0;
  /** What waits, and what has ever left, with the cost of each message. */
  waiting = 0;
  left = 0;
  private first: Outgoing | undefined = undefined;
  private last: Outgoing | undefined = undefined;
  private stream: HostStream | undefined = undefined;
  private stalled = false;

  constructor(
    private readonly onprogress: () => void,
    private readonly onoverflow: () => void,
  ) {}

  connect(stream: HostStream): void {
    this.stream = stream;
    connected.add(this);
    allWaiting += this.waiting;
    this.flush();
  }

  /** Drops all that waits. */
  disconnect(): void {
    this.clear();
    connected.delete(this);
    this.stream = undefined;
  }

  /** Text that need not wait goes as it is, which saves making its bytes. */
  addText(text: string): void {
    const { stream } = this;
    if (!stream || this.first || this.stalled || text.length > SHORT_TEXT) return this.add("T", encodeUtf8(text));
    try {
      if (!stream.write("T", text)) this.stall(stream);
    } catch {
      this.add("T", encodeUtf8(text)); // the isolate's streams hold all that they may
    }
  }

  add(kind: Kind, bytes: Uint8Array): void {
    const message: Outgoing = { kind, bytes, sent: 0, next: undefined };
    if (this.last) this.last.next = message;
    else this.first = message;
    this.last = message;
    this.count(kind === "C" ? 0 : bytes.length, bytes.length + MESSAGE_COST);
    this.flush();
    if (allWaiting - bytes.length > MAX_WAITING && kind !== "C") fullest().overflow();
  }

  /** Gives up on a client that is too far behind. */
  overflow(): void {
    this.clear();
    this.onoverflow();
  }

  private clear(): void {
    this.first = this.last = undefined;
    this.count(-this.buffered, -this.waiting);
    this.onprogress();
  }

  private count(bytes: number, cost: number): void {
    this.buffered += bytes;
    this.waiting += cost;
    if (cost < 0) this.left -= cost;
    if (this.stream) allWaiting += cost;
  }

  private flush(): void {
    const { stream } = this;
    while (stream && this.first && !this.stalled) {
      if (!this.writePiece(stream, this.first)) this.stall(stream);
    }
  }

  /** Returns whether the host has room for another. */
  private writePiece(stream: HostStream, message: Outgoing): boolean {
    const piece = message.bytes.subarray(message.sent, message.sent + PIECE);
    const isLast = message.sent + piece.length === message.bytes.length;
    let hasRoom: boolean;
    try {
      hasRoom = stream.write(isLast ? message.kind : message.kind.toLowerCase(), piece);
    } catch {
      return false; // the isolate's streams hold all that they may, so this piece is tried again
    }
    message.sent += piece.length;
    if (isLast) this.first = message.next;
    if (!this.first) this.last = undefined;
    this.count(message.kind === "C" ? 0 : -piece.length, -piece.length - (isLast ? MESSAGE_COST : 0));
    return hasRoom;
  }

  private stall(stream: HostStream): void {
    this.stalled = true;
    const resume = (): void => {
      this.stalled = false;
      this.flush();
      this.onprogress();
    };
    // A failure to write is also one to read, which reports it.
    stream.drained().then(resume, () => this.disconnect());
  }
}
