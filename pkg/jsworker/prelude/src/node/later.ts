// When callbacks run.
import { queueTick } from "../core/ticks";
import { Timer } from "../core/timers";
import { type Callback, checkFunction } from "./errors";

export const PROMISIFIED = Symbol.for("nodejs.util.promisify.custom");
export const { dispose: DISPOSE, asyncDispose: ASYNC_DISPOSE } = Symbol as unknown as Record<string, symbol>;

export function nextTick(callback: unknown, ...args: unknown[]): void {
  queueTick(checkFunction(callback), args);
}

/** Runs a callback in a later turn, as the end of real I/O would. */
export function soon(callback: Callback, ...args: unknown[]): void {
  void new Timer(() => callback(...args), 0);
}

/** Whether an error is about the arguments of a call, which Node throws rather than passes to the callback. */
function isMisuse(error: unknown): boolean {
  const code = String((error as { code?: unknown } | undefined)?.code);
  return /^ERR_(((CRYPTO|FS|BROTLI|ZSTD)_)?INVALID_|INCOMPATIBLE_|ZLIB_INIT|OUT_OF_RANGE|UNKNOWN_ENCODING)/.test(code);
}

/**
 * Makes the callback form of a synchronous function. `results` says what follows the error in the callback's
 * arguments.
 */
export function withCallback<Args extends unknown[], Result>(
  run: (...args: Args) => Result,
  results = (result: Result, _args: Args): unknown[] => (result === undefined ? [] : [result]),
  callbackName = "callback",
): (...args: unknown[]) => void {
  return (...args) => {
    while (args.length > 0 && args.at(-1) === undefined) args.pop();
    const callback = checkFunction(args.pop(), callbackName);
    let outcome: unknown[];
    try {
      outcome = [null, ...results(run(...(args as Args)), args as Args)];
    } catch (error) {
      if (isMisuse(error)) throw error;
      outcome = [error];
    }
    soon(callback, ...outcome);
  };
}

/** Passes a promise's outcome to a callback, whose own exceptions are then uncaught ones. */
export function settleInto<T>(
  promise: Promise<T>,
  callback: Callback,
  results = (value: T): unknown[] => [value],
): void {
  promise.then(
    (value) => nextTick(callback, null, ...results(value)),
    (error: unknown) => nextTick(callback, error),
  );
}
