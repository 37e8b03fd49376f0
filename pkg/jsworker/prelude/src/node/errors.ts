// Errors with Node's codes.
import { inspect } from "../core/format";

export type CodedError = Error & { code: string };

export function coded(code: string, message: string, Type: new (message: string) => Error = Error): CodedError {
  return Object.assign(new Type(message), { code });
}

const brief = (value: unknown): string => inspect(value, { depth: -1, maxStringLength: 40 });

export function invalidType(name: string, expected: string, value: unknown): CodedError {
  return coded(
    "ERR_INVALID_ARG_TYPE",
    `The "${name}" argument must be ${expected}. Received ${brief(value)}`,
    TypeError,
  );
}

export function invalidValue(name: string, rule: string, value: unknown): CodedError {
  return coded("ERR_INVALID_ARG_VALUE", `The argument '${name}' ${rule}. Received ${brief(value)}`, TypeError);
}

export function aborted(reason: unknown): CodedError {
  return Object.assign(new Error("The operation was aborted", { cause: reason }), {
    name: "AbortError",
    code: "ABORT_ERR",
  });
}

export function checkInteger(value: unknown, name: string, min = 0, max = Number.MAX_SAFE_INTEGER): number {
  if (typeof value !== "number") throw invalidType(name, "of type number", value);
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw coded(
    "ERR_OUT_OF_RANGE",
    `The value of "${name}" is out of range. It must be an integer from ${min} to ${max}. Received ${value}`,
    RangeError,
  );
}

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
