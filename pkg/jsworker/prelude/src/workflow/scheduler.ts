// What makes a run repeat. The journal holds the operations that the workflow asked for, and between
// them the outcomes that it was given. It is given one result a turn, and only when it has nothing else to do,
// so what it asks for next depends on the journal alone: a replay takes the same turns in the same order.
import { setContextValue } from "../core/task";
import { IMMEDIATELY, Timer } from "../core/timers";
import { Alarms } from "./alarms";
import type { End, Entry, Failure, Host, PlacedEntry } from "./host";
import { LEFTOVER_GRACE_MS, MAX_LATE_OPERATIONS } from "./leftovers";
import { Queue } from "./queue";
import { CancelledError } from "./errors";
import { messageOf } from "./values";

/** Something that the workflow asked for. */
export interface Operation {
  op: string;
  name?: string;
  /** Does it for the first time. */
  perform(): Entry;
  /** Carries on from its entry, which is new or replayed. */
  begin(entry: PlacedEntry, replayed: boolean): void;
}

/** An operation that is waiting for its outcome. */
export interface Pending {
  /** Starts on the outcome, once the journal is known not to have it. */
  goLive(): void;
  /** Takes an entry that refers to it, and returns true if that is its last. */
  accept(entry: PlacedEntry, replayed: boolean): boolean;
  /** Gives up on the outcome, because the invocation is cancelled. */
  abandon(reason: Error): void;
  reject(reason: unknown): void;
}

/** What the scheduler asks of the workflow that it drives. */
export interface Progress {
  /** Is asked when only time or a message can move the run on, and may end it. */
  suspension(): End | undefined;
  hasOpenSteps(): boolean;
  /** Says why nothing can move the run on. */
  deadlock(): End;
  /** Returns how a run ends whose workflow has returned, given what it left behind. */
  conclusion(end: End): End;
}

/** Ends the run from within the scheduler. */
export class Halt extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

function describe({ op, name }: { op: string; name?: string }): string {
  return name ? `${op} ${JSON.stringify(name)}` : op;
}

function mismatch(entry: PlacedEntry, code: string): Halt {
  const found = `at position ${entry.position} the journal has ${describe(entry)}, but the code ${code}`;
  const remedy = "The journal is unchanged; restore the code, or start a new invocation";
  return new Halt("determinism-violation", `determinism violation: ${found}. ${remedy}`);
}

/** Changes the files as a replayed entry says. */
export function redo(entry: PlacedEntry, change: () => unknown): void {
  try {
    change();
  } catch (error) {
    const remedy = "run it with the VFS limits and the code that it began with";
    throw new Halt(
      "determinism-violation",
      `the files cannot be rebuilt at position ${entry.position}: ${messageOf(error)}; ${remedy}`,
    );
  }
}

// The longest that a timer of the worker's runs. Waking now and then also notices a change to the system's clock.
const MAX_TIMER = 60_000;

// How often a run looks at steps that are calling the outside, which may get stuck without telling it.
const WHILE_BUSY = 250;

export class Scheduler {
  readonly alarms = new Alarms(() => this.wake());
  /** What operations were rejected with, once the invocation has been cancelled. */
  cancellation: Error | undefined;
  hasDeliveredFailure = false;
  readonly #host: Host;
  readonly #progress: Progress;
  readonly #asked = new Queue<Operation>();
  readonly #results = new Queue<{ position: number; deliver: () => void }>();
  readonly #outcomes = new Queue<() => void>();
  readonly #pending = new Map<number, Pending>();
  readonly #unstarted = new Set<Pending>();
  #timer: Timer | undefined;
  #awake = false;
  #matching = false;
  #end: End | undefined;
  #over = false;
  #cancelWanted = false;
  #lateOperations = 0;
  #leftoversEndAt: number | undefined;

  constructor(host: Host, progress: Progress) {
    this.#host = host;
    this.#progress = progress;
    host.onprogress = () => this.wake();
  }

  ask(operation: Operation): void {
    if (this.#over) return;
    if (this.#end) this.#lateOperations++;
    this.#asked.push(operation);
    this.#guard(() => this.#match()); // at once, so that a log line gets out even if this turn never ends
    this.wake();
  }

  /** Hands the workflow a result, in a turn of its own, once the entry at `position` is durable. */
  deliver(position: number, deliver: () => void): void {
    this.#results.push({ position, deliver });
  }

  /** Likewise hands it a failure. */
  deliverFailure(position: number, reject: () => void): void {
    this.deliver(position, () => {
      this.hasDeliveredFailure = true;
      reject();
    });
  }

  cancel(): void {
    this.#cancelWanted = true;
  }

  expect(position: number, pending: Pending): void {
    this.#pending.set(position, pending);
    this.#unstarted.add(pending);
  }

  /** Has `journal` called when it is the turn of another outcome. */
  whenQuiet(journal: () => void): void {
    this.#outcomes.push(journal);
    this.wake();
  }

  /** Journals an outcome, as one unit with the entries that lead to it. */
  conclude(outcome: Entry, held: Entry[] = [], encoded?: string): void {
    this.#accept({ ...outcome, position: this.#host.commit([...held, outcome], encoded) }, false);
  }

  /** A failure ends the run after this turn. A result waits for the steps that are still open. */
  end(end: End): void {
    if (!this.#end || (end.error && !this.#end.error)) this.#end = end;
    this.wake();
  }

  wake(): void {
    if (this.#awake || this.#over) return;
    this.#awake = true;
    this.#setTimer(IMMEDIATELY);
  }

  /** A timer runs only when no microtask is left, which is when the workflow is quiet. */
  #setTimer(delayMs: number): void {
    this.#timer?.stop();
    this.#timer = new Timer(() => {
      this.#awake = false;
      this.#timer = undefined;
      setContextValue(undefined);
      this.alarms.refresh();
      this.#guard(() => this.#turn());
      this.alarms.refresh();
    }, delayMs);
    this.#timer.setHeld(false); // so that it does not make the host look busy
  }

  #guard(action: () => void): void {
    try {
      action();
    } catch (error) {
      const failure: Failure = { code: error instanceof Halt ? error.code : "exception", message: messageOf(error) };
      this.#finish({ status: "failed", error: failure });
    }
  }

