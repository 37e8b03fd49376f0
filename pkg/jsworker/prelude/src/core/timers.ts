// Timers, which the worker keeps for their task.
import { native } from "./native";
import { op } from "./ops";
import { currentTask, type Task, type Waiter } from "./task";
import { reportUncaught } from "./uncaught";

const startTimer = op<(task: number, waiter: number, delayMs: number) => void>("timer.start");
const stopTimer = op<(waiter: number) => void>("timer.stop");

const MAX_DELAY = 2 ** 31 - 1;

/** A callback that runs later, in the task and with the context value that it was made with. */
export class Timer implements Waiter {
  held = true;
  private readonly task: Task = currentTask();
  private readonly context: unknown = native.contextValue();
  private waiter = 0;

  constructor(
    private readonly callback: () => void,
    private readonly delayMs: number,
    private readonly repeats = false,
  ) {
    this.restart();
  }

  restart(): void {
    this.stop();
    if (this.task.ended) return;
    this.waiter = this.task.addWaiter(this);
    startTimer(this.task.id, this.waiter, this.delayMs);
  }

  stop(): void {
    if (this.task.takeWaiter(this.waiter)) stopTimer(this.waiter);
  }

  setHeld(held: boolean): void {
    this.task.setHeld(this.waiter, held);
    this.held = held;
  }

  settle(): void {
    if (this.repeats) this.restart();
    if (this.context !== undefined) native.setContext(this.task.id, this.context);
    const { callback } = this;
    callback();
  }
}

const numbered = new Map<number, Timer>();
const numbersOf = new WeakMap<Task, Set<number>>();
let lastNumber = 0;

function ownedNumbers(task: Task): Set<number> {
  const known = numbersOf.get(task);
  if (known) return known;
  const owned = new Set<number>();
  numbersOf.set(task, owned);
  task.defer(() => owned.forEach((number) => numbered.delete(number)));
  return owned;
}

function schedule(callback: unknown, delayMs: number, args: unknown[], repeats: boolean): number {
  if (typeof callback === "string") throw new Error("eval() is disabled for security, so a timer takes a function.");
  if (typeof callback !== "function") throw new TypeError("The callback of a timer must be a function");
  const task = currentTask();
  const number = ++lastNumber;
  if (task.ended) {
    task.ondropped?.(task, 1);
    return number;
  }
  const owned = ownedNumbers(task).add(number);
  const fire = (): void => {
    if (!repeats) {
      numbered.delete(number);
      owned.delete(number);
    }
    Reflect.apply(callback, globalThis, args);
  };
  numbered.set(number, new Timer(fire, delayMs, repeats));
  return number;
}

/** The timer behind a number that `setTimeout` returned, while it is pending. */
export function timerOf(number: number): Timer | undefined {
  return numbered.get(number);
}

function clear(handle?: unknown): void {
  // node:timers returns objects, which convert to their numbers.
  const number = Number(handle);
  numbered.get(number)?.stop();
  if (numbered.delete(number)) numbersOf.get(currentTask())?.delete(number);
}

function delayOf(delay: unknown): number {
  const ms = Number(delay);
  return ms >= 1 && ms <= MAX_DELAY ? Math.trunc(ms) : 1;
}

export const timerGlobals = {
  setTimeout: (callback: unknown, delay?: unknown, ...args: unknown[]): number =>
    schedule(callback, delayOf(delay), args, false),
  setInterval: (callback: unknown, delay?: unknown, ...args: unknown[]): number =>
    schedule(callback, delayOf(delay), args, true),
  setImmediate: (callback: unknown, ...args: unknown[]): number => schedule(callback, 0, args, false),
  clearTimeout: (handle?: unknown): void => clear(handle),
  clearInterval: (handle?: unknown): void => clear(handle),
  clearImmediate: (handle?: unknown): void => clear(handle),
  queueMicrotask(callback: unknown): void {
    if (typeof callback !== "function") throw new TypeError("The callback of queueMicrotask must be a function");
    void Promise.resolve().then(() => {
      try {
        callback();
      } catch (error) {
        reportUncaught(error);
      }
    });
  },
};
