// The operations of the workflow's own code, each of which is journaled as it happens.
import type { Level } from "../core/output";
import { Attempt, beginEntry, consoleEntry, failureEntry, type Outcome, retryDelay, successEntry } from "./attempt";
import { type Changes, changesFiles, type FileRequest, fileResult, Tree } from "./files";
import { encodeCommit, type End, type Entry, type Host, type PlacedEntry, type Start } from "./host";
import { reportable } from "./leftovers";
import { randomFrom, seedOfAttempt } from "./random";
import { Halt, Scheduler } from "./scheduler";
import type { Scope, Step } from "./scope";
import { messageOf, restoreError, restoreValue, type StoredError, type StoredValue, storeError } from "./values";

/** A step that has begun. */
interface OpenStep extends Step {
  position: number;
  failures: number;
}

function redo(entry: PlacedEntry, change: () => unknown): void {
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

export class Workflow implements Scope {
  readonly random: () => number;
  readonly #host: Host;
  readonly #start: Start;
  readonly #scheduler: Scheduler;
  readonly #tree = new Tree();
  readonly #waits = new Set<NonNullable<End["waits"]>[number]>();
  #waitsBegun = 0;
  #graceEnds: number | undefined;
  readonly #openSteps = new Set<OpenStep>();
  /** The nested steps that committed steps left unfinished. */
  readonly #leftInSteps = new Set<string>();
  #failedStep: { step: OpenStep; error: unknown; position: number } | undefined;

  constructor(host: Host, start: Start) {
    this.#host = host;
    this.#start = start;
    this.#scheduler = new Scheduler(host, {
      suspension: () => this.#suspension(),
      hasOpenSteps: () => this.#openSteps.size > 0,
      unfinishedSteps: () => reportable([...Array.from(this.#openSteps, (step) => step.name), ...this.#leftInSteps]),
    });
    this.random = randomFrom(start.seed);
    this.#scheduler.wake();
  }

  complete(result: unknown): void {
    this.#scheduler.end({ status: "completed", result });
  }

  fail(thrown: unknown, code = "exception"): void {
    const failed = this.#failedStep;
    const step =
      failed && failed.error === thrown && failed.position === this.#host.length ? failed.step.name : undefined;
    const { message, stack } = storeError(thrown);
    // The stack is shown in place of the message.
    const telling = code === "exception" && stack?.includes(message);
    this.#scheduler.end({ status: "failed", error: { code, message, stack: telling ? stack : undefined, step } });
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
        if (entry.is_error) {
          return this.#scheduler.deliver(entry.position, () => reject(restoreError(entry.result as StoredError)));
        }
        if (replayed && changesFiles(request)) redo(entry, () => this.#tree.perform(request));
        this.#scheduler.deliver(entry.position, () => resolve(fileResult(request, entry.result)));
      };
      this.#scheduler.ask({ op, name, perform, begin });
    });
  }

  sleep(ms: number): Promise<unknown> {
    const op = "op_set_timeout";
    const perform = (): Entry => ({ op, result: null, args: { ms, until: this.#scheduler.alarms.now() + ms } });
    return new Promise((resolve) => {
      const begin = ({ position, args }: PlacedEntry): void => {
        const { until } = args as { until: number };
        this.#expectAt(position, until, { op: "op_timer_fired", result: null }, () => resolve(undefined));
      };
      this.#scheduler.ask({ op, perform, begin });
    });
  }

  wait(request: unknown): Promise<unknown> {
    const op = "op_hitl_wait";
    const ordinal = this.#waitsBegun++;
    const taskId = `${this.#start.taskPrefix}${ordinal}`;
    return new Promise((resolve) => {
      const begin = ({ position, args }: PlacedEntry): void => {
        const wait = { taskId, ordinal, request: args };
        const answer = this.#start.answers[ordinal];
        this.#waits.add(wait);
        // An answer races with sleeps by when it was given, not by when the run heard of it.
        const at = answer && Date.parse(answer.resolvedAt);
        this.#expectAt(position, at, { op: "op_hitl_resolve", name: taskId, result: answer }, (outcome) => {
          this.#waits.delete(wait);
          this.#graceEnds = undefined;
          resolve(outcome);
        });
      };
      this.#scheduler.ask({ op, perform: () => ({ op, args: request, result: { taskId, ordinal } }), begin });
    });
  }

  /** Expects one outcome. If the journal lacks it, it is `outcome`, and comes at the time `at`. */
  #expectAt(ref: number, at: number | undefined, outcome: Entry, settle: (result: unknown) => void): void {
    const scheduler = this.#scheduler;
    scheduler.expect(ref, {
      goLive() {
        if (at !== undefined) scheduler.alarms.add(at, () => scheduler.conclude({ ...outcome, ref }));
      },
      accept({ position, result }) {
        scheduler.deliver(position, () => settle(result));
        return true;
      },
    });
  }

  step(asked: Step): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const begin = ({ position }: PlacedEntry): void => {
        const step = { ...asked, position, failures: 0 };
        this.#openSteps.add(step);
        this.#scheduler.expect(position, {
          goLive: () => this.#attempt(step),
          accept: (entry, replayed) => {
            if (entry.op !== "op_step_complete") {
              step.failures = entry.op === "op_step_retry" ? step.failures + 1 : 0;
              return false;
            }
            this.#openSteps.delete(step);
            const { unfinished = [] } = entry.result as { unfinished?: string[] };
            for (const name of unfinished) this.#leftInSteps.add(name);
            if (replayed) redo(entry, () => this.#tree.apply(entry.args as Changes | undefined, true));
            this.#scheduler.deliver(entry.position, () => this.#settleStep(step, entry, resolve, reject));
            return true;
          },
        });
      };
      this.#scheduler.ask({ op: "op_step_begin", name: asked.name, perform: () => beginEntry(asked), begin });
    });
  }

  #settleStep(
    step: OpenStep,
    entry: PlacedEntry,
    resolve: (value: unknown) => void,
    reject: (error: unknown) => void,
  ): void {
    if (!entry.is_error) return resolve(restoreValue(entry.result as StoredValue));
    const error = restoreError((entry.result as { error: StoredError }).error);
    this.#failedStep = { step, error, position: entry.position };
    reject(error);
  }

  #attempt(step: OpenStep): void {
    const random = randomFrom(seedOfAttempt(this.#start.seed, step.position, step.failures));
    void new Attempt({ host: this.#host, alarms: this.#scheduler.alarms, random }, this.#tree)
      .run(step)
      .then((outcome) => this.#scheduler.whenQuiet(() => this.#commitStep(step, outcome)));
  }

  #commitStep(step: OpenStep, outcome: Outcome): void {
    if (!outcome.ok) return this.#failAttempt(step, outcome.error);
    const held = outcome.held.map((entry) => ({ ...entry, within: step.position }));
    const success = successEntry(step, outcome.value, outcome.unfinished);
    const entry = { ...success, ref: step.position, args: outcome.changes };
    let encoded: string;
    try {
      encoded = encodeCommit([...held, entry]);
      this.#tree.apply(outcome.changes); // concurrent steps may each fit the quota, and not fit it together
    } catch (error) {
      return this.#failAttempt(step, storeError(error));
    }
    this.#scheduler.conclude(entry, held, encoded);
  }

  #failAttempt(step: OpenStep, error: StoredError): void {
    const { alarms } = this.#scheduler;
    const last = step.failures >= step.retries;
    this.#scheduler.conclude({
      ...failureEntry(step, last ? "op_step_complete" : "op_step_retry", error),
      ref: step.position,
    });
    if (!last) alarms.add(alarms.now() + retryDelay(step.failures), () => this.#attempt(step));
  }

  /** Decides whether an idle run stays for its next alarm. */
  #suspension(): End | undefined {
    const { alarms } = this.#scheduler;
    const { skipSleeps, waitGraceMs, suspendAfterMs } = this.#start;
    const wakeAt = alarms.next()?.at;
    const waits = [...this.#waits];
    if (wakeAt === undefined) return waits.length > 0 ? { status: "waitingHuman", waits } : undefined;
    const delay = wakeAt - alarms.now();
    if (skipSleeps) alarms.skip(delay);
    if (skipSleeps || this.#openSteps.size > 0) return undefined; // a step would lose its work
    if (waits.length > 0) {
      this.#graceEnds ??= alarms.now() + waitGraceMs;
      if (wakeAt > this.#graceEnds) return { status: "waitingHuman", waits, wakeAt };
    }
    return waits.length === 0 && suspendAfterMs > 0 && delay > suspendAfterMs
      ? { status: "running", wakeAt }
      : undefined;
  }
}
