// Exceptions and rejections that nobody handled.
import { load } from "./native";
import { type Runner, settings } from "./program";
import { currentTask, type Task } from "./task";

/** Sees an uncaught error first, and returns true if it has dealt with it. `promise` is set for a rejection. */
export type Interceptor = (error: unknown, promise: Promise<unknown> | undefined) => boolean;

const interceptors: Interceptor[] = [];
const unhandled = new Map<Promise<unknown>, { reason: unknown; task: Task }>();
let cachedRunner: Runner | undefined;

export function runner(): Runner {
  return (cachedRunner ??= load<Runner>(settings().runner));
}

/** For the `error` and `unhandledrejection` events, and process's. */
export function interceptUncaught(interceptor: Interceptor): void {
  interceptors.push(interceptor);
}

/** Reports what a callback threw. */
export function reportUncaught(error: unknown, task = currentTask(), promise?: Promise<unknown>): void {
  try {
    if (interceptors.some((intercept) => intercept(error, promise))) return;
  } catch (thrown) {
    error = thrown;
  }
  runner().uncaught(error, task, promise !== undefined);
}

export function trackRejection(promise: Promise<unknown>, handled: boolean, reason: unknown): void {
  if (handled) unhandled.delete(promise);
  else unhandled.set(promise, { reason, task: currentTask() });
}

/** Reports the rejections that are still unhandled now that no microtask is left. */
export function reportRejections(): void {
  for (const [promise, { reason, task }] of unhandled) {
    unhandled.delete(promise);
    reportUncaught(reason, task, promise);
  }
}
