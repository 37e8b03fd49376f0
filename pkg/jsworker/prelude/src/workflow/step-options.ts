// How often a step is tried, for how long, and with what pauses.
import { checkDelay, checkOptions } from "./arguments";
import type { StoredError } from "./errors";

interface Backoff {
  initial: number;
  factor: number;
  max: number;
  /** The share of a pause that may be taken off it at random. */
  jitter: number;
}

export interface StepOptions {
  retries: number;
  timeout?: number;
  backoff?: Backoff;
}

const DEFAULT_BACKOFF: Backoff = { initial: 100, factor: 2, max: 1000, jitter: 0 };
const DEFAULT_CAP = 60_000;

function readBackoff(given: unknown, step: string): Backoff {
  const whose = `the backoff of ${step}`;
  const options = typeof given === "number" ? { initial: given } : given;
  const fields = checkOptions(options, ["initial", "factor", "max", "jitter"], whose);
  const initial = checkDelay(fields.initial ?? DEFAULT_BACKOFF.initial, `\`initial\` in ${whose}`);
  const max = checkDelay(fields.max ?? Math.max(initial, DEFAULT_CAP), `\`max\` in ${whose}`);
  const { factor = DEFAULT_BACKOFF.factor, jitter = 0 } = fields;
  const share = typeof jitter === "boolean" ? Number(jitter) / 2 : jitter;
  if (typeof factor !== "number" || !(factor >= 1)) throw new TypeError(`\`factor\` in ${whose} must be 1 or more`);
  if (typeof share !== "number" || !(share >= 0 && share <= 1)) {
    throw new TypeError(`\`jitter\` in ${whose} must be from 0 to 1, or a boolean`);
  }
  return { initial, factor, max, jitter: share };
}

export function readStepOptions(name: string, retries: number, given: unknown): StepOptions {
  if (given === undefined) return { retries };
  const step = `step ${JSON.stringify(name)}`;
  const { timeout, backoff } = checkOptions(given, ["retries", "timeout", "backoff"], step);
  return {
    retries,
    timeout: timeout === undefined ? undefined : checkDelay(timeout, `the timeout of ${step}`),
    backoff: backoff === undefined ? undefined : readBackoff(backoff, step),
  };
}

/** Returns the pause after a step's latest failure, or undefined if it is not to be tried again. */
export function pauseAfter(
  { retries, backoff = DEFAULT_BACKOFF }: StepOptions,
  failures: number,
  error: StoredError,
  random: () => number,
): number | undefined {
  if (failures > retries || error.final || error.name === "NonRetryableError") return undefined;
  const { initial, factor, max, jitter } = backoff;
  const pause = initial === 0 ? 0 : Math.min(initial * factor ** (failures - 1), max);
  return Math.ceil(jitter > 0 ? pause * (1 - jitter * random()) : pause);
}
