// node:assert and node:assert/strict.
import { inspect } from "../core/format";
import { deepEqual, looselyEqual } from "./deep-equal";
import { type Callback, checkFunction, coded, invalidType, unsupported } from "./errors";

interface Details {
  actual?: unknown;
  expected?: unknown;
  operator?: string;
  message?: unknown;
}

type Outcome = { error: unknown } | undefined;

const show = (value: unknown): string => inspect(value, { depth: 8, sorted: true });

class AssertionError extends Error {
  readonly generatedMessage: boolean;
  readonly code = "ERR_ASSERTION";
  readonly actual: unknown;
  readonly expected: unknown;
  readonly operator: string | undefined;

  constructor({ actual, expected, operator, message }: Details, generated?: string) {
    super(String(message ?? generated ?? `${show(actual)} ${operator} ${show(expected)}`));
    this.generatedMessage = message === undefined || message === null;
    this.actual = actual;
    this.expected = expected;
    this.operator = operator;
  }
}
Object.defineProperty(AssertionError.prototype, "name", {
  value: "AssertionError",
  writable: true,
  configurable: true,
});

function raise(details: Details, generated?: string): never {
  throw details.message instanceof Error ? details.message : new AssertionError(details, generated);
}

function comparison(
  operator: string,
  holds: (actual: unknown, expected: unknown) => boolean,
  claim: string,
  sign: string,
): Callback {
  return (...args) => {
    if (args.length < 2) {
      throw coded("ERR_MISSING_ARGS", 'The "actual" and "expected" arguments must be specified', TypeError);
    }
    const [actual, expected, message] = args;
    if (!holds(actual, expected)) {
      raise(
        { actual, expected, operator, message },
        `Expected ${claim}:\n\n${show(actual)} ${sign} ${show(expected)}\n`,
      );
    }
  };
}

function matches(text: unknown, pattern: unknown): boolean {
  if (!(pattern instanceof RegExp)) throw invalidType("regexp", "an instance of RegExp", pattern);
  return typeof text === "string" && pattern.test(text);
}

/** Whether a thrown value is what a class, a pattern, a predicate or an object of properties asks for. */
function fits(error: unknown, expected: unknown): boolean {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === "function") {
    if (expected.prototype !== undefined && error instanceof expected) return true;
    return (
      expected !== Error && !Object.prototype.isPrototypeOf.call(Error, expected) && expected.call({}, error) === true
    );
  }
  if (typeof expected !== "object" || expected === null) {
    throw invalidType("error", "a function, an object or a RegExp", expected);
  }
  const wanted = expected instanceof Error ? { ...expected, name: expected.name, message: expected.message } : expected;
  if (typeof error !== "object" || error === null) return false;
  return Object.entries(wanted).every(([key, value]) => {
    const actual = (error as Record<string, unknown>)[key];
    return (value instanceof RegExp && matches(actual, value)) || (key in error && deepEqual(actual, value, true));
  });
}

function expectError(operator: string, noun: string, outcome: Outcome, expected?: unknown, message?: unknown): void {
  if (typeof expected === "string") [expected, message] = [undefined, expected];
  if (!outcome) {
    raise({
      expected,
      operator,
      message: message instanceof Error ? message : `Missing expected ${noun}${message ? `: ${String(message)}` : "."}`,
    });
  }
  if (expected === undefined || fits(outcome.error, expected)) return;
  raise(
    { actual: outcome.error, expected, operator, message },
    `Expected the ${noun} to match ${show(expected)}. Received:\n\n${show(outcome.error)}\n`,
  );
}

function expectNoError(operator: string, noun: string, outcome: Outcome, expected?: unknown, message?: unknown): void {
  if (typeof expected === "string") [expected, message] = [undefined, expected];
  if (!outcome) return;
  if (expected !== undefined && !fits(outcome.error, expected)) throw outcome.error;
  const actualMessage = String((outcome.error as Error | undefined)?.message);
  raise(
    { actual: outcome.error, expected, operator },
    `Got unwanted ${noun}${message ? `: ${String(message)}` : "."}\nActual message: "${actualMessage}"`,
  );
}

function attempt(block: unknown): Outcome {
  const run = checkFunction(block, "fn");
  try {
    run();
    return undefined;
  } catch (error) {
    return { error };
  }
}

async function settle(block: unknown): Promise<Outcome> {
  const promise: unknown = typeof block === "function" ? block() : block;
  if (typeof (promise as Promise<unknown> | undefined)?.then !== "function") {
    throw invalidType("promiseFn", "a Promise or a function that returns one", promise);
  }
  return Promise.resolve(promise).then(
    () => undefined,
    (error: unknown) => ({ error }),
  );
}

function ok(value?: unknown, message?: unknown): void {
  if (!value) {
    raise({ actual: value, expected: true, operator: "==", message }, "The expression evaluated to a falsy value");
  }
}

const methods = {
  AssertionError,
  ok,
  fail: (message?: unknown): never => raise({ operator: "fail", message }, "Failed"),
  equal: comparison("==", looselyEqual, "values to be loosely equal", "!="),
  notEqual: comparison("!=", (a, b) => !looselyEqual(a, b), "values to be loosely unequal", "=="),
  strictEqual: comparison("strictEqual", Object.is, "values to be strictly equal", "!=="),
  notStrictEqual: comparison("notStrictEqual", (a, b) => !Object.is(a, b), "values to be strictly unequal", "==="),
  deepEqual: comparison("deepEqual", (a, b) => deepEqual(a, b, false), "values to be loosely deep-equal", "!="),
  notDeepEqual: comparison(
    "notDeepEqual",
    (a, b) => !deepEqual(a, b, false),
    "values not to be loosely deep-equal",
    "==",
  ),
  deepStrictEqual: comparison(
    "deepStrictEqual",
    (a, b) => deepEqual(a, b, true),
    "values to be strictly deep-equal",
    "!==",
  ),
  notDeepStrictEqual: comparison(
    "notDeepStrictEqual",
    (a, b) => !deepEqual(a, b, true),
    "values not to be strictly deep-equal",
    "===",
  ),
  match: comparison("match", matches, "the input to match the regular expression", "does not match"),
  doesNotMatch: comparison(
    "doesNotMatch",
    (a, b) => !matches(a, b) && typeof a === "string",
    "the input not to match the regular expression",
    "matches",
  ),
  throws: (block: unknown, ...rest: unknown[]): void => expectError("throws", "exception", attempt(block), ...rest),
  doesNotThrow: (block: unknown, ...rest: unknown[]): void =>
    expectNoError("doesNotThrow", "exception", attempt(block), ...rest),
  rejects: async (block: unknown, ...rest: unknown[]): Promise<void> =>
    expectError("rejects", "rejection", await settle(block), ...rest),
  doesNotReject: async (block: unknown, ...rest: unknown[]): Promise<void> =>
    expectNoError("doesNotReject", "rejection", await settle(block), ...rest),
  ifError(value: unknown): void {
    if (value === undefined || value === null) return;
    raise(
      { actual: value, expected: null, operator: "ifError" },
      `ifError got unwanted exception: ${value instanceof Error ? value.message : show(value)}`,
    );
  },
  ...unsupported("assert", "CallTracker partialDeepStrictEqual"),
};

export const strict = Object.assign((value?: unknown, message?: unknown): void => ok(value, message), methods, {
  equal: methods.strictEqual,
  notEqual: methods.notStrictEqual,
  deepEqual: methods.deepStrictEqual,
  notDeepEqual: methods.notDeepStrictEqual,
});
Object.assign(strict, { strict });

export default Object.assign(ok, methods, { strict });
