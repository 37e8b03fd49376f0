// Replaces the built-ins that make code from text or share state between requests.

const { defineProperties, defineProperty, getPrototypeOf, setPrototypeOf } = Object;

/** Puts `replacement` wherever the constructor of `prototype` could be found. */
function replaceConstructor(prototype: object, name: string, replacement: object): void {
  defineProperties(replacement, {
    prototype: { value: prototype, writable: false },
    name: { value: name },
    length: { value: 1 },
  });
  defineProperty(prototype, "constructor", { value: replacement });
  if (name in globalThis) defineProperty(globalThis, name, { value: replacement });
}

// V8 refuses these too. The stubs give a message that says so, and leave the real ones unreachable.
export function disableCodeGeneration(): void {
  for (const sample of [() => {}, async () => {}, function* () {}, async function* () {}]) {
    const prototype = getPrototypeOf(sample) as object;
    const refuse = function (): never {
      throw new Error("Function constructor is disabled for security.");
    };
    if (prototype !== Function.prototype) setPrototypeOf(refuse, Function);
    replaceConstructor(prototype, prototype.constructor.name, refuse);
  }
  const stubs = {
    eval(_code: unknown): never {
      throw new Error("eval() is disabled for security.");
    },
  };
  defineProperty(globalThis, "eval", { value: Reflect.get(stubs, "eval") });
}

/** `RegExp.$1` and its kin would carry one request's data into the next, and `compile` changes a frozen regexp. */
export function removeRegExpState(): void {
  for (const key of Object.getOwnPropertyNames(RegExp)) {
    if (!["length", "name", "prototype", "escape"].includes(key)) Reflect.deleteProperty(RegExp, key);
  }
  Reflect.deleteProperty(RegExp.prototype, "compile");
}

/** V8's own Error, which no other code can reach once `wrapError` has run. */
export const NativeError = Error;

/**
 * Libraries assign `Error.stackTraceLimit` and `Error.prepareStackTrace`, which would throw on a frozen Error.
 * V8 needs the first to be a plain value, so a stand-in takes the assignments, and ignores them.
 */
export function wrapError(): void {
  function StandIn(...args: unknown[]): unknown {
    return Reflect.construct(NativeError, args, new.target ?? StandIn);
  }
  replaceConstructor(NativeError.prototype, "Error", StandIn);
  for (const [key, value] of Object.entries({ stackTraceLimit: 20, prepareStackTrace: undefined })) {
    defineProperty(StandIn, key, { get: () => value, set: (_ignored: unknown) => {} });
  }
  adoptErrors(globalThis);
}

/** Points the error constructors in `namespace` at the stand-in, and gives that what V8 has added to its own. */
export function adoptErrors(namespace: object, keys = Reflect.ownKeys(namespace)): void {
  for (const key of keys) {
    const value: unknown = Object.getOwnPropertyDescriptor(namespace, key)?.value;
    if (typeof value === "function" && getPrototypeOf(value) === NativeError) setPrototypeOf(value, Error);
  }
  for (const key of Reflect.ownKeys(NativeError)) {
    if (!Object.hasOwn(Error, key)) {
      defineProperty(Error, key, { value: Reflect.get(NativeError, key), writable: true, configurable: true });
    }
  }
}
