// The connection behind a WebSocket that a function has accepted: its messages, and the limits on each.
// The gateway holds the client's socket: see internal/edge/gateway/websocket.go.
import { inBackground } from "../core/background";
import { op } from "../core/ops";
import { type HostStream, taskStream } from "../core/stream";
import type { Task } from "../core/task";
import { Timer } from "../core/timers";
import { decodeUtf8, encodeUtf8, TextDecoder } from "../web/encoding";
import { type Bytes, concatBytes } from "../web/webidl";
import { Outbox } from "./socket-outbox";

const wallClockMs = op<() => number>("task.wallClockMs");
const setLasting = op<(task: number, lasting: boolean) => void>("task.setLasting");
const beginMessage = op<(task: number) => void>("task.beginMessage");
const timeOut = op<(task: number) => void>("task.timeOut");

export interface Closure {
  code: number;
  reason: string;
}

/** Each tells the socket's listeners, and returns what they returned. */
export interface Events {
  open(): unknown[];
  message(data: string | Bytes): unknown[];
  close(closure: Closure): unknown[];
}

export const ABNORMAL = 1006;
const LOST: Closure = { code: ABNORMAL, reason: "" };

// No message is read while this much waits for the client, or is in the hands of listeners that have not finished.
const MAX_UNSENT = 1 << 20;
const MAX_UNFINISHED = 256;
const MAX_UNFINISHED_BYTES = 8 << 20;

const strictText = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export class Connection {
  readonly outbox = new Outbox(
    () => this.notify(),
    () => this.sendClose({ code: 1008, reason: "the client reads too slowly" }),
  );
  /** It has sent or been sent a close, or is lost. */
  closing = false;
  closed = false;
  task: Task | undefined = undefined;
  private leaving = false;
  private unfinished = 0;
  private unfinishedBytes = 0;
  private onchange: (() => void)[] = [];

  constructor(private readonly events: Events) {}

  /** Resolves when the connection has closed. Its listeners may go on after that, for as long as a request may. */
  async run(task: Task, waitUntil: (work: Promise<void>) => void): Promise<void> {
    const stream = taskStream(task);
    this.task = task;
    setLasting(task.id, true);
    task.defer(() => this.lose());
    this.outbox.connect(stream);
    this.watch(task, this.events.open(), 0);
    const closure = await this.receive(task, stream).catch(() => LOST);
    this.end();
    setLasting(task.id, false);
    this.watch(task, this.events.close(closure), 0);
    waitUntil(this.until(() => this.unfinished === 0));
  }

  /** Closes after the messages that wait. */
  close(closure: Closure): void {
    if (!this.closing) this.sendClose(closure);
  }

  /** Resolves when the client is not far behind. */
  drained(): Promise<void> {
    return this.until(() => this.closing || this.outbox.waiting <= MAX_UNSENT);
  }

  private sendClose(closure: Closure): void {
    this.closing = true;
    this.outbox.add("C", encodeUtf8(JSON.stringify(closure)));
    this.notify();
  }

  private end(): void {
    this.closing = this.closed = true;
    this.outbox.disconnect();
  }

  /** The module's state may hold the socket, so its listeners hear of the end even after a limit. */
  private lose(): void {
    if (this.closed) return;
    this.onchange = [];
    this.end();
    inBackground(() => this.events.close(LOST));
  }

  private async receive(task: Task, stream: HostStream): Promise<Closure> {
    const pieces: Uint8Array[] = [];
    for (let piece; (piece = await (pieces.length > 0 ? stream.read() : stream.readMarkedText()));) {
      if (typeof piece === "string") {
        if (this.closing || this.leaving) continue;
        this.tell(task, piece.slice(1), piece.length - 1);
        if (!this.hasRoom()) await this.awaitRoom();
        continue;
      }
      const kind = String.fromCharCode(piece[0]);
      const data = piece.subarray(1);
      if (kind === "C") return JSON.parse(decodeUtf8(data)) as Closure;
      if (kind === "G") void this.leave(JSON.parse(decodeUtf8(data)) as Closure);
      if (this.closing || this.leaving) continue;
      pieces.push(data);
      if (kind !== kind.toUpperCase()) continue;
      this.deliver(task, kind, concatBytes(pieces.splice(0)));
      if (!this.hasRoom()) await this.awaitRoom();
    }
    return LOST;
  }

  private deliver(task: Task, kind: string, bytes: Bytes): void {
    let data: string | Bytes = bytes;
    try {
      if (kind === "T") data = strictText.decode(bytes);
    } catch {
      return this.close({ code: 1007, reason: "a text message is not UTF-8" });
    }
    this.tell(task, data, bytes.length);
  }

  private tell(task: Task, data: string | Bytes, size: number): void {
    beginMessage(task.id);
    this.watch(task, this.events.message(data), size);
  }

  private isBusy(): boolean {
    return this.unfinished >= MAX_UNFINISHED || this.unfinishedBytes >= MAX_UNFINISHED_BYTES;
  }

  private hasRoom(): boolean {
    return this.outbox.waiting <= MAX_UNSENT && !this.isBusy();
  }

  /** It waits only for what is unsent now, so that a function which keeps sending still hears its client. */
  private awaitRoom(): Promise<void> {
    const { outbox } = this;
    const goal = outbox.left + outbox.waiting - MAX_UNSENT;
    return this.until(() => this.closing || (outbox.left >= goal && !this.isBusy()));
  }

  /** Holds a listener that returned a promise to the wall clock of a request. */
  private watch(task: Task, results: unknown[], bytes: number): void {
    for (const result of results) {
      if (!(result instanceof Promise)) continue;
      this.unfinished++;
      this.unfinishedBytes += bytes;
      const limit = wallClockMs();
      const deadline = limit > 0 ? new Timer(() => expire(task), limit) : undefined;
      // A rejection passes on to the new promise, and is logged as uncaught.
      void result.finally(() => {
        deadline?.stop();
        this.unfinished--;
        this.unfinishedBytes -= bytes;
        this.notify();
      });
    }
  }

  private async leave(closure: Closure): Promise<void> {
    this.leaving = true;
    await this.until(() => this.unfinished === 0);
    this.close(closure);
  }

  private async until(holds: () => boolean): Promise<void> {
    while (!holds()) await new Promise<void>((resolve) => this.onchange.push(resolve));
  }

  private notify(): void {
    for (const resolve of this.onchange.splice(0)) resolve();
  }
}

function expire(task: Task): void {
  if (task.ended) return;
  timeOut(task.id);
  task.release();
}
