// The queue of `process.nextTick`. As in Node, an event runs its callback, then all ticks, then all microtasks, and
// those two again until both are done. Only then are rejections reported.
import { native } from "./native";
import { currentTask, type Task } from "./task";
import { reportRejections, reportUncaught } from "./uncaught";

interface Tick {
  callback: (...args: unknown[]) => unknown;
  args: unknown[];
  task: Task;
  context: unknown;
  next: Tick | undefined;
}

// A limit may stop the code at any point, and the ticks of other tasks must still be here then.
let first: Tick | undefined;
let last: Tick | undefined;
let onQuiet: (() => void) | undefined;

export function queueTick(callback: Tick["callback"], args: unknown[]): void {
  const tick: Tick = { callback, args, task: currentTask(), context: native.contextValue(), next: undefined };
  if (first && last) {
    last.next = tick;
  } else {
    first = tick;
    native.callAfterMicrotasks();
  }
  last = tick;
}

export function runTicks(): void {
  while (first) {
    const { callback, args, task, context, next } = first;
    first = next;
    if (!next) last = undefined;
    if (task.lost) continue;
    native.setContext(task.id, context);
    try {
      callback(...args);
    } catch (error) {
      reportUncaught(error);
    }
  }
}

/** Calls back at the end of this event, when no tick, microtask or rejection is left. */
export function whenQuiet(callback: () => void): void {
  onQuiet = callback;
  native.callAfterMicrotasks();
}

/** Does the next thing that had to wait for the microtasks, and asks to be called again after those that it queues. */
export function afterMicrotasks(): void {
  if (first) {
    runTicks();
    native.callAfterMicrotasks();
  } else if (reportRejections()) {
    runTicks();
    native.callAfterMicrotasks();
  } else {
    const callback = onQuiet;
    onQuiet = undefined;
    callback?.();
  }
}
