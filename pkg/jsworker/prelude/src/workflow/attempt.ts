// One attempt at a step. It works on a fork of the files and holds back its entries, so that a failure leaves nothing.
import type { Level } from "../core/output";
import { contextValue, setContextValue } from "../core/task";
import type { Alarm, Alarms } from "./alarms";
import { type Changes, type FileRequest, fileResult, type Tree } from "./files";
import type { Entry, Host } from "./host";
import { LEFTOVER_GRACE_MS, MAX_LATE_OPERATIONS, reportable } from "./leftovers";
import type { Scope, Step } from "./scope";
import { restoreError, restoreValue, type StoredError, type StoredValue, storeError, storeValue } from "./values";

export type Outcome =
  | { ok: true; value: StoredValue; held: Entry[]; changes: Changes | undefined; unfinished: string[] | undefined }
  | { ok: false; error: StoredError };

/** What an attempt shares with those nested in it. */
export interface Surroundings {
  host: Host;
  alarms: Alarms;
  random: () => number;
}

/** The pause before the next attempt: 100 ms, doubling to 1 s. */
export function retryDelay(failures: number): number {
  return Math.min(100 * 2 ** (failures - 1), 1000);
}

export function consoleEntry(level: Level, message: string): Entry {
  return { op: "op_console", result: { level, message: `${message}\n` } };
}

export function beginEntry({ name }: Step): Entry {
  return { op: "op_step_begin", name, result: { step: name } };
}

export function failureEntry({ name }: Step, op: "op_step_complete" | "op_step_retry", error: StoredError): Entry {
  return { op, name, is_error: true, result: { step: name, error } };
}

export function successEntry({ name }: Step, value: StoredValue, unfinished?: string[]): Entry {
  return { op: "op_step_complete", name, result: { step: name, ...value, unfinished } };
}

/** What code gets that a step left running when it ended. */
const never = (): Promise<never> => new Promise(() => {});

export class Attempt implements Scope {
  readonly #around: Surroundings;
  readonly #tree: Tree;
  readonly #held: Entry[] = [];
  readonly #alarms = new Set<Alarm>();
  readonly #nested = new Set<Attempt>();
  /** The nested steps that have no outcome yet, and those that the others left without one. */
  readonly #unfinished = new Set<{ name: string }>();
  #open = true;
  #returned = false;
  #lateSteps = 0;
  #openSteps = 0;

  constructor(around: Surroundings, files: Tree) {
    this.#around = around;
    this.#tree = files.fork();
  }

  /** Runs the body in this scope. It never rejects. */
  run(step: Step): Promise<Outcome> {
    const outer = contextValue();
    setContextValue(this);
    const outcome = this.#run(step);
    setContextValue(outer);
    return outcome;
  }

  async #run({ name, body }: Step): Promise<Outcome> {
    try {
      const value = storeValue(await body(), `the result of step ${JSON.stringify(name)}`);
      this.#returned = true;
      if (this.#openSteps > 0) await this.#finishLeftovers();
      const unfinished = reportable(Array.from(this.#unfinished, (step) => step.name));
      return { ok: true, value, held: this.#held, changes: this.#tree.changes(), unfinished };
    } catch (error) {
      return { ok: false, error: storeError(error) };
    } finally {
      this.#close();
    }
  }

  /** Waits for the nested steps that the body did not wait for. */
  async #finishLeftovers(): Promise<void> {
    const { alarms } = this.#around;
    const endAt = alarms.now() + LEFTOVER_GRACE_MS;
    // An alarm rings after those already set for its moment, and only once all the code that can run has run.
    let wakeAt = alarms.now();
    while (this.#openSteps > 0 && wakeAt <= endAt) {
      await this.#pauseUntil(wakeAt);
      wakeAt = this.#nextWake();
    }
  }

  /** When the first sleep or pause in this attempt ends, or Infinity. */
  #nextWake(): number {
    let first = Infinity;
    for (const alarm of this.#alarms) first = Math.min(first, alarm.at);
    for (const nested of this.#nested) first = Math.min(first, nested.#nextWake());
    return first;
  }

  #close(): void {
    if (!this.#open) return;
    this.#open = false;
    this.#tree.drop();
    for (const alarm of this.#alarms) this.#around.alarms.cancel(alarm);
    for (const nested of this.#nested) nested.#close();
  }

  #hold(entry: Entry): void {
    if (this.#open) this.#held.push(entry);
  }

  random(): number {
    return this.#around.random();
  }

  log(level: Level, message: string): void {
    this.#around.host.show(level, message);
    this.#hold(consoleEntry(level, message));
  }

  async file(request: FileRequest): Promise<unknown> {
    if (!this.#open) return never();
    // No replay reads these entries, so they need no results.
    const entry = { op: request.op, name: request.name, result: null };
    try {
      const result = this.#tree.perform(request);
      this.#hold(entry);
      return fileResult(request, result);
    } catch (error) {
      this.#hold({ ...entry, is_error: true, result: { ...storeError(error), stack: undefined } });
      throw error;
    }
  }

  sleep(ms: number): Promise<void> {
    this.#hold({ op: "op_set_timeout", args: { ms }, result: null });
    return this.#pause(ms);
  }

  #pause(ms: number): Promise<void> {
    return this.#pauseUntil(this.#around.alarms.now() + ms);
  }

  #pauseUntil(at: number): Promise<void> {
    if (!this.#open) return never();
    return new Promise((resolve) => {
      const alarm = this.#around.alarms.add(at, () => {
        this.#alarms.delete(alarm);
        resolve();
      });
      this.#alarms.add(alarm);
    });
  }

  /** A nested step rolls back and retries on its own, and commits with the outermost one. */
  async step(step: Step): Promise<unknown> {
    this.#unfinished.add(step);
    if (this.#returned) this.#lateSteps++;
    if (this.#lateSteps > MAX_LATE_OPERATIONS) return never();
    this.#openSteps++;
    try {
      return await this.#tryNested(step);
    } finally {
      this.#openSteps--;
      this.#unfinished.delete(step);
    }
  }

  async #tryNested(step: Step): Promise<unknown> {
    this.#hold(beginEntry(step));
    for (let failures = 1; ; failures++) {
      if (!this.#open) return never();
      const nested = new Attempt(this.#around, this.#tree);
      this.#nested.add(nested);
      const outcome = await nested.run(step);
      this.#nested.delete(nested);
      if (!this.#open) return never();
      const merged = this.#merge(outcome);
      if (merged.ok) {
        for (const entry of merged.held) this.#hold(entry);
        for (const name of merged.unfinished ?? []) this.#unfinished.add({ name });
        this.#hold(successEntry(step, {}));
        return restoreValue(merged.value);
      }
      const last = failures > step.retries;
      this.#hold(
        failureEntry(step, last ? "op_step_complete" : "op_step_retry", {
          name: merged.error.name,
          message: merged.error.message,
        }),
      );
      if (last) throw restoreError(merged.error);
      await this.#pause(retryDelay(failures));
    }
  }

  #merge(outcome: Outcome): Outcome {
    try {
      if (outcome.ok) this.#tree.apply(outcome.changes);
      return outcome;
    } catch (error) {
      return { ok: false, error: storeError(error) };
    }
  }

  wait(): Promise<never> {
    return Promise.reject(
      new Error("hitl.wait cannot be called inside a step, which commits as one unit; call it between steps"),
    );
  }
}
