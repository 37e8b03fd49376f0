// What the journal can hold of a value. A live run gets its copy from here too, just as a replay does.
import { describeThrown } from "../core/format";
import { op } from "../core/ops";

export const toBase64 = op<(bytes: Uint8Array) => string>("flow.toBase64");
export const fromBase64 = op<(text: string) => Uint8Array>("flow.fromBase64");

/** With no field, the value is undefined. */
export interface StoredValue {
  value?: unknown;
  bytes?: string;
  /** The bytes were an ArrayBuffer, and not a Uint8Array. */
  isBuffer?: true;
}

// Go's decoder stops at 10,000 levels, and the journal adds a few.
const MAX_DEPTH = 1000;

function checkDepth(value: unknown, depth: number): void {
  if (typeof value !== "object" || value === null) return;
  if (depth === MAX_DEPTH) throw new RangeError(`it is nested more than ${MAX_DEPTH} levels deep`);
  for (const member of Object.values(value)) checkDepth(member, depth + 1);
}

export type Replacer = (this: Record<string, unknown>, key: string, value: unknown) => unknown;

/** Returns `value` as JSON would carry it. `what` names it in the error if JSON cannot. */
export function asJson(value: unknown, what: string, replacer?: Replacer): unknown {
  try {
    const text = JSON.stringify(value, replacer) as string | undefined;
    const copy: unknown = text === undefined ? undefined : JSON.parse(text);
    checkDepth(copy, 0);
    return copy;
  } catch (error) {
    throw new TypeError(`${what} cannot be stored as JSON: ${messageOf(error)}`, { cause: error });
  }
}

export function storeValue(value: unknown, what: string): StoredValue {
  if (value instanceof ArrayBuffer) return { bytes: toBase64(new Uint8Array(value)), isBuffer: true };
  return value instanceof Uint8Array ? { bytes: toBase64(value) } : { value: asJson(value, what) };
}

export function restoreValue({ value, bytes, isBuffer }: StoredValue): unknown {
  if (bytes === undefined) return value;
  const restored = fromBase64(bytes);
  return isBuffer ? restored.buffer : restored;
}

export function orUndefined<T>(read: () => T): T | undefined {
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
