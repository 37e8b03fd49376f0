import type { Lifetimes } from "./types.js";

/** The program that is PID 1 in each sandbox, and keeps its deadlines when `selfStop` is on. */
export const WATCHDOG = "nativesandbox-agent";

export type Deadlines = Required<Lifetimes>;

export const DEFAULT_DEADLINES: Deadlines = { idleTimeoutMs: 300_000, maxLifetimeMs: 3_600_000, stopGraceMs: 10_000 };

export function deadlinesOf(asked: Lifetimes, defaults: Deadlines): Deadlines {
  return {
    idleTimeoutMs: asked.idleTimeoutMs ?? defaults.idleTimeoutMs,
    maxLifetimeMs: asked.maxLifetimeMs ?? defaults.maxLifetimeMs,
    stopGraceMs: asked.stopGraceMs ?? defaults.stopGraceMs,
  };
}

/** A quarter of the shortest deadline, from a second to an hour. */
export function sweepPeriod({ idleTimeoutMs, maxLifetimeMs }: Deadlines): number {
  const shortest = Math.min(idleTimeoutMs || Infinity, maxLifetimeMs || Infinity);
  return Math.max(1000, Math.min(shortest / 4, 3_600_000));
}

/** What this process knows of one sandbox's use. */
export class Activity {
  inFlight = 0;
  /** Those that this process keeps for it, as of its last `create` or `update`. */
  deadlines?: Deadlines;

  async during<Result>(work: () => Promise<Result>): Promise<Result> {
    this.inFlight++;
    try {
      return await work();
    } finally {
      this.inFlight--;
    }
  }
}
