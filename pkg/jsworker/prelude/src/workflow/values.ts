// What the journal can hold of a value or an error. A live run gets its copy from here too, just as a replay does.
import { describeThrown } from "../core/format";
import { op } from "../core/ops";

export const toBase64 = op<(bytes: Uint8Array) => string>("flow.toBase64");
export const fromBase64 = op<(text: string) => Uint8Array>("flow.fromBase64");

/** With neither field, the value is undefined. */
export interface StoredValue {
  value?: unknown;
  bytes?: string;
}

/** What was thrown: an Error, or else a plain value. */
export interface StoredError {
  name?: string;
  message: string;
  stack?: string;
  properties?: Record<string, unknown>;
  cause?: StoredError;
  value?: unknown;
}

// Go's decoder stops at 10,000 levels, and the journal adds a few.
const MAX_DEPTH = 1000;
const MAX_CAUSES = 8;
const OUR_FRAMES = /\n {4}at .*\bnativesandbox:.*/g;

const errorTypes = new Map<unknown, ErrorConstructor>(
  Object.entries({ EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError }),
);

function checkDepth(value: unknown, depth: number): void {
  if (typeof value !== "object" || value === null) return;
  if (depth === MAX_DEPTH) throw new RangeError(`it is nested more than ${MAX_DEPTH} levels deep`);
  for (const member of Object.values(value)) checkDepth(member, depth + 1);
}

/** Returns `value` as JSON would carry it. `what` names it in the error if JSON cannot. */
export function asJson(value: unknown, what: string): unknown {
  try {
    const text = JSON.stringify(value) as string | undefined;
    const copy: unknown = text === undefined ? undefined : JSON.parse(text);
    checkDepth(copy, 0);
    return copy;
  } catch (error) {
    throw new TypeError(`${what} cannot be stored as JSON: ${messageOf(error)}`, { cause: error });
  }
}

export function storeValue(value: unknown, what: string): StoredValue {
  return value instanceof Uint8Array ? { bytes: toBase64(value) } : { value: asJson(value, what) };
}

export function restoreValue({ value, bytes }: StoredValue): unknown {
  return bytes === undefined ? value : fromBase64(bytes);
}

function orUndefined<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Never throws. */
export function messageOf(thrown: unknown): string {
  return orUndefined(() => (thrown instanceof Error ? String(thrown.message) : undefined)) ?? describeThrown(thrown);
}

/** Never throws: it leaves out what JSON cannot carry. */
export function storeError(thrown: unknown, causes = 0): StoredError {
  const message = messageOf(thrown);
  const stored = orUndefined((): StoredError => {
    if (!(thrown instanceof Error)) return { message, value: asJson(thrown, "the error") };
    const keys = Object.keys(thrown).filter((key) => !["name", "message", "stack", "cause"].includes(key));
    const properties = keys.map((key) => [key, orUndefined(() => asJson(Reflect.get(thrown, key), key))] as const);
    const kept = properties.filter(([, value]) => value !== undefined);
    return {
      name: String(thrown.name),
      message,
      stack: String(thrown.stack).replace(OUR_FRAMES, ""),
      properties: kept.length > 0 ? Object.fromEntries(kept) : undefined,
      cause: thrown.cause !== undefined && causes < MAX_CAUSES ? storeError(thrown.cause, causes + 1) : undefined,
    };
  });
  return stored ?? { name: "Error", message };
}

export function restoreError({ name, message, stack, properties = {}, cause, value }: StoredError): unknown {
  if (name === undefined) return value;
  const error = new (errorTypes.get(name) ?? Error)(message, cause && { cause: restoreError(cause) });
  if (error.name !== name) Object.defineProperty(error, "name", { value: name, writable: true, configurable: true });
  Object.defineProperty(error, "stack", { value: stack ?? `${name}: ${message}`, writable: true, configurable: true });
  return Object.defineProperties(error, Object.getOwnPropertyDescriptors(properties));
}
