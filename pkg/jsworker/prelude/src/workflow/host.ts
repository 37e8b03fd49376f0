// A run's line to the host, which keeps the journal. The other side is internal/workflow/protocol.go.
import type { Level } from "../core/output";
import { type HostStream, taskStream } from "../core/stream";
import { setHeld, type Task } from "../core/task";
import { Queue } from "./queue";
import type { Seed } from "./random";

/** journal.Entry. */
export interface Entry {
  op: string;
  result: unknown;
  is_error?: boolean;
  name?: string;
  args?: unknown;
  ref?: number;
  within?: number;
  snapshot?: string;
  message?: number;
  at?: number;
}

export interface PlacedEntry extends Entry {
  position: number;
}

export interface Answer {
  resolvedAt: string;
}

/** Something that was sent to the invocation. */
export interface Message {
  number: number;
  kind: "signal" | "answer" | "child" | "cancel";
  name: string;
  value: unknown;
  at: number;
}

/** What the host says after the history. */
interface News {
  durable?: number;
  messages?: Message[];
  crowded?: boolean;
  looked?: number;
}

export interface Start {
  /** Load the module and report its schema and tests, but do not call it. */
  describe: boolean;
  now: number;
  seed: Seed;
  /** Is the same in each run of this invocation, and in no other's. */
  digest: string;
  input?: unknown;
  inputIsValid: boolean;
  /** By the ordinal of their wait. */
  answers: Record<number, Answer | undefined>;
  /** In a test, what stands for children, by their workflows. */
  childResults: Record<string, unknown> | null;
  /** The journal's length, and how many of its entries will follow. */
  length: number;
  replayed: number;
  /** How many messages will follow those. */
  unread: number;
  /** The journal is that of a run that completed, or was cancelled. */
  completed: boolean;
  /** The code is not that of the journal's last run, so the host wants to know once it has replayed. */
  moving: boolean;
  /** How long to stay for sleeps while a human or a signal is awaited. */
  waitGraceMs: number;
  /** A longer sleep than this suspends the run. Zero means that none does. */
  suspendAfterMs: number;
  skipSleeps: boolean;
}

export interface Failure {
  code: string;
  message: string;
  stack?: string;
  step?: string;
}

export interface End {
  status: "completed" | "failed" | "cancelled" | "waitingHuman" | "waiting" | "running";
  result?: unknown;
  error?: Failure;
  waits?: { taskId: string; ordinal: number; request: unknown }[];
  signals?: string[];
  children?: string[];
  wakeAt?: number;
  unfinishedSteps?: string[];
  /** It leaves nothing running in the isolate. */
  tidy?: boolean;
}

const MAX_COMMIT = 32 * 2 ** 20;

/** Encodes entries for `commit`, or throws if there is too much of them. */
export function encodeCommit(entries: Entry[]): string {
  const text = JSON.stringify(entries).slice(1, -1);
  if (text.length > MAX_COMMIT) {
    throw new RangeError(
      `one operation or step may journal ${MAX_COMMIT / 2 ** 20} MiB of values, files and logs; split this one up`,
    );
  }
  return text;
}

export class Host {
  /** The position of the last entry, and of the last that is known to be durable. */
  length: number;
  durable: number;
  /** Other invocations are waiting for a worker. */
  crowded = false;
  /** Called when there is more history, or any news. */
  onprogress = (): void => {};
  onmessage = (_message: Message): void => {};

  readonly #task: Task;
  readonly #stream: HostStream;
  readonly #completedLength: number | undefined;
  readonly #outbox = new Queue<string>();
  #blocked = false;
  #ending = false;
  #page: PlacedEntry[] = [];
  #unreplayed: number;
  #unread: number;
  #heard = 0;
  /** The times up to which it has asked for the messages, and has been given them. */
  #askedUpTo = 0;
  #lookedUpTo = 0;
  #moving: boolean;
  #reading = false;
  readonly #postponed: string[] = [];

  constructor(task: Task, start: Start) {
    this.#task = task;
    this.#stream = taskStream(task);
    this.length = this.durable = start.length;
    this.#unreplayed = start.replayed;
    this.#unread = start.unread;
    this.#moving = start.moving;
    this.#completedLength = start.completed ? start.length : undefined;
    this.#read();
  }

  get replaying(): boolean {
    return this.#unreplayed > 0;
  }

