// All that the Web APIs of workflows take from time and chance. A workflow replaces it, so that it can replay.
import { op } from "../core/ops";
import { Timer } from "../core/timers";

export interface Sources {
  now(): number;
  later(delayMs: number, callback: () => void): void;
  /** Undefined asks for random text. */
  uniqueText(): string | undefined;
}

const randomUUID = op<() => string>("crypto.randomUUID");

let sources: Sources = {
  now: op<() => number>("clock.now"),
  later: (delayMs, callback) => new Timer(callback, delayMs).setHeld(false),
  uniqueText: () => undefined,
};

export function replaceSources(replacement: Sources): void {
  sources = replacement;
}

/** Calls back after a delay, which keeps no script running. */
export const later = (delayMs: number, callback: () => void): void => sources.later(delayMs, callback);

export const uniqueText = (): string => sources.uniqueText() ?? randomUUID();

/** Milliseconds since the time origin, on a clock that never goes back. */
export const now = (): number => sources.now();

/** When this isolate first asked for the time, in milliseconds since the epoch. */
export const timeOrigin = op<() => number>("clock.origin");
