// AssertionError, and the messages that say how two values differ.
import { inspect, type InspectOptions } from "../../inspect/inspect";
import { diff, type Edit } from "../diff";
import { captureStackTrace, checkObject } from "../errors";

export interface Details {
  actual?: unknown;
  expected?: unknown;
  operator?: string;
  message?: unknown;
  stackStartFn?: unknown;
  diff?: string;
}

const CLAIMS: Record<string, string> = {
  deepStrictEqual: "Expected values to be strictly deep-equal:",
  partialDeepStrictEqual: "Expected values to be partially and strictly deep-equal:",
  strictEqual: "Expected values to be strictly equal:",
  notDeepStrictEqual: 'Expected "actual" not to be strictly deep-equal to:',
  notStrictEqual: 'Expected "actual" to be strictly unequal to:',
};
const DIFFED = ["deepStrictEqual", "partialDeepStrictEqual", "strictEqual"];
const LEGEND = "+ actual - expected";
const SKIPPED = "\n... Skipped lines";
const MAX_LINES = 50;
const MAX_INLINE = 12;
const MAX_LONG = 512;
const CONTEXT = 5;
const WIDTH = 80;

const isObject = (value: unknown): boolean => typeof value === "object" && value !== null;
const hasIdentity = (value: unknown): boolean => isObject(value) || typeof value === "function";
const cut = (text: string, max: number): string => (text.length > max ? `${text.slice(0, max - 3)}...` : text);

/** An error is shown without its stack, which would differ from every other. */
function withoutStack(value: unknown): unknown {
  if (!(value instanceof Error)) return value;
  const copy = Object.assign(Object.create(Object.getPrototypeOf(value) as object) as Error, value);
  Object.defineProperties(copy, { message: { value: value.message }, stack: { value: "" } });
  return Object.hasOwn(value, "cause")
    ? Object.defineProperty(copy, "cause", { value: withoutStack(value.cause) })
    : copy;
}

function show(value: unknown): string {
  const options = { compact: false, customInspect: false, depth: 1000, maxArrayLength: null, sorted: true };
  return inspect(value, { ...options, getters: true });
}

function oneLineDiff(actual: string, expected: string, { actual: a, expected: b }: Details): string {
  const quotes = [a, b].filter((value) => typeof value === "string").length * 2;
  const isShort = actual.length + expected.length - quotes <= MAX_INLINE;
  if (isShort && (a !== 0 || b !== 0)) return `\n\n${actual} !== ${expected}\n`;
  const first = actual.split("").findIndex((unit, i) => unit !== expected[i]);
  const points = actual.length + expected.length <= WIDTH && first >= 3;
  return `\n${LEGEND}\n\n+ ${actual}\n- ${expected}${points ? `\n${" ".repeat(first + 2)}^` : ""}\n`;
}

/** A long run of lines that agree is shortened. */
function printEdits(edits: Edit[]): string {
  const lines: string[] = [];
  let agreed: string[] = [];
  let skipped = false;
  for (const [kind, line] of edits) {
    if (kind === 0) {
      agreed.push(`  ${line}`);
      continue;
    }
    const isLong = agreed.length > CONTEXT + 2;
    skipped ||= isLong;
    lines.push(...(isLong ? [...agreed.slice(0, CONTEXT), "...", ...agreed.slice(-1)] : agreed));
    lines.push(`${kind > 0 ? "+" : "-"} ${line}`);
    agreed = [];
  }
  return `\n${LEGEND}${skipped ? SKIPPED : ""}\n\n${[...lines, ...agreed.slice(0, CONTEXT)].join("\n")}\n`;
}