  /** Messages that were sent before this run began have yet to arrive. */
  get behind(): boolean {
    return this.#unread > 0;
  }

  /** It has asked for messages, and the host has yet to answer. */
  get looking(): boolean {
    return this.#askedUpTo > this.#lookedUpTo;
  }

  /** Something other than this line is in progress, such as a fetch. */
  get busy(): boolean {
    return this.#task.holds > 0;
  }

  /** An earlier run completed with the journal as it stands. */
  get completedHere(): boolean {
    return this.length === this.#completedLength;
  }

  /** Takes the next entry to replay, unless it has yet to arrive. */
  take(): PlacedEntry | undefined {
    const entry = this.#page.pop();
    if (entry) this.#unreplayed--;
    if (this.#page.length === 0) this.#read();
    return entry;
  }

  /** Says, if the host asked, that the code has matched the whole journal. */
  goLive(): void {
    if (this.#moving) this.#send(`{"replayed":true}`);
    this.#moving = false;
  }

  /** Journals entries as one unit, and returns the position of the last. */
  commit(entries: Entry[], encoded = encodeCommit(entries)): number {
    this.goLive();
    this.#postponed.push(encoded);
    // Nothing waits for the beginning of a step, so that of a quick one shares the write of its outcome.
    if (entries[0].op !== "op_step_begin" || entries.length > 1) this.sendPostponed();
    return (this.length += entries.length);
  }

  sendPostponed(): void {
    if (this.#postponed.length > 0) this.#send(`{"commit":[${this.#postponed.splice(0).join()}]}`);
  }

  /** Shows a step's console line now, whether or not the step will commit. */
  show(level: Level, message: string): void {
    this.sendPostponed();
    this.#send(JSON.stringify({ show: { level, message } }));
  }

  /** Lets the sandbox stop, since a long wait begins. */
  rest(): void {
    this.#send(`{"rest":true}`);
  }

  /** Ends the run with no outcome. The host reads nothing after this. */
  stopForGrant(): void {
    this.sendPostponed();
    this.#send(`{"needsGrant":true}`);
  }

  /** Whether every message from before a past time has arrived. If not, it asks for them. */
  hasHeardUpTo(time: number): boolean {
    if (time <= this.#lookedUpTo) return true;
    if (time > this.#askedUpTo) this.#send(JSON.stringify({ look: time }));
    this.#askedUpTo = Math.max(time, this.#askedUpTo);
    return false;
  }

  acceptInput(value: unknown): void {
    this.#send(JSON.stringify({ input: value }));
  }

  end(end: End): void {
    this.sendPostponed();
    this.#send(JSON.stringify({ end: { ...end, heard: this.#heard } }));
    this.#ending = true;
    this.#flush();
  }

  /** History comes a page at a time, so that a journal need not fit in the heap. News follows it. */
  #read(): void {
    if (this.#reading) return;
    this.#reading = true;
    const arrival = this.#stream.readText();
    setHeld(arrival, false);
    arrival.then((text) => {
      if (text === null || this.#task.ended) return this.#task.finish();
      this.#reading = false;
      const message = JSON.parse(text) as PlacedEntry[] | News;
      if (Array.isArray(message)) this.#page = message.toReversed();
      else this.#hear(message);
      this.onprogress();
    }, this.#abandon);
  }

  #hear({ durable = this.durable, messages = [], crowded = this.crowded, looked = this.#lookedUpTo }: News): void {
    this.#lookedUpTo = looked;
    this.durable = durable;
    this.crowded = crowded;
    for (const message of messages) {
      this.#unread--;
      this.#heard = message.number;
      this.onmessage(message);
    }
    this.#read();
  }

  #send(message: string): void {
    if (this.#ending) return;
    this.#outbox.push(message);
    this.#flush();
  }

  #flush(): void {
    while (!this.#blocked) {
      const message = this.#outbox.take();
      if (message === undefined) return this.#ending ? this.#task.finish() : undefined;
      this.#blocked = !this.#stream.write(message);
      if (this.#blocked) this.#stream.drained().then(this.#unblock, this.#abandon);
    }
  }

  readonly #unblock = (): void => {
    this.#blocked = false;
    this.#flush();
    this.onprogress();
  };

  readonly #abandon = (): void => this.#task.finish();
}
