// node:timers and node:timers/promises. Unlike the globals, these return objects with `ref` and `unref`.
import { timerGlobals, timerOf } from "../core/timers";
import type { AbortSignal } from "../web/abort";
import { aborted } from "./errors";
import { PROMISIFIED } from "./later";

type Start = (callback: unknown, ...rest: unknown[]) => number;
type Options = { signal?: AbortSignal; ref?: boolean };

const { clearTimeout, clearInterval, clearImmediate } = timerGlobals;

class Timeout {
  readonly #start: () => number;
  #number: number;
  #held = true;

  constructor(start: () => number) {
    this.#start = start;
    this.#number = start();
  }

  ref(): this {
    return this.#hold(true);
  }

  unref(): this {
    return this.#hold(false);
  }

  hasRef(): boolean {
    return this.#held;
  }

  refresh(): this {
    this.close();
    this.#number = this.#start();
    return this.#hold(this.#held);
  }

  close(): this {
    clearTimeout(this.#number);
    return this;
  }

  [Symbol.toPrimitive](): number {
    return this.#number;
  }

  #hold(held: boolean): this {
    this.#held = held;
    timerOf(this.#number)?.setHeld(held);
    return this;
  }
}

function wait(start: Start, delay: unknown, value: unknown, { signal, ref = true }: Options = {}): Promise<unknown> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw aborted(signal.reason);
    const cancel = (): void => (clearTimeout(number), reject(aborted(signal?.reason)));
    const number = start(() => (signal?.removeEventListener("abort", cancel), resolve(value)), delay);
    signal?.addEventListener("abort", cancel);
    timerOf(number)?.setHeld(ref);
  });
}

export const promises = {
  setTimeout: (delay?: unknown, value?: unknown, options?: Options): Promise<unknown> =>
    wait(timerGlobals.setTimeout, delay, value, options),
  setImmediate: (value?: unknown, options?: Options): Promise<unknown> =>
    wait(timerGlobals.setImmediate, undefined, value, options),
  async *setInterval(delay?: unknown, value?: unknown, options?: Options): AsyncGenerator<unknown> {
    for (;;) yield await promises.setTimeout(delay, value, options);
  },
  scheduler: {
    wait: (delay?: unknown, options?: Options): Promise<unknown> => promises.setTimeout(delay, undefined, options),
    yield: (): Promise<unknown> => promises.setImmediate(),
  },
};

const handled =
  (start: Start) =>
  (callback: unknown, ...rest: unknown[]): Timeout =>
    new Timeout(() => start(callback, ...rest));

export const setTimeout = Object.assign(handled(timerGlobals.setTimeout), { [PROMISIFIED]: promises.setTimeout });
export type { Timeout };

export default {
  setTimeout,
  setInterval: handled(timerGlobals.setInterval),
  setImmediate: Object.assign(handled(timerGlobals.setImmediate), { [PROMISIFIED]: promises.setImmediate }),
  clearTimeout,
  clearInterval,
  clearImmediate,
  promises,
};
