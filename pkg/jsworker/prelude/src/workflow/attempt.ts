// One attempt at a step. It works on a fork of the files and holds back its entries, so that a failure leaves nothing.
import { load } from "../core/native";
import { op } from "../core/ops";
import type { Level } from "../core/output";
import { currentTask, runAs } from "../core/task";
import type { Alarm, Alarms } from "./alarms";
import { beginEntry, consoleEntry, failureEntry, successEntry } from "./entries";
import { causesOf, restoreError, type StoredError, storeError } from "./errors";
import { type Changes, type FileRequest, fileResult, type Tree } from "./files";
import type { Entry, Host } from "./host";
import { LEFTOVER_GRACE_MS, MAX_LATE_OPERATIONS, reportable } from "./leftovers";
import type { Rejections } from "./rejections";
import { type SandboxState, SandboxTurn } from "./sandbox-turn";
import type { Scope, Step, StepInfo } from "./scope";
import { pauseAfter } from "./step-options";
import { restoreValue, type StoredValue, storeValue } from "./values";
import type * as abortUnit from "../web/abort";

export interface Success {
  ok: true;
  value: StoredValue;
  held: Entry[];
  tree: Tree;
  changes: Changes | undefined;
  sandbox: SandboxState | undefined;
  unfinished: string[] | undefined;
}

export type Outcome = Success | { ok: false; error: StoredError };

/** What an attempt shares with those nested in it. */
export interface Surroundings {
  host: Host;
  alarms: Alarms;
  granted: boolean;
  random: () => number;
  rejections: Rejections;
  /** The names of the steps that ended while work that they had begun was still going on. */
  cutShort: Set<string>;
}

/** What a step starts from: the workflow, or an attempt at the step around it. */
export interface Base {
  readonly tree: Tree;
  readonly sandbox: SandboxTurn;
}

/** How often the end of a step looks at nested steps that are calling the outside. */
const WHILE_BUSY = 10;

/** How many calls a step that has ended refuses. Later ones never settle, which stops a loop that catches. */
const MAX_REFUSALS = 100;

/** Derives a key of the usual length from that of the step around it. */
const nestedKey = op<(outer: string, name: string) => string>("flow.nestedKey");

const never = (): Promise<never> => new Promise(() => {});

class StepEndedError extends Error {}

function causedByEnd(error: unknown): boolean {
  return causesOf(error).some((cause) => cause instanceof StepEndedError);
}

function betweenSteps(what: string): Promise<never> {
  return Promise.reject(
    new Error(`${what} cannot be called inside a step, which commits as one unit; call it between steps`),
  );
}

export class Attempt implements Scope, Base {
  readonly tree: Tree;
  readonly sandbox: SandboxTurn;
  readonly hasRealClock: boolean;
  readonly #around: Surroundings;
  readonly #step: Step;
  readonly #key: string;
  readonly #held: Entry[] = [];
  /** Each with what to do if the attempt ends first. */
  readonly #alarms = new Map<Alarm, (() => void) | undefined>();
  readonly #nested = new Set<Attempt>();
  readonly #namesakes = new Map<string, number>();
  /** The nested steps that have no outcome yet, and those that the others left without one. */
  readonly #unfinished = new Set<{ name: string }>();
  #controller: abortUnit.AbortController | undefined;
  #settle: (outcome: Outcome) => void = () => {};
  #open = true;
  #failed = false;
  #returned = false;
  #abandonsNested = false;
  #lateSteps = 0;
  #openSteps = 0;
  #refusals = 0;

  constructor(around: Surroundings, base: Base, step: Step, idempotencyKey: string) {
    this.#around = around;
    this.#step = step;
    this.#key = idempotencyKey;
    this.tree = base.tree.fork();
    this.sandbox = new SandboxTurn(base.sandbox);
    this.hasRealClock = around.granted;
  }

