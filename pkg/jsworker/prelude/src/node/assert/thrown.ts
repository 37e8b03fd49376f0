// The assertions about what is thrown, or rejected with.
import { inspect } from "../../core/format";
import { deepEqual } from "../deep-equal";
import { checkFunction, coded, describeType, invalidType, invalidValue } from "../errors";
import { AssertionError, type Details } from "./error";

export type Outcome = { error: unknown } | undefined;
type Fields = Record<string, unknown>;

const nounOf = (operator: string): string => (/reject/i.test(operator) ? "rejection" : "exception");
const isErrorClass = (type: object): boolean => type === Error || Object.prototype.isPrototypeOf.call(Error, type);
const isPromise = (value: unknown): value is Promise<unknown> =>
  typeof value === "object" &&
  typeof (value as Promise<unknown> | null)?.then === "function" &&
  typeof (value as Promise<unknown>).catch === "function";

/** Throws the user's error, or one with the user's message, or one with `generated`. */
export function raise(details: Details, generated?: string): never {
  if (details.message instanceof Error) throw details.message;
  const error = new AssertionError({ ...details, message: details.message ?? generated });
  if (generated !== undefined) error.generatedMessage = !details.message;
  throw error;
}

/** Its name heads each side of the diff of two errors' properties. */
// oxlint-disable-next-line no-extraneous-class
class Comparison {}
Object.defineProperty(Comparison, "name", { value: "Comparison" });

function propertyMismatch(error: unknown, expected: Fields): string | undefined {
  const explain = (ours: unknown, theirs: unknown): string =>
    new AssertionError({ actual: ours, expected: theirs, operator: "deepStrictEqual" }).message;
  if (typeof error !== "object" || error === null) return explain(error, expected);
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ["name", "message"] : [])];
  if (keys.length === 0) throw invalidValue("error", "may not be an empty object", expected);
  const actual = error as Fields;
  const matches = (key: string): boolean =>
    typeof actual[key] === "string" && expected[key] instanceof RegExp && expected[key].exec(actual[key]) !== null;
  const agrees = (key: string): boolean =>
    matches(key) || (key in actual && deepEqual(actual[key], expected[key], "strict"));
  if (keys.every(agrees)) return undefined;
  const side = (source: Fields): object => {
    const entries = keys.filter((key) => key in source).map((key) => [key, (matches(key) ? actual : source)[key]]);
    return Object.assign(new Comparison(), Object.fromEntries(entries));
  };
  return explain(side(actual), side(expected));
}

function classMismatch(error: unknown, type: { name: string }): string {
  const start = `The error is expected to be an instance of "${type.name}". Received `;
  if (!(error instanceof Error)) return `${start}"${inspect(error, { depth: -1 })}"`;
  const name = error.constructor?.name || error.name;
  const received = name === type.name ? "an error with identical name but a different prototype." : `"${name}"`;
  return start + received + (error.message ? `\n\nError message:\n\n${error.message}` : "");
}

/** Says how a thrown value is not what a class, a pattern, a predicate or an object of properties asks for. */
function mismatch(error: unknown, expected: object): string | undefined {
  if (expected instanceof RegExp) {
    if (expected.exec(String(error)) !== null) return undefined;
    return `The input did not match the regular expression ${inspect(expected)}. Input:\n\n${inspect(String(error))}\n`;
  }
  if (typeof expected !== "function") return propertyMismatch(error, expected as Fields);
  if (expected.prototype !== undefined && error instanceof expected) return undefined;
  if (isErrorClass(expected)) return classMismatch(error, expected);
  const verdict: unknown = expected.call({}, error);
  if (verdict === true) return undefined;
  const name = expected.name ? `"${expected.name}" ` : "";
  const caught = error instanceof Error ? `\n\nCaught error:\n\n${String(error)}` : "";
  return `The ${name}validation function is expected to return "true". Received ${inspect(verdict)}${caught}`;
}

function refuseAmbiguity(error: unknown, message: string): void {
  const isObject = typeof error === "object" && error !== null;
  if ((isObject ? (error as Error).message : error) !== message) return;
  const problem = `The error ${isObject ? "message " : ""}"${message}" is identical to the message.`;
  throw coded("ERR_AMBIGUOUS_ARGUMENT", `The "error/message" argument is ambiguous. ${problem}`, TypeError);
}

export function expectError(operator: string, outcome: Outcome, rest: unknown[]): void {
  const onlyMessage = typeof rest[0] === "string" && rest.length === 1;
  const [expected, message] = onlyMessage ? [undefined, rest[0]] : rest;
  if (onlyMessage && outcome) refuseAmbiguity(outcome.error, message as string);
  if (expected !== undefined && typeof expected !== "object" && typeof expected !== "function") {
    throw invalidType("error", "of type function or an instance of Error, RegExp, or Object", expected);
  }
  if (!outcome) {
    const name = (expected as Error | undefined)?.name;
    const ending = (name ? ` (${name})` : "") + (message ? `: ${String(message)}` : ".");
    raise({ expected, operator, message: `Missing expected ${nounOf(operator)}${ending}` });
  }
  const problem = expected ? mismatch(outcome.error, expected) : undefined;
  if (problem !== undefined) raise({ actual: outcome.error, expected, operator, message }, problem);
}

export function expectNoError(operator: string, outcome: Outcome, rest: unknown[]): void {
  if (!outcome) return;
  const [expected, message] = typeof rest[0] === "string" ? [undefined, rest[0]] : rest;
  if (expected && typeof expected !== "function" && !(expected instanceof RegExp)) {
    throw invalidType("expected", "of type function or an instance of RegExp", expected);
  }
  if (expected && mismatch(outcome.error, expected) !== undefined) throw outcome.error;
  const heading = `Got unwanted ${nounOf(operator)}${message ? `: ${String(message)}` : "."}`;
  const actualMessage = String((outcome.error as Error | undefined)?.message);
  raise({ actual: outcome.error, expected, operator, message: `${heading}\nActual message: "${actualMessage}"` });
}

export function attempt(block: unknown): Outcome {
  const run = checkFunction(block, "fn");
  try {
    run();
    return undefined;
  } catch (error) {
    return { error };
  }
}

export async function settle(block: unknown): Promise<Outcome> {
  const promise: unknown = typeof block === "function" ? block() : block;
  if (!isPromise(promise)) {
    if (promise === block) throw invalidType("promiseFn", "of type function or an instance of Promise", block);
    const got = describeType(promise);
    const message = `Expected instance of Promise to be returned from the "promiseFn" function but got ${got}.`;
    throw coded("ERR_INVALID_RETURN_VALUE", message, TypeError);
  }
  try {
    await promise;
    return undefined;
  } catch (error) {
    return { error };
  }
}
