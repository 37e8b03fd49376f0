// The globals that a grant adds. They work in the body of a step, whose result is journaled, and nowhere else.
import { load } from "../core/native";
import { Attempt } from "./attempt";
import { requireGrant } from "./grant";
import { currentScope } from "./scope";
import type * as abortUnit from "../web/abort";
import type * as cryptoUnit from "../web/crypto";
import type * as fetchUnit from "../web/fetch";
import type * as requestUnit from "../web/request";

const MAX_DELAY = 2 ** 31 - 1;

const SUBTLE_METHODS = [
  "decrypt",
  "deriveBits",
  "deriveKey",
  "digest",
  "encrypt",
  "exportKey",
  "generateKey",
  "importKey",
  "sign",
  "unwrapKey",
  "verify",
  "wrapKey",
];

export function currentAttempt(what: string): Attempt {
  const scope = currentScope();
  if (scope instanceof Attempt) return scope;
  throw new Error(`${what} works only inside a step, because a replay could not repeat it; use ctx.step(name, body)`);
}

function fetch(input: unknown, init?: requestUnit.RequestInit): Promise<unknown> {
  const attempt = currentAttempt("fetch");
  return attempt.whileOpen(async () => {
    requireGrant();
    const { followedSignal, Request } = load<typeof requestUnit>("web/request");
    const request = new Request(input, init);
    const own = followedSignal(request);
    const signal = own ? load<typeof abortUnit>("web/abort").dependentSignal([own, attempt.signal]) : attempt.signal;
    return load<typeof fetchUnit>("web/fetch").fetch(request, { signal });
  });
}

/** Cancels each pending timer, by its number. */
const timers = new Map<number, () => void>();
let lastTimer = 0;

function startTimer(what: string, callback: unknown, delay: unknown, args: unknown[]): number {
  const attempt = currentAttempt(what);
  if (typeof callback !== "function") throw new TypeError(`The callback of ${what} must be a function`);
  const ms = Number(delay) >= 0 && Number(delay) <= MAX_DELAY ? Math.ceil(Number(delay)) : 0;
  const repeats = what === "setInterval";
  const number = ++lastTimer;
  const forget = (): void => void timers.delete(number);
  const arm = (): void => void timers.set(number, attempt.after(repeats ? Math.max(ms, 1) : ms, fire, forget));
  const fire = (): void => {
    if (repeats) arm();
    else forget();
    Reflect.apply(callback, globalThis, args);
  };
  arm();
  return number;
}

function clearTimer(number?: unknown): void {
  timers.get(Number(number))?.();
  timers.delete(Number(number));
}

/** Stands for a method of `crypto` or of its `subtle`. Libraries look at those as they load, outside any step. */
function cryptoMethod(name: string, isSubtle: boolean): [string, (...args: unknown[]) => unknown] {
  const method = (...args: unknown[]): unknown => {
    currentAttempt(isSubtle ? `crypto.subtle.${name}` : `crypto.${name}`);
    const { crypto } = load<typeof cryptoUnit>("web/crypto");
    const owner = isSubtle ? crypto.subtle : crypto;
    return Reflect.apply(Reflect.get(owner, name) as () => unknown, owner, args);
  };
  return [name, method];
}

export const grantedGlobals = {
  fetch,
  setTimeout: (callback: unknown, delay?: unknown, ...args: unknown[]): number =>
    startTimer("setTimeout", callback, delay, args),
  setInterval: (callback: unknown, delay?: unknown, ...args: unknown[]): number =>
    startTimer("setInterval", callback, delay, args),
  setImmediate: (callback: unknown, ...args: unknown[]): number => startTimer("setImmediate", callback, 0, args),
  clearTimeout: clearTimer,
  clearInterval: clearTimer,
  clearImmediate: clearTimer,
  crypto: {
    ...Object.fromEntries(["getRandomValues", "randomUUID"].map((name) => cryptoMethod(name, false))),
    subtle: Object.fromEntries(SUBTLE_METHODS.map((name) => cryptoMethod(name, true))),
  },
};

export function forgetTimers(): void {
  timers.clear();
}
