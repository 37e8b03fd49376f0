// The workflow's own steps: their attempts, the pauses between those, and their commits.
import type { Alarm } from "./alarms";
import { Attempt, type Base, type Outcome, type Success } from "./attempt";
import { beginEntry, failureEntry, successEntry } from "./entries";
import { restoreError, type StoredError, storeError } from "./errors";
import type { Changes, Tree } from "./files";
import { encodeCommit, type Entry, type Host, type PlacedEntry, type Start } from "./host";
import { reportable } from "./leftovers";
import { randomFrom, seedOfAttempt } from "./random";
import { Rejections } from "./rejections";
import { SandboxTurn } from "./sandbox-turn";
import { redo, type Scheduler } from "./scheduler";
import type { Step } from "./scope";
import { pauseAfter } from "./step-options";
import { restoreValue, type StoredValue } from "./values";

/** A step that has begun. */
interface OpenStep extends Step {
  position: number;
  idempotencyKey: string;
  failures: number;
  resolve(value: unknown): void;
  reject(error: unknown): void;
  /** When the pause after its last failure ends. */
  retryAt?: number;
  pause?: Alarm;
  attempt?: Attempt;
}

interface StoredSuccess extends StoredValue {
  unfinished?: string[];
  /** The spec of the sandbox, if the step changed that or its files. */
  sandbox?: object;
}

export class Steps implements Base {
  readonly sandbox = new SandboxTurn(undefined);
  /** The latest step whose failure the workflow was given. */
  failed: { name: string; error: unknown; position: number } | undefined;
  /** How many attempts are under way. */
  running = 0;
  readonly open = new Set<OpenStep>();
  readonly cutShort = new Set<string>();
  /** The nested steps that committed steps left unfinished. */
  readonly #leftInSteps = new Set<string>();
  #begun = 0;

  constructor(
    private readonly host: Host,
    private readonly scheduler: Scheduler,
    private readonly start: Start,
    readonly tree: Tree,
    private readonly granted: boolean,
  ) {}

  unfinished(): string[] | undefined {
    return reportable([...Array.from(this.open, (step) => step.name), ...this.#leftInSteps]);
  }

  run(asked: Step): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const begin = ({ position }: PlacedEntry): void => {
        const idempotencyKey = `${this.start.digest}-${this.#begun++}`;
        const step: OpenStep = { ...asked, position, idempotencyKey, failures: 0, resolve, reject };
        this.open.add(step);
        this.scheduler.expect(position, {
          goLive: () => this.#attemptInTime(step),
          accept: (entry, replayed) => this.#accept(step, entry, replayed),
          abandon: (reason) => this.#abandon(step, reason),
          reject,
        });
      };
      this.scheduler.ask({ op: "op_step_begin", name: asked.name, perform: () => beginEntry(asked), begin });
    });
  }

  #accept(step: OpenStep, entry: PlacedEntry, replayed: boolean): boolean {
    if (entry.op !== "op_step_complete") {
      step.failures = entry.op === "op_step_retry" ? step.failures + 1 : 0;
      step.retryAt = (entry.args as { until?: number } | undefined)?.until;
      return false;
    }
    this.open.delete(step);
    if (entry.is_error) {
      this.scheduler.deliverFailure(entry.position, () => this.#reject(step, entry));
      return true;
    }
    const stored = entry.result as StoredSuccess;
    const sandbox = stored.sandbox && { spec: stored.sandbox, snapshot: entry.snapshot ?? "" };
    for (const name of stored.unfinished ?? []) this.#leftInSteps.add(name);
    if (replayed) redo(entry, () => this.tree.redo(entry.args as Changes | undefined));
    this.scheduler.deliver(entry.position, () => {
      // Only now is the commit durable, so that another step may build on it.
      if (sandbox) this.sandbox.state = sandbox;
      step.attempt?.sandbox.release(undefined);
      step.resolve(restoreValue(stored));
    });
    return true;
  }

  #reject(step: OpenStep, { result, position }: PlacedEntry): void {
    const error = restoreError((result as { error: StoredError }).error);
    this.failed = { name: step.name, error, position };
    step.reject(error);
  }

  #abandon(step: OpenStep, reason: Error): void {
    this.open.delete(step);
    if (step.pause) this.scheduler.alarms.cancel(step.pause);
    step.attempt?.fail(reason);
    step.attempt?.sandbox.release(undefined);
  }

  #attemptInTime(step: OpenStep): void {
    if (step.retryAt === undefined) this.#attempt(step);
    else step.pause = this.scheduler.alarms.add(step.retryAt, () => this.#attempt(step));
  }

  #attempt(step: OpenStep): void {
    const { host, scheduler, granted, cutShort } = this;
    let sequence: (() => number) | undefined;
    const seed = seedOfAttempt(this.start.seed, step.position, step.failures);
    const random = (): number => (sequence ??= randomFrom(seed))();
    const rejections = new Rejections();
    const around = { host, alarms: scheduler.alarms, granted, random, rejections, cutShort };
    const commit = (outcome: Outcome): void => {
      this.running--;
      if (!this.open.has(step)) return;
      const unhandled = rejections.first();
      if (!outcome.ok) return this.#fail(step, outcome.error, random);
      try {
        if (unhandled) throw unhandled.reason;
        this.#succeed(step, outcome);
      } catch (error) {
        this.#fail(step, storeError(error), random);
      }
    };
    this.running++;
    step.attempt = new Attempt(around, this, step, step.idempotencyKey);
    void step.attempt.run(step.failures + 1).then((outcome) => scheduler.whenQuiet(() => commit(outcome)));
  }

  /** Throws, with nothing changed, if the outcome cannot be committed. */
  #succeed(step: OpenStep, { value, held, tree, changes, sandbox, unfinished }: Success): void {
    const inner = held.map((entry) => ({ ...entry, within: step.position }));
    const stored: StoredSuccess = { ...value, unfinished, sandbox: sandbox?.spec };
    const entry: Entry = { ...successEntry(step, stored), ref: step.position, args: changes };
    if (sandbox?.snapshot) entry.snapshot = sandbox.snapshot;
    const encoded = encodeCommit([...inner, entry]);
    this.tree.merge(tree, changes); // concurrent steps may each fit the quota, and not fit it together
    this.scheduler.conclude(entry, inner, encoded);
  }

  #fail(step: OpenStep, error: StoredError, random: () => number): void {
    step.attempt?.sandbox.release(undefined);
    const pause = pauseAfter(step, step.failures + 1, error, random);
    const args = pause === undefined ? undefined : { until: this.scheduler.alarms.now() + pause };
    this.scheduler.conclude({ ...failureEntry(step, pause === undefined, error), ref: step.position, args });
    if (pause !== undefined) this.#attemptInTime(step);
  }
}
