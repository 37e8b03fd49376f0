// What the journal can hold of something thrown. A live run gets its copy from here too, just as a replay does.
import { asJson, messageOf, orUndefined, type Replacer } from "./values";

/** A step that throws it is not tried again. */
export class NonRetryableError extends Error {
  override name = "NonRetryableError";
}

/** What operations in progress reject with when their invocation is cancelled. */
export class CancelledError extends Error {
  override name = "CancelledError";
}

/** An error inside another value, with the keys that lead to its place. */
type HeldError = [path: string[], error: StoredError];

/** What was thrown: an Error, or else a plain value. */
export interface StoredError {
  name?: string;
  message: string;
  stack?: string;
  properties?: Record<string, unknown>;
  cause?: StoredError;
  value?: unknown;
  /** Their paths start from this object, as in ["properties", "errors", "0"]. */
  held?: HeldError[];
  /** The names of the properties that are not enumerable. */
  hidden?: string[];
  /** It is a NonRetryableError, whatever its name. */
  final?: true;
}

const MAX_NESTING = 8;
const MAX_HELD_ERRORS = 10_000;
const OUR_FRAMES = /\n {4}at .*\bnativesandbox:.*/g;
const OWN_PLACES = ["name", "message", "stack", "cause"];
/** Where AggregateError and SuppressedError keep their errors. */
const HIDDEN_KEYS = ["errors", "error", "suppressed"];

const errorTypes = new Map<unknown, new (message: string) => Error>([
  ...Object.entries({ EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError }),
  ["CancelledError", CancelledError],
  ["NonRetryableError", NonRetryableError],
]);

/** Stores one thrown value with all the errors in it. */
class Packer {
  readonly #enclosing: unknown[] = [];
  #count = 0;

  /** Never throws: it leaves out what JSON cannot carry. */
  pack(thrown: unknown): StoredError {
    const message = messageOf(thrown);
    this.#enclosing.push(thrown);
    const stored = orUndefined(() =>
      thrown instanceof Error ? this.#packError(thrown, message) : this.#packValue(thrown, message),
    );
    this.#enclosing.pop();
    return stored ?? { name: "Error", message };
  }

  #packValue(thrown: unknown, message: string): StoredError {
    const held: HeldError[] = [];
    const value = this.#copy(thrown, ["value"], held);
    return { message, value, held: held.length > 0 ? held : undefined };
  }

  #packError(error: Error, message: string): StoredError {
    const stored: StoredError = { name: String(error.name), message };
    if (error instanceof NonRetryableError) stored.final = true;
    if (this.#enclosing.length > MAX_NESTING + 1 || ++this.#count > MAX_HELD_ERRORS) return stored;
    stored.stack = String(error.stack).replace(OUR_FRAMES, "");

    const visible = Object.keys(error).filter((key) => !OWN_PLACES.includes(key));
    const hidden = HIDDEN_KEYS.filter((key) => Object.hasOwn(error, key) && !visible.includes(key));
    const held: HeldError[] = [];
    const properties = [...visible, ...hidden]
      .map((key) => [key, orUndefined(() => this.#copy(Reflect.get(error, key), ["properties", key], held))] as const)
      .filter(([, value]) => value !== undefined);
    if (properties.length > 0) stored.properties = Object.fromEntries(properties);
    if (held.length > 0) stored.held = held;
    if (hidden.length > 0) stored.hidden = hidden;
    if (error.cause !== undefined && !this.#enclosing.includes(error.cause)) stored.cause = this.pack(error.cause);
    return stored;
  }

  /** Returns `value` as JSON would carry it, with null for each error, which it adds to `held`. */
  #copy(value: unknown, place: string[], held: HeldError[]): unknown {
    const paths = new Map<unknown, string[]>();
    const found: HeldError[] = [];
    const visit = (holder: Record<string, unknown>, key: string, member: unknown): unknown => {
      const outer = paths.get(holder);
      const path = outer ? [...outer, key] : place;
      const original = holder[key]; // `member` has been through any toJSON
      if (!(original instanceof Error)) {
        if (typeof member === "object") paths.set(member, path);
        return member;
      }
      if (this.#enclosing.includes(original)) return undefined;
      found.push([path, this.pack(original)]);
      return null;
    };
    const replacer: Replacer = function (key, member) {
      return visit(this, key, member);
    };
    const copy = asJson(value, "the error", replacer);
    for (const error of found) held.push(error);
    return copy;
  }
}

/** Returns what was thrown, its cause, the cause of that, and so on. */
export function causesOf(thrown: unknown): unknown[] {
  const causes = [thrown];
  for (let error = thrown; error instanceof Error && causes.length <= MAX_NESTING; error = causes.at(-1)) {
    const outer = error;
    causes.push(orUndefined(() => outer.cause));
  }
  return causes;
}

/** Never throws. */
export function storeError(thrown: unknown): StoredError {
  return new Packer().pack(thrown);
}

function define(target: object, key: string, value: unknown, enumerable: boolean): void {
  Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
}

function newError({ name, message, final }: StoredError): Error {
  if (final) return new NonRetryableError(message);
  if (name === "AggregateError") return new AggregateError([], message);
  return new (errorTypes.get(name) ?? Error)(message);
}

export function restoreError(stored: StoredError): unknown {
  const { name, message, stack, cause, held = [], hidden = [] } = stored;
  for (const [path, inner] of held) {
    const holder = path.slice(0, -1).reduce<object>((object, key) => Reflect.get(object, key) as object, stored);
    define(holder, path[path.length - 1], restoreError(inner), true);
  }
  if (name === undefined) return stored.value;
  const error = newError(stored);
  if (error.name !== name) define(error, "name", name, false);
  if (cause) define(error, "cause", restoreError(cause), false);
  define(error, "stack", stack ?? `${name}: ${message}`, false);
  for (const [key, value] of Object.entries(stored.properties ?? {})) define(error, key, value, !hidden.includes(key));
  return error;
}
