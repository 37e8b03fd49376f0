// What the global timers return: Node's handles. Each also converts to a number, which is what the Web's timers give.
import { harden } from "./harden";
import { op } from "./ops";
import { IMMEDIATELY, notAFunction, Timer } from "./timers";

type Callback = (...args: unknown[]) => unknown;

const MAX_DELAY = 2 ** 31 - 1;
const DISPOSE: unique symbol = (Symbol as unknown as { dispose: never }).dispose;

const now = op<() => number>("clock.now");

/** The pending handles whose numbers have been asked for. */
const numbered = new Map<number, Timeout | Immediate>();
let lastNumber = 0;

function checkCallback(callback: unknown): Callback {
  if (typeof callback === "string") {
    const error = new Error("eval() is disabled for security, so a timer takes a function.");
    throw Object.assign(error, { code: "ERR_INVALID_ARG_TYPE" });
  }
  if (typeof callback !== "function") throw notAFunction();
  return callback as Callback;
}

function delayOf(delay: unknown): number {
  const ms = (delay as number) * 1;
  return ms >= 1 && ms <= MAX_DELAY ? ms : 1;
}

function handleOf(given: unknown): unknown {
  return typeof given === "number" || typeof given === "string" ? numbered.get(Number(given)) : given;
}

// The members that start with an underscore are Node's, and libraries read them.
export class Timeout {
  _idleTimeout: number;
  _onTimeout: Callback | null;
  _repeat: number | null;
  _destroyed = false;
  readonly #args: unknown[];
  readonly #timer: Timer;
  readonly #number = ++lastNumber;
  #converted = false;
  /** Whether it was refreshed in its own callback. */
  #refreshed = false;

  constructor(callback: unknown, delay: unknown, args: unknown[], repeats: boolean) {
    this._onTimeout = checkCallback(callback);
    this._idleTimeout = delayOf(delay);
    this._repeat = repeats ? this._idleTimeout : null;
    this.#args = args;
    this.#timer = new Timer(() => this.#fire(), Math.trunc(this._idleTimeout));
  }

  static clear(given: unknown): void {
    const handle = handleOf(given);
    if (handle instanceof this) handle.close();
  }

  ref(): this {
    this.#timer.setHeld(true);
    return this;
  }

  unref(): this {
    this.#timer.setHeld(false);
    return this;
  }

  hasRef(): boolean {
    return this.#timer.held;
  }

  /** Starts the wait again, also after the timer has fired, but not after it was cleared. */
  refresh(): this {
    if (!this._onTimeout) return this;
    this._destroyed = false;
    this.#refreshed = true;
    this.#timer.restart();
    if (this.#converted) numbered.set(this.#number, this);
    return this;
  }

  close(): this {
    this._onTimeout = null;
    this._idleTimeout = -1;
    this.#timer.stop();
    this.#end();
    return this;
  }

  [DISPOSE](): void {
    this.close();
  }

  [Symbol.toPrimitive](): number {
    if (!this.#converted) {
      this.#converted = true;
      this.#timer.lose = () => this.#end();
      if (!this._destroyed) numbered.set(this.#number, this);
    }
    return this.#number;
  }

  toJSON(): number {
    return Number(this);
  }

  #fire(): void {
    const began = this._repeat === null ? 0 : now();
    this.#refreshed = false;
    try {
      if (this._onTimeout) Reflect.apply(this._onTimeout, this, this.#args);
    } finally {
      if (this._repeat && this._onTimeout && this._idleTimeout !== -1) {
        // The time that the callback took counts as waiting.
        this.#timer.restart(Math.max(Math.trunc(this._repeat) - Math.trunc(now() - began), 0));
      } else if (!this.#refreshed) {
        this.#end();
      }
    }
  }

  #end(): void {
    this._destroyed = true;
    numbered.delete(this.#number);
  }
}

export class Immediate {
  _onImmediate: Callback | null;
  _destroyed = false;
  readonly #timer: Timer;
  readonly #number = ++lastNumber;

  constructor(callback: unknown, args: unknown[]) {
    const run = checkCallback(callback);
    this._onImmediate = run;
    this.#timer = new Timer(() => {
      this.#end();
      Reflect.apply(run, this, args);
    }, IMMEDIATELY);
  }

  static clear(given: unknown): void {
    const handle = handleOf(given);
    if (handle instanceof this) handle[DISPOSE]();
  }

  ref(): this {
    this.#timer.setHeld(true);
    return this;
  }

  unref(): this {
    this.#timer.setHeld(false);
    return this;
  }

  hasRef(): boolean {
    return this.#timer.held && !this._destroyed;
  }

  [DISPOSE](): void {
    this.#timer.stop();
    this.#end();
  }

  [Symbol.toPrimitive](): number {
    this.#timer.lose ??= () => this.#end();
    if (!this._destroyed) numbered.set(this.#number, this);
    return this.#number;
  }

  #end(): void {
    this._onImmediate = null;
    this._destroyed = true;
    numbered.delete(this.#number);
  }
}

harden([Timeout, Immediate]);