  /** Runs the body in this scope. It never rejects. After a success, release the sandbox. */
  run(attempt: number): Promise<Outcome> {
    const { name, timeout } = this.#step;
    const outcome = new Promise<Outcome>((resolve) => (this.#settle = resolve));
    if (timeout !== undefined) {
      const message = `step ${JSON.stringify(name)} timed out after ${timeout} ms`;
      const expire = (): void => this.fail(Object.assign(new Error(message), { name: "TimeoutError" }));
      this.#setAlarm(this.#around.alarms.now() + timeout, expire);
    }
    const signalOf = (): object => this.signal;
    const info: StepInfo = {
      idempotencyKey: this.#key,
      attempt,
      get signal() {
        return signalOf();
      },
    };
    void runAs(currentTask(), this, () => this.#run(info));
    return outcome;
  }

  async #run(info: StepInfo): Promise<void> {
    const { name, body } = this.#step;
    try {
      const value = storeValue(await body(info), `the result of step ${JSON.stringify(name)}`);
      this.#returned = true;
      if (this.#openSteps > 0) await this.#finishLeftovers();
      const sandbox = this.sandbox.isUsed ? await this.sandbox.save() : undefined;
      if (!this.#open) return;
      const unfinished = reportable(Array.from(this.#unfinished, (step) => step.name));
      const { tree } = this;
      this.#settle({ ok: true, value, held: this.#held, tree, changes: tree.changes(), sandbox, unfinished });
      this.#close(undefined);
    } catch (error) {
      this.fail(error);
    }
  }

  /** Ends the attempt with an error, whatever its body is doing. */
  fail(error: unknown): void {
    if (!this.#open) return;
    this.#failed = true;
    this.#settle({ ok: false, error: storeError(error) });
    this.#close(error);
    this.sandbox.release(undefined);
  }

  /** Waits for the nested steps that the body did not wait for. */
  async #finishLeftovers(): Promise<void> {
    const { alarms, host } = this.#around;
    const endAt = alarms.now() + LEFTOVER_GRACE_MS;
    // An alarm rings after those already set for its moment, and only once all the code that can run has run.
    let wakeAt = alarms.now();
    while (this.#openSteps > 0 && wakeAt <= endAt) {
      await this.#pauseUntil(wakeAt);
      wakeAt = Math.min(this.#nextWake(), host.busy ? alarms.now() + WHILE_BUSY : Infinity);
    }
    this.#abandonsNested = true;
    for (const nested of this.#nested) nested.fail(this.#ended());
  }

  /** When the first sleep or pause in this attempt ends, or Infinity. */
  #nextWake(): number {
    let first = Infinity;
    for (const alarm of this.#alarms.keys()) first = Math.min(first, alarm.at);
    for (const nested of this.#nested) first = Math.min(first, nested.#nextWake());
    return first;
  }

  #close(reason: unknown): void {
    this.#open = false;
    this.tree.drop();
    for (const [alarm, interrupt] of this.#alarms) {
      this.#around.alarms.cancel(alarm);
      interrupt?.();
    }
    for (const nested of this.#nested) nested.fail(reason ?? this.#ended());
    const controller = this.#controller;
    if (controller) runAs(currentTask(), this, () => controller.abort(reason ?? this.#ended()));
  }

  #ended(): Error {
    const cause = `step ${JSON.stringify(this.#step.name)} has ended, and with it the work that it began`;
    return new StepEndedError(`${cause}; await that work in the step, and share no queue or promise between steps`);
  }

  /** Answers code that the step left running. Another step may be waiting for it, as when they share a queue. */
  #refuse(): Promise<never> {
    this.#around.cutShort.add(this.#step.name);
    return ++this.#refusals > MAX_REFUSALS ? never() : Promise.reject(this.#ended());
  }

  /** Runs `start`, unless the attempt has ended. */
  whileOpen<T>(start: () => Promise<T>): Promise<T> {
    return this.#open ? start() : this.#refuse();
  }

  /** Aborts when the attempt ends, however that is. */
  get signal(): abortUnit.AbortSignal {
    this.#controller ??= new (load<typeof abortUnit>("web/abort").AbortController)();
    if (!this.#open) this.#controller.abort(this.#ended());
    return this.#controller.signal;
  }

  uncaught(error: unknown, promise: Promise<unknown> | undefined): void {
    if (!promise) return this.fail(error);
    // What a failed attempt left is rolled back with it, and what the end of a step cut short is no new failure.
    if (!this.#failed && !causedByEnd(error)) this.#around.rejections.add(promise, error);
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
    if (!this.#open) return this.#refuse();
    // No replay reads these entries, so they need no results.
    const entry = { op: request.op, name: request.name, result: null };
    try {
      const result = this.tree.perform(request);
      this.#hold(entry);
      return fileResult(request, result);
    } catch (error) {
      this.#hold({ ...entry, is_error: true, result: { ...storeError(error), stack: undefined } });
      throw error;
    }
  }

  now(): Promise<number> {
    this.#around.alarms.refresh(); // so that a sleep which follows begins no earlier
    return Promise.resolve(this.#around.alarms.exactly());
  }

  sleep(end: (now: number) => number): Promise<void> {
    const now = this.hasRealClock ? this.#around.alarms.exactly() : this.#around.alarms.now();
    const until = end(now);
    this.#hold({ op: "op_set_timeout", args: { ms: until - now }, result: null });
    return this.#pauseUntil(until);
  }

  #pauseUntil(at: number): Promise<void> {
    if (!this.#open) return this.#refuse();
    return new Promise((resolve) => void this.#setAlarm(at, resolve, () => resolve(this.#refuse())));
  }

  #setAlarm(at: number, ring: () => void, interrupt?: () => void): () => void {
    const { alarms } = this.#around;
    const alarm = alarms.add(at, () => {
      this.#alarms.delete(alarm);
      ring();
    });
    this.#alarms.set(alarm, interrupt);
    return () => {
      if (this.#alarms.delete(alarm)) alarms.cancel(alarm);
    };
  }

  /** Calls back in this scope after a delay, unless the attempt ends first. The result cancels that. */
  after(ms: number, callback: () => void, ondropped?: () => void): () => void {
    const drop = (): void => {
      this.#around.cutShort.add(this.#step.name);
      ondropped?.();
    };
    const ring = (): void => {
      try {
        runAs(currentTask(), this, callback);
      } catch (error) {
        this.fail(error);
      }
    };
    if (this.#open) return this.#setAlarm(this.#around.alarms.exactly() + ms, ring, drop);
    drop();
    return () => {};
  }

  /** A nested step rolls back and retries on its own, and commits with the outermost one. */
  async step(step: Step): Promise<unknown> {
    if (!this.#open) return this.#refuse();
    this.#unfinished.add(step);
    if (this.#returned) this.#lateSteps++;
    if (this.#lateSteps > MAX_LATE_OPERATIONS || this.#abandonsNested) return never();
    this.#openSteps++;
    try {
      return await this.#tryNested(step);
    } finally {
      this.#openSteps--;
      this.#unfinished.delete(step);
    }
  }

  async #tryNested(step: Step): Promise<unknown> {
    const namesakes = this.#namesakes.get(step.name) ?? 0;
    this.#namesakes.set(step.name, namesakes + 1);
    const key = nestedKey(this.#key, `${namesakes} ${step.name}`);
    this.#hold(beginEntry(step));
    for (let number = 1; ; number++) {
      const nested = new Attempt(this.#around, this, step, key);
      this.#nested.add(nested);
      const outcome = await nested.run(number);
      this.#nested.delete(nested);
      if (!this.#open || this.#abandonsNested) {
        nested.sandbox.release(undefined);
        return never();
      }
      const merged = this.#merge(nested, outcome);
      if (merged.ok) {
        for (const entry of merged.held) this.#hold(entry);
        for (const name of merged.unfinished ?? []) this.#unfinished.add({ name });
        this.#hold(successEntry(step, {}));
        return restoreValue(merged.value);
      }
      const { error } = merged;
      const pause = pauseAfter(step, number, error, this.#around.random);
      this.#hold(failureEntry(step, pause === undefined, { name: error.name, message: error.message }));
      if (pause === undefined) throw restoreError(error);
      await this.#pauseUntil(this.#around.alarms.now() + pause);
      if (this.#abandonsNested) return never();
    }
  }

  #merge(nested: Attempt, outcome: Outcome): Outcome {
    if (!outcome.ok) return outcome;
    try {
      this.tree.merge(outcome.tree, outcome.changes);
      nested.sandbox.release(outcome.sandbox);
      return outcome;
    } catch (error) {
      nested.sandbox.release(undefined);
      return { ok: false, error: storeError(error) };
    }
  }

  wait(): Promise<never> {
    return betweenSteps("hitl.wait");
  }

  waitFor(): Promise<never> {
    return betweenSteps("waitFor");
  }

  child(): Promise<never> {
    return betweenSteps("child");
  }
}
