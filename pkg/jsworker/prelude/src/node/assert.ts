// node:assert and node:assert/strict.
import { format, inspect } from "../core/format";
import { AssertionError } from "./assert/error";
import { attempt, expectError, expectNoError, raise, settle } from "./assert/thrown";
import { deepEqual, looselyEqual, type Mode } from "./deep-equal";
import { type Callback, checkOneOf, coded, invalidType, missingArguments, unsupported } from "./errors";

interface Settings {
  diff?: string;
  strict?: boolean;
  skipPrototype?: boolean;
}

type Test = (actual: unknown, expected: unknown, strictMode: Mode) => boolean;

/** Those of each `Assert`. A method that is taken off its instance has the defaults. */
const settingsOf = new WeakMap<object, Settings>();

/** A message may be a format and its values, or a function of the two values that were compared. */
function messageOf(given: unknown[], actual: unknown, expected: unknown): unknown {
  const [first] = given;
  if (typeof first === "function") return first(actual, expected);
  return typeof first === "string" ? format(given) : first;
}

function comparison(operator: string, holds: Test): Callback {
  return function compare(this: object, ...args) {
    if (args.length < 2) throw missingArguments("actual", "expected");
    const [actual, expected, ...rest] = args;
    const { diff, skipPrototype } = settingsOf.get(this) ?? {};
    if (holds(actual, expected, skipPrototype ? "anyPrototype" : "strict")) return;
    raise({ actual, expected, operator, message: messageOf(rest, actual, expected), diff, stackStartFn: compare });
  };
}

function matcher(operator: string, wanted: boolean, complaint: string): Callback {
  return function match(actual, expected, ...rest) {
    if (!(expected instanceof RegExp)) throw invalidType("regexp", "an instance of RegExp", expected);
    if (typeof actual === "string" && (expected.exec(actual) !== null) === wanted) return;
    raise(
      { actual, expected, operator, message: messageOf(rest, actual, expected), stackStartFn: match },
      typeof actual === "string"
        ? `The input ${complaint} the regular expression ${inspect(expected)}. Input:\n\n${inspect(actual)}\n`
        : `The "string" argument must be of type string. Received type ${typeof actual} (${inspect(actual)})`,
    );
  };
}

/** `assert` and `assert.strict` are each such a function. */
function truthiness(): Callback {
  return function ok(...args) {
    const [actual, ...rest] = args;
    if (actual) return;
    raise(
      { actual, expected: true, operator: "==", message: messageOf(rest, actual, true), stackStartFn: ok },
      args.length > 0 ? "The expression evaluated to a falsy value" : "No value argument passed to `assert.ok()`",
    );
  };
}

function ifError(value: unknown): void {
  if (value === undefined || value === null) return;
  const { message } = value as Error;
  const hasMessage = typeof value === "object" && typeof message === "string";
  const shown = hasMessage ? message || value.constructor?.name : inspect(value);
  raise({ actual: value, expected: null, operator: "ifError", message: `ifError got unwanted exception: ${shown}` });
}

const assert = truthiness();

const methods = {
  ok: assert,
  fail: (message?: unknown): never => raise({ operator: "fail", message }, "Failed"),
  equal: comparison("==", looselyEqual),
  notEqual: comparison("!=", (a, b) => !looselyEqual(a, b)),
  strictEqual: comparison("strictEqual", Object.is),
  notStrictEqual: comparison("notStrictEqual", (a, b) => !Object.is(a, b)),
  deepEqual: comparison("deepEqual", (a, b) => deepEqual(a, b, "loose")),
  notDeepEqual: comparison("notDeepEqual", (a, b) => !deepEqual(a, b, "loose")),
  deepStrictEqual: comparison("deepStrictEqual", deepEqual),
  notDeepStrictEqual: comparison("notDeepStrictEqual", (a, b, mode) => !deepEqual(a, b, mode)),
  partialDeepStrictEqual: comparison("partialDeepStrictEqual", (a, b) => deepEqual(a, b, "partial")),
  match: matcher("match", true, "did not match"),
  doesNotMatch: matcher("doesNotMatch", false, "was expected to not match"),
  throws: (block: unknown, ...rest: unknown[]): void => expectError("throws", attempt(block), rest),
  doesNotThrow: (block: unknown, ...rest: unknown[]): void => expectNoError("doesNotThrow", attempt(block), rest),
  rejects: async (block: unknown, ...rest: unknown[]): Promise<void> =>
    expectError("rejects", await settle(block), rest),
  doesNotReject: async (block: unknown, ...rest: unknown[]): Promise<void> =>
    expectNoError("doesNotReject", await settle(block), rest),
  ifError,
};

const strictMethods = {
  equal: methods.strictEqual,
  notEqual: methods.notStrictEqual,
  deepEqual: methods.deepStrictEqual,
  notDeepEqual: methods.notDeepStrictEqual,
};

function Assert(this: object, options?: Settings): void {
  if (!new.target) {
    throw coded("ERR_CONSTRUCT_CALL_REQUIRED", "Class constructor Assert cannot be invoked without `new`", TypeError);
  }
  const settings = { strict: true, ...options };
  if (settings.diff !== undefined) checkOneOf(settings.diff, "options.diff", ["simple", "full"]);
  settingsOf.set(this, settings);
  Object.assign(this, { AssertionError }, settings.strict ? strictMethods : {});
}
Object.assign(Assert.prototype, methods);

const members = { AssertionError, Assert, ...methods, ...unsupported("assert", "CallTracker") };

export const strict = Object.assign(truthiness(), members, strictMethods);
Object.assign(strict, { strict });

export default Object.assign(assert, members, { strict });
