// node:timers, whose functions are the global ones, and node:timers/promises.
import { timerGlobals } from "../core/timers";
import type { AbortSignal } from "../web/abort";
import { aborted, invalidType } from "./errors";

type Options = { signal?: AbortSignal; ref?: boolean };

const { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval, clearImmediate } = timerGlobals;

function checkOptions(delay: unknown, options: Options): Options {
  if (delay !== undefined && typeof delay !== "number") throw invalidType("delay", "of type number", delay);
  if (typeof options !== "object" || options === null) throw invalidType("options", "of type object", options);
  const { signal, ref = true } = options;
  if (signal !== undefined && (typeof signal !== "object" || signal === null || !("aborted" in signal))) {
    throw invalidType("options.signal", "an instance of AbortSignal", signal);
  }
  if (typeof ref !== "boolean") throw invalidType("options.ref", "of type boolean", ref);
  if (signal?.aborted) throw aborted(signal.reason);
  return { signal, ref };
}

function wait(
  start: (callback: () => void, delay: unknown) => { unref(): unknown },
  clear: (handle: unknown) => void,
  delay: unknown,
  value: unknown,
  options: Options = {},
): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const { signal, ref } = checkOptions(delay, options);
    const cancel = (): void => {
      clear(handle);
      reject(aborted(signal?.reason));
    };
    const handle = start(() => {
      signal?.removeEventListener("abort", cancel);
      resolve(value);
    }, delay);
    signal?.addEventListener("abort", cancel, { once: true });
    if (!ref) handle.unref();
  });
}

/** The interval runs on while its reader is busy, and no turn is missed. */
async function* repeat(delay?: unknown, value?: unknown, options: Options = {}): AsyncGenerator<unknown> {
  const { signal, ref } = checkOptions(delay, options);
  let due = 0;
  let wake = (): void => {};
  const handle = setInterval(() => {
    due++;
    wake();
  }, delay);
  const cancel = (): void => {
    clearInterval(handle);
    wake();
  };
  signal?.addEventListener("abort", cancel, { once: true });
  if (!ref) handle.unref();
  try {
    while (!signal?.aborted) {
      if (due === 0) await new Promise<void>((resolve) => (wake = resolve));
      for (; due > 0; due--) yield value;
    }
    throw aborted(signal.reason);
  } finally {
    clearInterval(handle);
    signal?.removeEventListener("abort", cancel);
  }
}

export const promises = {
  setTimeout: (delay?: unknown, value?: unknown, options?: Options): Promise<unknown> =>
    wait(setTimeout, clearTimeout, delay, value, options),
  setImmediate: (value?: unknown, options?: Options): Promise<unknown> =>
    wait(setImmediate, clearImmediate, undefined, value, options),
  setInterval: repeat,
  scheduler: {
    wait: (delay?: unknown, options?: Options): Promise<unknown> => promises.setTimeout(delay, undefined, options),
    yield: (): Promise<unknown> => promises.setImmediate(),
  },
};

export default { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval, clearImmediate, promises };
