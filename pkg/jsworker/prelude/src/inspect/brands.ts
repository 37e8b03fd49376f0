// Tells what kind of object a value is, by what the engine knows and not by its prototype alone.

const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);
const getter = (owner: object, key: PropertyKey) => Object.getOwnPropertyDescriptor(owner, key)?.get as () => unknown;

/** Makes a test from a method that throws for any other kind. The tag is looked at first, since throwing is slow. */
function branded<T>(type: { name: string; prototype: object }, method: (this: T, ...args: never[]) => unknown) {
  return (value: unknown): value is T => {
    if (typeof value !== "object" || value === null) return false;
    if (!Object.prototype.isPrototypeOf.call(type.prototype, value) && tagOf(value) !== type.name) return false;
    try {
      method.call(value as T);
      return true;
    } catch {
      return false;
    }
  };
}

const tagged =
  (...tags: string[]) =>
  (value: unknown): boolean =>
    tags.includes(tagOf(value));
const typedArrayTag = getter(Object.getPrototypeOf(Uint8Array.prototype), Symbol.toStringTag);

export type TypedArray = ArrayBufferView & ArrayLike<number | bigint>;

/** The name of a typed array's built-in class, or undefined for any other value. */
export const typedArrayName = (value: unknown): string | undefined => typedArrayTag.call(value) as string | undefined;

export const isMap = branded<Map<unknown, unknown>>(Map, Map.prototype.has);
export const isSet = branded<Set<unknown>>(Set, Set.prototype.has);
export const isWeakMap = branded<WeakMap<object, unknown>>(WeakMap, WeakMap.prototype.has);
export const isWeakSet = branded<WeakSet<object>>(WeakSet, WeakSet.prototype.has);
export const isDate = branded<Date>({ name: "Date", prototype: Date.prototype }, Date.prototype.getTime);
export const isRegExp = branded<RegExp>(RegExp, getter(RegExp.prototype, "source"));
export const isArrayBuffer = branded<ArrayBuffer>(ArrayBuffer, getter(ArrayBuffer.prototype, "byteLength"));
export const isNumberObject = branded<object>(Number, Number.prototype.valueOf);
export const isStringObject = branded<object>(String, String.prototype.valueOf);
export const isBooleanObject = branded<object>(Boolean, Boolean.prototype.valueOf);
export const isBigIntObject = branded<object>(BigInt, BigInt.prototype.valueOf);
export const isSymbolObject = branded<object>(Symbol, Symbol.prototype.valueOf);
export const isSharedArrayBuffer = tagged("SharedArrayBuffer");
export const isArgumentsObject = tagged("Arguments");
export const isAsyncFunction = tagged("AsyncFunction", "AsyncGeneratorFunction");
export const isGeneratorFunction = tagged("GeneratorFunction", "AsyncGeneratorFunction");
export const isGeneratorObject = tagged("Generator", "AsyncGenerator");
export const isMapIterator = tagged("Map Iterator");
export const isSetIterator = tagged("Set Iterator");
export const isModuleNamespaceObject = tagged("Module");
export const isNativeError = (value: unknown): value is Error => value instanceof Error || tagOf(value) === "Error";
export const isPromise = (value: unknown): value is Promise<unknown> => value instanceof Promise;
export const isTypedArray = (value: unknown): value is TypedArray => typedArrayName(value) !== undefined;
export const isArrayBufferView = (value: unknown): value is ArrayBufferView => ArrayBuffer.isView(value);
export const isDataView = (value: unknown): value is DataView => ArrayBuffer.isView(value) && !isTypedArray(value);
export const isAnyArrayBuffer = (value: unknown): value is ArrayBufferLike =>
  isArrayBuffer(value) || isSharedArrayBuffer(value);
export const isBoxedPrimitive = (value: unknown): boolean =>
  isNumberObject(value) ||
  isStringObject(value) ||
  isBooleanObject(value) ||
  isBigIntObject(value) ||
  isSymbolObject(value);
