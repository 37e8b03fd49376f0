// Checks of what a workflow passes to the API.
import { asJson } from "./values";

const MAX_NAME = 4096;

/** The longest sleep, pause or timeout: 100 years. */
export const MAX_DELAY = 100 * 365.25 * 24 * 3600 * 1000;

/** Makes an operation reject where it would throw. */
export function rejecting<Args extends unknown[]>(
  operation: (...args: Args) => Promise<unknown>,
): (...args: Args) => Promise<unknown> {
  return (...args) => {
    try {
      return operation(...args);
    } catch (error) {
      return Promise.reject(error);
    }
  };
}

export function checkName(name: unknown, what: string): string {
  if (typeof name !== "string") throw new TypeError(`${what} must be a string`);
  if (name.length > MAX_NAME) throw new RangeError(`${what} is over the limit of ${MAX_NAME} characters`);
  return (name as string & { toWellFormed(): string }).toWellFormed(); // as the journal will give it back
}

export function checkDelay(ms: unknown, what: string): number {
  if (typeof ms === "number" && ms >= 0 && ms <= MAX_DELAY) return Math.ceil(ms);
  throw new TypeError(`${what} must be a number of milliseconds, from 0 to 100 years`);
}

/** Refuses an option that is not known, which would otherwise be ignored in silence. */
export function checkOptions<Key extends string>(
  options: unknown,
  known: readonly Key[],
  whose: string,
): Partial<Record<Key, unknown>> {
  if (options === undefined || options === null) return {};
  const choice = `the options are ${known.join(", ")}`;
  if (typeof options !== "object") throw new TypeError(`the options of ${whose} must be an object; ${choice}`);
  const unknown = Object.keys(options).find((key) => !known.includes(key as Key));
  if (unknown === undefined) return options;
  throw new TypeError(`${whose} has the unknown option ${JSON.stringify(unknown)}; ${choice}`);
}

/** Returns a value as JSON would carry it. */
export function checkJson(value: unknown, what: string, maxMiB: number): unknown {
  const stored = asJson(value, what);
  if (JSON.stringify(stored ?? null).length <= maxMiB * 2 ** 20) return stored;
  throw new RangeError(`${what} is over the limit of ${maxMiB} MiB`);
}