function explainDifference(details: Details, custom: string | undefined): string {
  const { actual, expected, operator = "" } = details;
  const [ours, theirs] = [show(actual).split("\n"), show(expected).split("\n")];
  const byIdentity = operator === "strictEqual" && hasIdentity(actual) && typeof actual === typeof expected && expected;
  const claim = custom || (byIdentity ? 'Expected "actual" to be reference-equal to "expected":' : CLAIMS[operator]);
  if (ours.length === 1 && theirs.length === 1 && !(isObject(actual) && isObject(expected))) {
    return claim + oneLineDiff(ours[0], theirs[0], details);
  }
  if (ours.join("\n") === theirs.join("\n")) {
    const isLong = ours.length > MAX_LINES && details.diff !== "full";
    const shown = isLong ? [...ours.slice(0, MAX_LINES), "...}"] : ours;
    const heading = custom || "Values have same structure but are not reference-equal:";
    return `${heading}\n${isLong ? SKIPPED : ""}\n${shown.join("\n")}\n`;
  }
  const butForComma = (a: string, b: string): boolean => a === b || `${a},` === b || a === `${b},`;
  return claim + printEdits(diff(ours, theirs, isObject(actual) ? butForComma : undefined));
}

function explainSameness({ actual, operator = "", diff: detail }: Details): string {
  const byIdentity = operator === "notStrictEqual" && hasIdentity(actual);
  const claim = byIdentity ? 'Expected "actual" not to be reference-equal to "expected":' : CLAIMS[operator];
  const lines = show(actual).split("\n");
  if (lines.length === 1) return `${claim}${lines[0].length > 5 ? "\n\n" : " "}${lines[0]}`;
  const shown = lines.length > MAX_LINES && detail !== "full" ? [...lines.slice(0, MAX_LINES - 4), "..."] : lines;
  return `${claim}\n\n${shown.join("\n")}\n`;
}

function explainLoosely({ actual, expected, operator, diff: detail }: Details): string {
  const max = detail === "full" ? Infinity : MAX_LONG;
  const [ours, theirs] = [show(actual), show(expected)];
  if (operator === "notDeepEqual" && ours === theirs) {
    return cut(`Expected "actual" not to be loosely deep-equal to:\n\n${ours}`, max * 2);
  }
  if (operator !== "deepEqual" && operator !== "notDeepEqual") {
    return `${cut(ours, max)} ${operator} ${cut(theirs, max)}`;
  }
  const not = operator === "deepEqual" ? "" : "not ";
  return (
    `Expected values ${not}to be loosely deep-equal:\n\n${cut(ours, max)}\n\n` +
    `should ${not}loosely deep-equal\n\n${cut(theirs, max)}`
  );
}

function explain(given: Details): string {
  const custom = given.message === undefined || given.message === null ? undefined : String(given.message);
  const bothErrors = given.actual instanceof Error && given.expected instanceof Error;
  const details = bothErrors
    ? { ...given, actual: withoutStack(given.actual), expected: withoutStack(given.expected) }
    : given;
  if (DIFFED.includes(details.operator ?? "")) return explainDifference(details, custom);
  if (custom !== undefined) return custom;
  return Object.hasOwn(CLAIMS, details.operator ?? "") ? explainSameness(details) : explainLoosely(details);
}

export class AssertionError extends Error {
  generatedMessage: boolean;
  readonly code = "ERR_ASSERTION";
  actual: unknown;
  expected: unknown;
  operator: string | undefined;
  readonly diff: string;

  constructor(options: Details) {
    const details = checkObject<Details>(options, "options");
    super(explain(details));
    this.generatedMessage = !details.message;
    this.actual = details.actual;
    this.expected = details.expected;
    this.operator = details.operator;
    this.diff = details.diff ?? "simple";
    // The stack is headed by the name that the error has when it is captured.
    Object.defineProperty(this, "name", {
      value: "AssertionError [ERR_ASSERTION]",
      writable: true,
      configurable: true,
    });
    captureStackTrace(this, details.stackStartFn ?? new.target);
    void this.stack;
    this.name = "AssertionError";
  }

  override toString(): string {
    return `${this.name} [${this.code}]: ${this.message}`;
  }

  /** The message already shows the two values. */
  [Symbol.for("nodejs.util.inspect.custom")](_depth: number, options: InspectOptions): string {
    return inspect(this, { ...options, customInspect: false, depth: 0 });
  }
}

Object.defineProperty(AssertionError, "name", { value: "AssertionError" });
