// Timers, which the worker keeps for their task.
import { load, native } from "./native";
import { op } from "./ops";
import { currentTask, type Task, type Waiter } from "./task";
import { reportUncaught } from "./uncaught";

const startTimer = op<(task: number, waiter: number, delayMs: number) => void>("timer.start");
const stopTimer = op<(waiter: number) => void>("timer.stop");

/** In place of a delay: after the events that are queued now, and before any timer. */
export const IMMEDIATELY = -1;

/** A callback that runs later, in the task and with the context value that it was made with. */
export class Timer implements Waiter {
  held = true;
  /** Called if the timer is lost with its task. It must not call user code. */
  lose: (() => void) | undefined = undefined;
  private task: Task = currentTask();
  private readonly context: unknown = native.contextValue();
  private waiter = 0;

  constructor(
    private readonly callback: () => void,
    private readonly delayMs: number,
  ) {
    this.restart();
  }

  restart(delayMs = this.delayMs): void {
    this.stop();
    this.task = this.task.owner.ended ? currentTask() : this.task.owner;
    if (this.task.ended) return;
    this.waiter = this.task.addWaiter(this);
    startTimer(this.task.id, this.waiter, delayMs);
  }

  stop(): void {
    if (this.task.owner.takeWaiter(this.waiter)) stopTimer(this.waiter);
  }

  setHeld(held: boolean): void {
    this.task.owner.setHeld(this.waiter, held);
    this.held = held;
  }

  settle(): void {
    if (this.context !== undefined) native.setContext(this.task.owner.id, this.context);
    const { callback } = this;
    callback();
  }
}

interface Handle {
  unref(): unknown;
}

type HandleClass = { new (...args: unknown[]): Handle; clear(handle: unknown): void };
type Handles = { Timeout: HandleClass; Immediate: HandleClass };

let handlesLoaded: Handles | undefined;

// It cannot be in the snapshot, which V8 makes without Symbol.dispose.
const handles = (): Handles => (handlesLoaded ??= load<Handles>("core/timer-handles"));

export const timerGlobals = {
  setTimeout: (callback: unknown, delay?: unknown, ...args: unknown[]): Handle =>
    new (handles().Timeout)(callback, delay, args, false),
  setInterval: (callback: unknown, delay?: unknown, ...args: unknown[]): Handle =>
    new (handles().Timeout)(callback, delay, args, true),
  setImmediate: (callback: unknown, ...args: unknown[]): Handle => new (handles().Immediate)(callback, args),
  clearTimeout: (handle?: unknown): void => handlesLoaded?.Timeout.clear(handle),
  clearInterval: (handle?: unknown): void => handlesLoaded?.Timeout.clear(handle),
  clearImmediate: (handle?: unknown): void => handlesLoaded?.Immediate.clear(handle),
  queueMicrotask(callback: unknown): void {
    if (typeof callback !== "function") throw notAFunction();
    void Promise.resolve().then(() => {
      try {
        callback();
      } catch (error) {
        reportUncaught(error);
      }
    });
  },
};

export function notAFunction(): Error {
  const error = new TypeError('The "callback" argument must be of type function');
  return Object.assign(error, { code: "ERR_INVALID_ARG_TYPE" });
}

for (const name of ["setTimeout", "setImmediate"] as const) {
  Object.defineProperty(timerGlobals[name], Symbol.for("nodejs.util.promisify.custom"), {
    get: () => load<{ promises: Record<string, unknown> }>("node/timers").promises[name],
    enumerable: true,
  });
}
