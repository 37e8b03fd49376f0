// What Web IDL gives every interface: its shape, and the conversion of its arguments.

export type Bytes = Uint8Array<ArrayBuffer>;
export type BufferSource = ArrayBufferLike | ArrayBufferView;

/** An object that is being transferred. Its successor is made first, and takes over once the clone has succeeded. */
export interface Transfer {
  successor: object;
  complete(): void;
}

/** The first argument of a constructor when the prelude calls it. User code never sees it. */
export const INTERNAL: unique symbol = Symbol("internal");

type Inspect = (value: unknown, options: object) => string;

const FUNCTION_KEYS = ["length", "name", "prototype"];

const interfaceNames = new WeakMap<object, string>();

/** The name of the nearest interface that an object inherits from. */
export function interfaceOf(object: object): string | undefined {
  const prototype = Object.getPrototypeOf(object) as object | null;
  return prototype === null || prototype === Object.prototype
    ? undefined
    : (interfaceNames.get(prototype) ?? interfaceOf(prototype));
}

/** What `structuredClone` copies in place of a proxy of ours, which V8 would refuse. */
export const clonedAs = new WeakMap<object, object>();

/** Tells `interfaceOf` of a class that has its shape already. */
export function registerInterface(type: { prototype: object }, name: string): void {
  interfaceNames.set(type.prototype, name);
}

/** Names a class and makes its members enumerable. `shown` gives what a console prints, or the getters to print. */
export function defineInterface<T extends object>(
  type: { prototype: T },
  name: string,
  shown?: string[] | ((self: T) => unknown),
): void {
  const { prototype } = type;
  registerInterface(type, name);
  for (const key of Object.getOwnPropertyNames(prototype)) {
    if (key !== "constructor") Object.defineProperty(prototype, key, { enumerable: true });
  }
  for (const key of Object.getOwnPropertyNames(type)) {
    if (!FUNCTION_KEYS.includes(key)) Object.defineProperty(type, key, { enumerable: true });
  }
  Object.defineProperty(type, "name", { value: name });
  Object.defineProperty(prototype, Symbol.toStringTag, { value: name, configurable: true });
  if (shown) showAs(prototype, name, shown);
}

/** Says what a console prints for an instance. */
export function showAs<T extends object>(prototype: T, name: string, shown: string[] | ((self: T) => unknown)): void {
  const view = Array.isArray(shown)
    ? (self: T) => Object.fromEntries(shown.map((key) => [key, Reflect.get(self, key)]))
    : shown;
  function inspectInterface(this: T, depth: number, options: object, inspect: Inspect): unknown {
    if (Object.hasOwn(this, "constructor")) return this;
    return depth < 0 ? `[${name}]` : `${name} ${inspect(view(this), { ...options, depth })}`;
  }
  Object.defineProperty(prototype, Symbol.for("nodejs.util.inspect.custom"), {
    value: inspectInterface,
    writable: true,
    configurable: true,
  });
}

export function defineConstants(type: { prototype: object }, constants: Record<string, number>): void {
  for (const [name, value] of Object.entries(constants)) {
    for (const holder of [type, type.prototype]) Object.defineProperty(holder, name, { value, enumerable: true });
  }
}

type Brand = "AbortSignal" | "Blob" | "FormData" | "ReadableStream";
const brands = new Map<Brand, (value: object) => boolean>();

/** Lets `hasBrand` recognise a class that loads on first use. Until it has loaded, nothing is an instance of it. */
export function registerBrand(name: Brand, test: (value: object) => boolean): void {
  brands.set(name, test);
}

export function hasBrand(name: Brand, value: unknown): boolean {
  return isObject(value) && brands.get(name)?.(value) === true;
}

export function isObject(value: unknown): value is object {
  return (typeof value === "object" && value !== null) || typeof value === "function";
}

export function requireInternal(token: unknown): void {
  if (token !== INTERNAL) throw new TypeError("Illegal constructor");
}