  #finish(end: End): void {
    this.#over = true;
    this.#timer?.stop();
    const returned = end === this.#end && !end.error;
    const last = returned ? this.#progress.conclusion(end) : end;
    if (last.error?.code !== "determinism-violation" && !this.#host.replaying) this.#host.goLive();
    this.#host.end({ ...last, tidy: !last.error && !last.unfinishedSteps && !this.#host.busy });
  }

  #turn(): void {
    if (this.#over || !this.#match()) return;
    if (this.#end?.error) return this.#failIfReplayed(this.#end, this.#end.error);
    if (this.#end && this.#mustStop()) return this.#finish(this.#end);
    while (!this.#results.peek() && this.#host.replaying) {
      const entry = this.#host.take();
      if (!entry) return;
      this.#accept(entry, true);
    }
    const result = this.#results.peek();
    if (!result) return this.#liveTurn();
    if (result.position > this.#host.durable) return this.#host.sendPostponed();
    this.#results.take();
    result.deliver();
    this.wake();
  }

  /** Gives each operation its entry. False means that the history has yet to arrive. */
  #match(): boolean {
    // An operation ran the workflow's code, such as a getter, and that asked for another.
    if (this.#matching) return false;
    this.#matching = true;
    try {
      for (let operation; (operation = this.#asked.peek()); this.#asked.take()) {
        if (!this.#host.replaying) {
          const entry = operation.perform();
          operation.begin({ ...entry, position: this.#host.commit([entry]) }, false);
          continue;
        }
        const entry = this.#host.take();
        if (!entry) return false;
        if (entry.op !== operation.op || (entry.name ?? "") !== (operation.name ?? "")) {
          throw mismatch(entry, `asked for ${describe(operation)}`);
        }
        operation.begin(entry, true);
      }
      return true;
    } finally {
      this.#matching = false;
    }
  }

  #accept(entry: PlacedEntry, replayed: boolean): void {
    if (entry.op === "op_cancel") return this.#acceptCancel(entry.position);
    const { ref = 0 } = entry;
    const pending = this.#pending.get(ref);
    if (!pending) throw mismatch(entry, this.#end ? "returned" : "asked for nothing and is waiting");
    if (!pending.accept(entry, replayed)) return;
    this.#pending.delete(ref);
    this.#unstarted.delete(pending);
  }

  /** Rejects each operation in progress. Those that are asked for later, as in a `finally` block, run as usual. */
  #acceptCancel(position: number): void {
    const reason = new CancelledError("the invocation was cancelled");
    this.cancellation = reason;
    for (const pending of this.#pending.values()) {
      pending.abandon(reason);
      this.deliver(position, () => pending.reject(reason));
    }
    this.#pending.clear();
    this.#unstarted.clear();
  }

  #failIfReplayed(end: End, failure: Failure): void {
    if (!this.#host.replaying) return this.#finish(end);
    const entry = this.#host.take();
    if (entry) throw mismatch(entry, `failed (${failure.message})`);
  }

  /** Whether a workflow that has returned stops here, whatever it has left running. */
  #mustStop(): boolean {
    if (this.#host.replaying) return false;
    return this.#host.completedHere || this.#lateOperations > MAX_LATE_OPERATIONS;
  }

  /** Whether any step that the workflow left open can still get further within its grace. */
  #leftoversCanGoOn(): boolean {
    if (!this.#progress.hasOpenSteps()) return false;
    this.#leftoversEndAt ??= this.alarms.now() + LEFTOVER_GRACE_MS;
    if (this.#unstarted.size > 0 || this.#outcomes.peek()) return true;
    if (this.#host.busy && this.alarms.now() < this.#leftoversEndAt) return true;
    const alarm = this.alarms.next();
    return alarm !== undefined && alarm.at <= this.#leftoversEndAt;
  }

  #liveTurn(): void {
    if (this.#host.behind) return;
    this.#host.goLive();
    if (this.#end && !this.#leftoversCanGoOn()) return this.#finish(this.#end);
    const next = this.#nextEvent();
    if (!next) return this.#idle();
    next();
    this.wake();
  }

  #nextEvent(): (() => void) | undefined {
    if (this.#cancelWanted && !this.cancellation && !this.#end) {
      // Steps that have just finished keep their work.
      return this.#outcomes.take() ?? (() => this.conclude({ op: "op_cancel", result: null }));
    }
    if (this.#unstarted.size > 0) return () => this.#startPending();
    return this.#outcomes.take() ?? this.alarms.takeDue()?.ring;
  }

  #startPending(): void {
    const starting = [...this.#unstarted];
    this.#unstarted.clear();
    for (const pending of starting) pending.goLive();
  }

  #idle(): void {
    this.#host.sendPostponed();
    if (this.#host.looking) return; // its answer wakes the run
    const { busy } = this.#host;
    const end = busy ? undefined : this.#progress.suspension();
    if (end) return this.#finish(end);
    const alarm = this.alarms.next();
    if (!alarm && !busy) return this.#finish(this.#progress.deadlock());
    this.alarms.refresh();
    const delay = Math.ceil((alarm?.at ?? Infinity) - this.alarms.now());
    this.#setTimer(Math.min(Math.max(delay, 0), busy ? WHILE_BUSY : MAX_TIMER));
  }
}
