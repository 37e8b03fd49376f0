// Deep equality, by the rules of Node's assert.
import * as is from "../inspect/brands";
import { URL } from "../web/url";
import { viewBytes } from "../web/webidl";

type Fields = Record<PropertyKey, unknown>;
type Same = (a: unknown, b: unknown) => boolean;

const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;
const tagOf = (value: object): string => Object.prototype.toString.call(value);

// oxlint-disable-next-line eqeqeq
export const looselyEqual: Same = (a, b) => a == b || Object.is(a, b);

function sameBytes(a: unknown, b: unknown): boolean {
  const [left, right] = [viewBytes(a, "actual"), viewBytes(b, "expected")];
  return left.length === right.length && left.every((byte, i) => byte === right[i]);
}

/** Whether the entries of two maps, or two sets, pair off. */
function sameEntries(a: Map<unknown, unknown>, b: Map<unknown, unknown>, same: Same): boolean {
  const valueOf = (map: Map<unknown, unknown>, key: unknown): unknown => (is.isMap(map) ? map.get(key) : undefined);
  const pairs = (key: unknown, other: unknown): boolean => same(key, other) && same(valueOf(a, key), valueOf(b, other));
  const unpaired = new Set(b.keys());
  const rest = [...a.keys()].filter((key) => !(unpaired.has(key) && pairs(key, key) && unpaired.delete(key)));
  return (
    a.size === b.size && rest.every((key) => [...unpaired].some((other) => pairs(key, other) && unpaired.delete(other)))
  );
}

/** Compares what two objects with one tag hold besides their enumerable properties. */
function sameContents(a: object, b: object, same: Same): boolean {
  const sameFields = (...keys: string[]): boolean => keys.every((key) => same((a as Fields)[key], (b as Fields)[key]));
  if (Array.isArray(a)) return sameFields("length");
  if (is.isDate(a)) return is.isDate(b) && Object.is(a.getTime(), b.getTime());
  if (is.isRegExp(a)) return sameFields("source", "flags", "lastIndex");
  if (is.isNativeError(a)) return sameFields("name", "message", "cause", "errors");
  if (is.isArrayBufferView(a) || is.isAnyArrayBuffer(a)) return sameBytes(a, b);
  if (is.isMap(a) || is.isSet(a)) return sameEntries(a as Map<unknown, unknown>, b as Map<unknown, unknown>, same);
  if (is.isBoxedPrimitive(a)) return Object.is(a.valueOf(), b.valueOf());
  if (a instanceof URL) return sameFields("href");
  return !is.isWeakMap(a) && !is.isWeakSet(a) && !is.isPromise(a);
}

/** With `strict`, primitives are compared by `Object.is`, and prototypes and symbol keys count. */
export function deepEqual(actual: unknown, expected: unknown, strict: boolean): boolean {
  const comparing: [object, object][] = [];
  const isListed = (owner: object, key: PropertyKey): boolean => Object.prototype.propertyIsEnumerable.call(owner, key);
  const keysOf = (value: object): PropertyKey[] =>
    is.isTypedArray(value)
      ? []
      : strict
        ? Reflect.ownKeys(value).filter((key) => isListed(value, key))
        : Object.keys(value);

  const same: Same = (a, b) => {
    if (!isObject(a) || !isObject(b)) {
      return !isObject(a) && !isObject(b) && (strict ? Object.is(a, b) : looselyEqual(a, b));
    }
    if (a === b || comparing.some(([left, right]) => left === a && right === b)) return true;
    if (tagOf(a) !== tagOf(b) || (strict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b))) return false;
    const keys = keysOf(a);
    comparing.push([a, b]);
    const equal =
      keys.length === keysOf(b).length &&
      sameContents(a, b, same) &&
      keys.every((key) => isListed(b, key) && same((a as Fields)[key], (b as Fields)[key]));
    comparing.pop();
    return equal;
  };
  return same(actual, expected);
}
