// Errors with Node's codes and messages, and the checks of arguments that throw them.
import { inspect } from "../core/format";
import type { AbortSignal } from "../web/abort";

export type CodedError = Error & { code: string };

function toString(this: CodedError): string {
  return `${this.name} [${this.code}]: ${this.message}`;
}

export function coded(code: string, message: string, Type: new (message: string) => Error = Error): CodedError {
  const error = Object.assign(new Type(message), { code });
  if (!code.startsWith("ERR_")) return error;
  return Object.defineProperty(error, "toString", { value: toString, writable: true, configurable: true });
}

const shorten = (text: string, max: number, kept = max): string =>
  text.length > max ? `${text.slice(0, kept)}...` : text;

/** What follows "Received" in a message about a value of the wrong type. */
export function describeType(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (typeof value === "function") return `function ${value.name}`;
  if (typeof value === "object") {
    return value.constructor?.name ? `an instance of ${value.constructor.name}` : inspect(value, { depth: -1 });
  }
  if (typeof value !== "string") return `type ${typeof value} (${inspect(value)})`;
  const text = shorten(value, 28, 25);
  return `type string (${text.includes("'") ? JSON.stringify(text) : `'${text}'`})`;
}

const roleOf = (name: string): string => (name.includes(".") ? "property" : "argument");

export function invalidType(name: string, expected: string, value: unknown): CodedError {
  const subject = name.endsWith(" argument") ? name : `"${name}" ${roleOf(name)}`;
  return coded(
    "ERR_INVALID_ARG_TYPE",
    `The ${subject} must be ${expected}. Received ${describeType(value)}`,
    TypeError,
  );
}

export function invalidValue(name: string, rule: string, value: unknown): CodedError {
  const shown = shorten(inspect(value), 128);
  return coded("ERR_INVALID_ARG_VALUE", `The ${roleOf(name)} '${name}' ${rule}. Received ${shown}`, TypeError);
}

export function outOfRange(name: string, range: string, value: unknown): CodedError {
  const isLarge = (typeof value === "bigint" || Number.isInteger(value)) && Math.abs(Number(value)) > 2 ** 32;
  const shown = isLarge ? inspect(value).replace(/\B(?=(\d{3})+n?$)/g, "_") : inspect(value);
  const message = `The value of "${name}" is out of range. It must be ${range}. Received ${shown}`;
  return coded("ERR_OUT_OF_RANGE", message, RangeError);
}

export function missingArguments(...names: string[]): CodedError {
  const list = names.map((name) => `"${name}"`).join(" and ");
  return coded("ERR_MISSING_ARGS", `The ${list} argument${names.length > 1 ? "s" : ""} must be specified`, TypeError);
}

export function aborted(reason: unknown): CodedError {
  return Object.assign(new Error("The operation was aborted", { cause: reason }), {
    name: "AbortError",
    code: "ABORT_ERR",
  });
}

export function checkNumber(value: unknown, name: string, min?: number, max?: number): number {
  if (typeof value !== "number") throw invalidType(name, "of type number", value);
  if (min === undefined || (value >= min && value <= (max ?? Infinity))) return value;
  throw outOfRange(name, max === undefined ? `>= ${min}` : `>= ${min} && <= ${max}`, value);
}

export function checkInteger(value: unknown, name: string, min = 0, max = Number.MAX_SAFE_INTEGER): number {
  if (!Number.isInteger(checkNumber(value, name))) throw outOfRange(name, "an integer", value);
  return checkNumber(value, name, min, max);
}

export function checkString(value: unknown, name: string): string {
  if (typeof value !== "string") throw invalidType(name, "of type string", value);
  return value;
}

export function checkBoolean(value: unknown, name: string): boolean {
  if (typeof value !== "boolean") throw invalidType(name, "of type boolean", value);
  return value;
}

export function checkObject<T = Record<string, unknown>>(value: unknown, name: string): T {
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw invalidType(name, "of type object", value);
  }
  return value as T;
}

export function checkArray(value: unknown, name: string): unknown[] {
  if (!Array.isArray(value)) throw invalidType(name, "an instance of Array", value);
  return value;
}

export function checkOneOf<T>(value: unknown, name: string, allowed: readonly T[]): T {
  if (allowed.includes(value as T)) return value as T;
  throw invalidValue(name, `must be one of: ${allowed.map((one) => inspect(one)).join(", ")}`, value);
}

/** Lets undefined through. */
export function checkSignal(signal: unknown, name = "options.signal"): AbortSignal | undefined {
  if (signal === undefined || (typeof signal === "object" && signal !== null && "aborted" in signal)) {
    return signal as AbortSignal | undefined;
  }
  throw invalidType(name, "an instance of AbortSignal", signal);
}

export const { captureStackTrace } = Error as unknown as { captureStackTrace(target: object, above?: unknown): void };

export type Callback = (...args: unknown[]) => unknown;

export function checkFunction(value: unknown, name = "callback"): Callback {
  if (typeof value !== "function") throw invalidType(name, "of type function", value);
  return value as Callback;
}

export function notImplemented(api: string, remedy?: string): CodedError {
  return coded(
    "ERR_NOT_IMPLEMENTED",
    `${api} is not implemented in this runtime profile${remedy ? `; ${remedy}` : ""}`,
  );
}

/** Makes functions, named by a list with spaces, that can be imported and extended but throw when called. */
export function unsupported(owner: string, names: string, remedy?: string): Record<string, () => never> {
  const stub = (name: string): (() => never) =>
    function unsupportedApi() {
      throw notImplemented(`${owner}.${name}`, remedy);
    };
  return Object.fromEntries(
    names
      .trim()
      .split(/\s+/)
      .map((name) => [name, stub(name)]),
  );
}
