// The operations of the workflow's own code, each of which is journaled as it happens.
import type { Level } from "../core/output";
import { consoleEntry } from "./entries";
import { causesOf, restoreError, type StoredError, storeError } from "./errors";
import { changesFiles, emptyTree, type FileRequest, fileResult } from "./files";
import type { End, Entry, Host, PlacedEntry, Start } from "./host";
import { randomFrom } from "./random";
import { Rejections } from "./rejections";
import { redo, Scheduler } from "./scheduler";
import type { Scope, Step } from "./scope";
import { Steps } from "./steps";
import { Waits } from "./waits";

/** A sandbox is stopped for a wait that is longer than this. */
const LONG_WAIT_MS = 2000;

const quoted = (names: Iterable<string>): string =>
  [...new Set(names)]
    .slice(0, 10)
    .map((name) => JSON.stringify(name))
    .join(", ");

export class Workflow implements Scope {
  readonly hasRealClock = false;
  readonly random: () => number;
  readonly #host: Host;
  readonly #start: Start;
  readonly #scheduler: Scheduler;
  readonly #steps: Steps;
  readonly #waits: Waits;
  readonly #tree = emptyTree();
  readonly #rejections = new Rejections();
  #graceEnds: number | undefined;

  constructor(host: Host, start: Start, granted: boolean) {
    this.#host = host;
    this.#start = start;
    this.#scheduler = new Scheduler(host, {
      suspension: () => this.#suspension(),
      hasOpenSteps: () => this.#steps.open.size > 0,
      deadlock: () => this.#unhandled() ?? this.#deadlock(),
      conclusion: (end) => this.#unhandled() ?? { ...end, unfinishedSteps: this.#steps.unfinished() },
    });
    this.#steps = new Steps(host, this.#scheduler, start, this.#tree, granted);
    this.#waits = new Waits(host, this.#scheduler, start);
    this.#waits.onsettled = () => (this.#graceEnds = undefined);
    host.onmessage = (message) => (message.kind === "cancel" ? this.#scheduler.cancel() : this.#waits.receive(message));
    this.random = randomFrom(start.seed);
    this.#scheduler.wake();
  }

  complete(result: unknown): void {
    this.#scheduler.end({ status: this.#scheduler.cancellation ? "cancelled" : "completed", result });
  }

  fail(thrown: unknown, code = "exception"): void {
    this.#scheduler.end(this.#isCancellation(thrown) ? { status: "cancelled" } : this.#failure(thrown, code));
  }

  #isCancellation(thrown: unknown): boolean {
    const { cancellation } = this.#scheduler;
    if (!cancellation) return false;
    const errors: unknown[] = thrown instanceof AggregateError ? thrown.errors : [];
    return causesOf(thrown).includes(cancellation) || errors.includes(cancellation);
  }

  #failure(thrown: unknown, code: string): End {
    const { failed } = this.#steps;
    const step = failed && failed.error === thrown && failed.position === this.#host.length ? failed.name : undefined;
    const { message, stack } = storeError(thrown);
    // The stack is shown in place of the message.
    const telling = code === "exception" && stack?.includes(message);
    return { status: "failed", error: { code, message, stack: telling ? stack : undefined, step } };
  }

  uncaught(error: unknown, promise: Promise<unknown> | undefined): void {
    if (this.#isCancellation(error)) return;
    // The code may yet await an operation that has failed, or what follows from one.
    if (promise && this.#scheduler.hasDeliveredFailure) this.#rejections.add(promise, error);
    else this.fail(error);
  }

  #unhandled(): End | undefined {
    const first = this.#rejections.first();
    return first && this.#failure(first.reason, "exception");
  }

  #deadlock(): End {
    const { open, cutShort } = this.#steps;
    let message = "the workflow awaits a promise that nothing can settle: no step, sleep or wait is left to end";
    if (open.size > 0) message += `. These steps are stuck: ${quoted(Array.from(open, (step) => step.name))}`;
    if (cutShort.size > 0) {
      message += `. These had ended, and with them the work that they began: ${quoted(cutShort)}`;
      message += "; share no queue or promise between steps";
    }
    return { status: "failed", error: { code: "deadlock", message } };
  }

  log(level: Level, message: string): void {
    this.#scheduler.ask({ op: "op_console", perform: () => consoleEntry(level, message), begin() {} });
  }

  file(request: FileRequest): Promise<unknown> {
    const { op, name } = request;
    const perform = (): Entry => {
      try {
        return { op, name, result: this.#tree.perform(request) };
      } catch (error) {
        return { op, name, is_error: true, result: storeError(error) };
      }
    };
    return new Promise((resolve, reject) => {
      const begin = (entry: PlacedEntry, replayed: boolean): void => {
        const { position, result } = entry;
        if (entry.is_error) {
          return this.#scheduler.deliverFailure(position, () => reject(restoreError(result as StoredError)));
        }
        if (replayed && changesFiles(request)) redo(entry, () => this.#tree.perform(request));
        this.#scheduler.deliver(position, () => resolve(fileResult(request, result)));
      };
      this.#scheduler.ask({ op, name, perform, begin });
    });
  }

  now(): Promise<number> {
    const scheduler = this.#scheduler;
    return new Promise((resolve) => {
      scheduler.ask({
        op: "op_now",
        perform: () => ({ op: "op_now", result: scheduler.alarms.now() }),
        begin: ({ position, result }) => scheduler.deliver(position, () => resolve(result as number)),
      });
    });
  }

  sleep(end: (now: number) => number): Promise<unknown> {
    return this.#waits.sleep(end);
  }

  wait(request: unknown): Promise<unknown> {
    return this.#waits.human(request);
  }

  waitFor(name: string, timeout: number | undefined): Promise<unknown> {
    return this.#waits.signal(name, timeout);
  }

  child(workflow: string, input: unknown): Promise<unknown> {
    return this.#waits.child(workflow, input);
  }

  step(step: Step): Promise<unknown> {
    return this.#steps.run(step);
  }

  /** Decides whether an idle run stays for its next alarm. */
  #suspension(): End | undefined {
    const { alarms } = this.#scheduler;
    const { skipSleeps, waitGraceMs, suspendAfterMs } = this.#start;
    const wakeAt = alarms.next()?.at;
    const waiting = this.#waiting();
    if (wakeAt === undefined) return waiting;
    const delay = wakeAt - alarms.now();
    if (skipSleeps) alarms.skip(delay);
    if (skipSleeps || this.#steps.running > 0) return undefined; // an attempt would lose its work

    const isServed = suspendAfterMs > 0;
    const givesWay = isServed && (delay > suspendAfterMs || this.#host.crowded);
    if (givesWay) return { status: "running", ...waiting, wakeAt };
    if (waiting && (isServed || this.#steps.open.size === 0)) {
      this.#graceEnds ??= alarms.now() + waitGraceMs;
      if (wakeAt > this.#graceEnds) return { ...waiting, wakeAt };
    }
    if (delay > LONG_WAIT_MS && this.#steps.sandbox.state) this.#host.rest();
    return undefined;
  }

  /** How the run would end if it left now, if it waits for more than time. */
  #waiting(): End | undefined {
    const waits = [...this.#waits.humans];
    const signals = [...new Set(Array.from(this.#waits.signals, ({ name }) => name))];
    const children = [...this.#waits.children];
    if (waits.length + signals.length + children.length === 0) return undefined;
    return { status: waits.length > 0 ? "waitingHuman" : "waiting", waits, signals, children };
  }
}