export function requireArguments(given: number, needed: number, api: string): void {
  if (given < needed) {
    throw new TypeError(`${api} needs ${needed} argument${needed === 1 ? "" : "s"}, but got ${given}`);
  }
}

const NO_MEMBERS = Object.freeze(Object.create(null) as object);

export function toDictionary<T extends object>(value: T | null | undefined, what: string): Partial<T> {
  if (value === undefined || value === null) return NO_MEMBERS;
  if (!isObject(value)) throw new TypeError(`${what} must be an object`);
  return value;
}

export function toEnum<T extends string>(value: unknown, allowed: readonly T[], what: string): T {
  const text = `${value}` as T;
  if (!allowed.includes(text)) {
    throw new TypeError(`${what} must be one of ${allowed.map((each) => `"${each}"`).join(", ")}, not "${text}"`);
  }
  return text;
}

export function isIterable(value: unknown): value is Iterable<unknown> {
  return isObject(value) && (value as Partial<Iterable<unknown>>)[Symbol.iterator] !== undefined;
}

/** Converts each item before it asks for the next. */
export function toSequence<T = unknown>(value: unknown, what: string, convert?: (item: unknown) => T): T[] {
  if (!isIterable(value)) throw new TypeError(`${what} must be an array or another iterable`);
  if (!convert) return [...value] as T[];
  const items: T[] = [];
  for (const item of value) items.push(convert(item));
  return items;
}

/** A `double`, which is finite. */
export function toDouble(value: unknown, what: string): number {
  const number = +(value as number);
  if (!Number.isFinite(number)) throw new TypeError(`${what} must be a finite number, not ${number}`);
  return number;
}

/** A `long long`, which wraps around. */
export function toLongLong(value: unknown): number {
  const number = Math.trunc(+(value as number));
  return Number.isFinite(number) ? Number(BigInt.asIntN(64, BigInt(number))) : 0;
}

export function toUSVString(value: unknown): string {
  const text = `${value}`;
  return /[\ud800-\udfff]/.test(text) ? text.replace(/\p{Surrogate}/gu, "\ufffd") : text;
}

/** An integer with [EnforceRange], from 0 to `max`. */
export function toUnsigned(value: unknown, max: number, what: string): number {
  const number = Math.trunc(+(value as number));
  if (!(number >= 0 && number <= max)) throw new TypeError(`${what} must be a number from 0 to ${max}`);
  return number + 0;
}

export function isBufferSource(value: unknown): value is BufferSource {
  return (
    ArrayBuffer.isView(value) ||
    value instanceof ArrayBuffer ||
    (typeof SharedArrayBuffer === "function" && value instanceof SharedArrayBuffer)
  );
}

/** The bytes of a buffer or a view, not copied. A detached one has none. */
export function viewBytes(value: unknown, what: string): Uint8Array {
  if (!isBufferSource(value)) throw new TypeError(`${what} must be an ArrayBuffer, a typed array or a DataView`);
  // A detached DataView throws when it is asked for its length.
  if ((value instanceof DataView ? value.buffer : value).byteLength === 0) return new Uint8Array(0);
  return ArrayBuffer.isView(value)
    ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
    : new Uint8Array(value);
}

/** Is `viewBytes`, for an argument that may not be shared memory. */
export function unsharedBytes(value: unknown, what: string): Uint8Array {
  const bytes = viewBytes(value, what);
  const buffer = ArrayBuffer.isView(value) ? value.buffer : value;
  if (!(buffer instanceof ArrayBuffer)) throw new TypeError(`${what} cannot be in a SharedArrayBuffer`);
  return bytes;
}

export function copyBytes(value: unknown, what: string): Bytes {
  return new Uint8Array(viewBytes(value, what));
}

export function concatBytes(chunks: Uint8Array[]): Bytes {
  const joined = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    joined.set(chunk, offset);
    offset += chunk.length;
  }
  return joined;
}
