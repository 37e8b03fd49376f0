// Exceptions and rejections that nobody handled.
import { load, native } from "./native";
import { type Runner, settings } from "./program";
import { blamedTask, type Task } from "./task";

/** Sees an uncaught error first, and returns true if it has dealt with it. `promise` is set for a rejection. */
export type Interceptor = (error: unknown, promise: Promise<unknown> | undefined) => boolean;

const interceptors: Interceptor[] = [];
const unhandled = new Map<Promise<unknown>, { reason: unknown; task: Task; context: unknown }>();
const reported = new WeakSet<Promise<unknown>>();
const handledLate: Promise<unknown>[] = [];
let onHandledLate: ((promise: Promise<unknown>) => void) | undefined;
let cachedRunner: Runner | undefined;

export function runner(): Runner {
  return (cachedRunner ??= load<Runner>(settings().runner));
}

/** For the `error` and `unhandledrejection` events, and process's. */
export function interceptUncaught(interceptor: Interceptor): void {
  interceptors.push(interceptor);
}

/** Reports what a callback threw. */
export function reportUncaught(error: unknown, task = blamedTask(), promise?: Promise<unknown>): void {
  try {
    if (interceptors.some((intercept) => intercept(error, promise))) return;
  } catch (thrown) {
    error = thrown;
  }
  runner().uncaught(error, task, promise !== undefined);
}

/** For process's `rejectionHandled` event. */
export function watchLateHandlers(callback: (promise: Promise<unknown>) => void): void {
  onHandledLate = callback;
}

export function trackRejection(promise: Promise<unknown>, handled: boolean, reason: unknown): void {
  if (!handled) unhandled.set(promise, { reason, task: blamedTask(), context: native.contextValue() });
  else if (reported.delete(promise)) handledLate.push(promise);
  else unhandled.delete(promise);
}

/**
 * Reports the rejections that are still unhandled now that no microtask is left, each in the context in which it
 * happened. Returns whether there was anything to report.
 */
export function reportRejections(): boolean {
  if (unhandled.size === 0 && handledLate.length === 0) return false;
  for (const promise of handledLate.splice(0)) onHandledLate?.(promise);
  // What a listener rejects waits for the next round, since a microtask may yet handle it.
  for (const [promise, { reason, task, context }] of Array.from(unhandled)) {
    if (!unhandled.delete(promise)) continue;
    reported.add(promise);
    native.setContext(task.id, context);
    reportUncaught(reason, task, promise);
  }
  return true;
}
