// A run's line to the host, which keeps the journal. The other side is internal/workflow/protocol.go.
import type { Level } from "../core/output";
import { type HostStream, taskStream } from "../core/stream";
import type { Task } from "../core/task";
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
  at?: number;
}

export interface PlacedEntry extends Entry {
  position: number;
}

export interface Answer {
  resolvedAt: string;
}

export interface Start {
  /** Load the module and report its schema and tests, but do not call it. */
  describe: boolean;
  now: number;
  seed: Seed;
  taskPrefix: string;
  input?: unknown;
  inputIsValid: boolean;
  /** By the ordinal of their wait. */
  answers: Record<number, Answer | undefined>;
  /** The journal's length, and how many of its entries will follow. */
  length: number;
  replayed: number;
  /** The journal is that of a run that completed. */
  completed: boolean;
  /** How long to stay for sleeps while a human is awaited. */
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
  status: "completed" | "failed" | "waitingHuman" | "running";
  result?: unknown;
  error?: Failure;
  waits?: { taskId: string; ordinal: number; request: unknown }[];
  wakeAt?: number;
  unfinishedSteps?: string[];
}

const MAX_COMMIT = 32 * 2 ** 20;

/** Encodes entries for `commit`, or throws if there is too much of them. */
export function encodeCommit(entries: Entry[]): string {
  const text = JSON.stringify({ commit: entries });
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
  /** Called when there is more history, or more is durable. */
  onprogress = (): void => {};

  readonly #task: Task;
  readonly #stream: HostStream;
  readonly #completedLength: number | undefined;
  readonly #outbox = new Queue<string>();
  #blocked = false;
  #ending = false;
  #page: PlacedEntry[] = [];
  #unreplayed: number;
  #reading = false;

  constructor(task: Task, start: Start) {
    this.#task = task;
    this.#stream = taskStream(task);
    this.length = this.durable = start.length;
    this.#unreplayed = start.replayed;
    this.#completedLength = start.completed ? start.length : undefined;
    this.#read();
  }

  get replaying(): boolean {
    return this.#unreplayed > 0;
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

  /** Journals entries as one unit, and returns the position of the last. */
  commit(entries: Entry[], encoded = encodeCommit(entries)): number {
    this.#send(encoded);
    return (this.length += entries.length);
  }

  /** Shows a step's console line now, whether or not the step will commit. */
  show(level: Level, message: string): void {
    this.#send(JSON.stringify({ show: { level, message } }));
  }

  acceptInput(value: unknown): void {
    this.#send(JSON.stringify({ input: value }));
  }

  end(end: End): void {
    this.#send(JSON.stringify({ end }));
    this.#ending = true;
    this.#flush();
  }

  /** History comes a page at a time, so that a journal need not fit in the heap. Acknowledgements follow it. */
  #read(): void {
    if (this.#reading) return;
    this.#reading = true;
    this.#stream.readText().then((text) => {
      if (text === null) return this.#task.finish();
      this.#reading = false;
      const message = JSON.parse(text) as PlacedEntry[] | number;
      if (typeof message === "number") {
        this.durable = message;
        this.#read();
      } else {
        this.#page = message.toReversed();
      }
      this.onprogress();
    }, this.#abandon);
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
  };

  readonly #abandon = (): void => this.#task.finish();
}
