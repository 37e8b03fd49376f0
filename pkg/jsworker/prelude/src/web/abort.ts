import { currentTask, type Task } from "../core/task";
import { later } from "./clock";
import { DOMException } from "./dom-exception";
import { defineEventHandlers, Event, EventTarget, fire, registerOnAbort } from "./events";
import { defineInterface, hasBrand, INTERNAL, registerBrand, requireInternal, toSequence, toUnsigned } from "./webidl";

const MAX_DELAY = 2 ** 31 - 1;

// A signal holds its dependents weakly, or one in a module's state would grow with every request.
// They are kept, for their listeners' sake, while both it and the task that made them last.
const keptDependents = new WeakMap<Task, WeakMap<AbortSignal, AbortSignal[]>>();

function keep(source: AbortSignal, dependent: AbortSignal): void {
  const task = currentTask();
  const bySource = keptDependents.get(task) ?? new WeakMap<AbortSignal, AbortSignal[]>();
  keptDependents.set(task, bySource);
  if (!bySource.get(source)?.push(dependent)) bySource.set(source, [dependent]);
}

let abortSignal: (signal: AbortSignal, reason: unknown) => void;
let dependentSignal: (signals: AbortSignal[]) => AbortSignal;
/** Runs `step` ahead of the signal's listeners. The result undoes that. */
let onAbort: (signal: AbortSignal, step: () => void) => () => void;

export class AbortSignal extends EventTarget {
  #reason: unknown;
  #steps: Set<() => void> | undefined;
  #sources: AbortSignal[] | undefined;
  #dependents: WeakRef<AbortSignal>[] = [];
  #pruneAt = 64;

  constructor(token: unknown = undefined) {
    requireInternal(token);
    super();
  }

  static abort(reason: unknown = undefined): AbortSignal {
    const signal = new AbortSignal(INTERNAL);
    abortSignal(signal, reason);
    return signal;
  }

  static any(signals: unknown): AbortSignal {
    const list = toSequence(signals, "The argument of AbortSignal.any");
    if (!list.every((signal) => hasBrand("AbortSignal", signal))) {
      throw new TypeError("AbortSignal.any takes only AbortSignals");
    }
    return dependentSignal(list as AbortSignal[]);
  }

  static timeout(milliseconds: unknown): AbortSignal {
    const delay = Math.min(
      toUnsigned(milliseconds, Number.MAX_SAFE_INTEGER, "The delay of AbortSignal.timeout"),
      MAX_DELAY,
    );
    const signal = new AbortSignal(INTERNAL);
    later(delay, () => abortSignal(signal, new DOMException("The operation timed out", "TimeoutError")));
    return signal;
  }

  get aborted(): boolean {
    return this.#reason !== undefined;
  }

  get reason(): unknown {
    return this.#reason;
  }

  throwIfAborted(): void {
    if (this.#reason !== undefined) throw this.#reason;
  }

  #addDependent(dependent: AbortSignal): void {
    if (this.#dependents.push(new WeakRef(dependent)) >= this.#pruneAt) {
      this.#dependents = this.#dependents.filter((reference) => reference.deref()?.aborted === false);
      this.#pruneAt = 64 + 2 * this.#dependents.length;
    }
    keep(this, dependent);
  }

  #announce(): void {
    const steps = this.#steps;
    this.#steps = undefined;
    this.#sources = undefined;
    steps?.forEach((step) => step());
    fire(this, new Event("abort"));
  }

  static {
    registerBrand("AbortSignal", (value) => #reason in value);
    abortSignal = (signal, reason = new DOMException("The operation was aborted", "AbortError")) => {
      const affected = [signal, ...signal.#dependents.splice(0).map((reference) => reference.deref())].filter(
        (each): each is AbortSignal => each !== undefined && each.#reason === undefined,
      );
      for (const each of affected) each.#reason = reason;
      for (const each of affected) each.#announce();
    };
    dependentSignal = (signals) => {
      const dependent = new AbortSignal(INTERNAL);
      dependent.#reason = signals.find((signal) => signal.#reason !== undefined)?.reason;
      if (signals.length === 0 || dependent.#reason !== undefined) return dependent;
      dependent.#sources = [...new Set(signals.flatMap((signal) => signal.#sources ?? signal))];
      for (const source of dependent.#sources) source.#addDependent(dependent);
      return dependent;
    };
    onAbort = (signal, step) => {
      const steps = (signal.#steps ??= new Set()).add(step);
      return () => void steps.delete(step);
    };
  }
}

export class AbortController {
  readonly #signal = new AbortSignal(INTERNAL);

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason: unknown = undefined): void {
    abortSignal(this.#signal, reason);
  }
}

export { abortSignal, dependentSignal, onAbort };
registerOnAbort(onAbort);
defineEventHandlers(AbortSignal, ["abort"]);
defineInterface(AbortSignal, "AbortSignal", ["aborted", "reason"]);
defineInterface(AbortController, "AbortController", ["signal"]);
