// Freezes a realm. Most of the work is in the snapshot. But V8 adds to its constructors, prototypes and
// namespaces each time that it restores one, and aborts if they are frozen, so those are done in each isolate.
import { removeStandIns } from "./backports"; // first: the units below use what it adds
import { allowOverrides, eachNeighbour, harden, hardenIntrinsic, mutable } from "./harden";
import { onUnitLoaded } from "./native";
import { speedUpRegExps } from "./regexp";
import { adoptErrors, disableCodeGeneration, removeRegExpState, wrapError } from "./replace-built-ins";

const { defineProperty, freeze, getOwnPropertyDescriptor, getPrototypeOf, hasOwn } = Object;
const { ownKeys } = Reflect;

const iteratorPrototype = getPrototypeOf(getPrototypeOf([].values())) as object;

/** The objects that stay open in the snapshot, each with the number of keys that it had there. */
const open = new Map<object, number>();
let snapshotGlobals = new Set<string | symbol>();

/** Returns a sample of each built-in that no global leads to. */
function hiddenIntrinsics(): object[] {
  const segments = new Intl.Segmenter().segment("");
  const samples: object[] = [
    [].values(),
    ""[Symbol.iterator](),
    new Map().keys(),
    new Set().keys(),
    "".matchAll(/./g),
    async () => {},
    function* () {},
    async function* () {},
    segments,
    segments[Symbol.iterator](),
  ];
  const { Iterator } = globalThis as { Iterator?: { from(source: object): { drop(count: number): object } } };
  if (Iterator) samples.push(Iterator.from({ next() {} }), Iterator.from([]).drop(0));
  return samples.map((sample) => getPrototypeOf(sample) as object);
}

/** Runs before any other unit, so that none can keep hold of what it replaces. */
export function replaceBuiltIns(): void {
  disableCodeGeneration();
  removeRegExpState();
  wrapError();
  speedUpRegExps();
  const found = new Set<object>([globalThis, ...hiddenIntrinsics()]);
  for (const object of found) eachNeighbour(object, (neighbour) => found.add(neighbour));
  for (const object of found) {
    if (typeof object !== "function" || hasOwn(object, "prototype") || object === Function.prototype) {
      open.set(object === globalThis ? object : mutable(object), 0);
    }
  }
}

function allowCommonOverrides(): void {
  allowOverrides(Object.prototype);
  allowOverrides(Function.prototype, ["constructor", "toString", "apply", "bind", "call"]);
  const typedArrayPrototype = getPrototypeOf(Uint8Array.prototype) as object;
  allowOverrides(
    typedArrayPrototype,
    Object.getOwnPropertyNames(typedArrayPrototype).filter((key) => key !== "constructor"),
  );
  allowOverrides(typedArrayPrototype.constructor, ["from", "of"]);
  for (const object of open.keys()) {
    if (object === Error.prototype || object instanceof Error) allowOverrides(object);
  }
  allowOverrides(Date.prototype, ["constructor", "toString", "toJSON", "toISOString", "valueOf"]);
  allowOverrides(RegExp.prototype, ["toString"]);
}

/**
 * V8 gives up its fast paths for arrays, promises and iterators for good when one of these properties is
 * redefined, except while it runs an extension. Their values stay the same, so the fast paths stay right.
 */
function lockWhileBootstrapping(): void {
  allowOverrides(Array.prototype, ["constructor", "toString"]);
  allowOverrides(Promise.prototype, ["constructor", "then", "catch", "finally"]);
  allowOverrides(iteratorPrototype, [Symbol.iterator]);
  allowOverrides(Uint8Array.prototype, ["constructor"]);
  for (const key of ownKeys(Array.prototype)) {
    if (getOwnPropertyDescriptor(Array.prototype, key)?.writable) {
      defineProperty(Array.prototype, key, { writable: false });
    }
  }
}

/** The last step before the snapshot is taken. */
export function lockSnapshot(): void {
  allowCommonOverrides();
  removeStandIns();
  for (const object of open.keys()) {
    eachNeighbour(object, harden);
    open.set(object, ownKeys(object).length);
  }
  open.delete(globalThis);
  for (const object of [Array.prototype, Promise.prototype, iteratorPrototype, Uint8Array.prototype]) {
    open.set(object, -1);
  }
  onUnitLoaded(harden);
  snapshotGlobals = new Set(ownKeys(globalThis));
  defineProperty(globalThis, "lockWhileBootstrapping", { value: lockWhileBootstrapping, configurable: true });
}

/** Redefining properties leaves a prototype as a dictionary, until it is used as a prototype again. */
function makeFast(prototype: object): void {
  const heir = Object.create(prototype) as { absent?: unknown };
  for (let i = 0; i < 30; i++) void heir.absent;
}

/** Each suspended call would hold a stack of its own, which the heap limit does not count. */
function removeStackSwitching(webAssembly: object): void {
  for (const name of ["Suspending", "SuspendError", "promising"]) Reflect.deleteProperty(webAssembly, name);
}

/** The last step before a program runs. */
export function lockRealm(): void {
  const added = ownKeys(globalThis).filter((key) => !snapshotGlobals.has(key));
  adoptErrors(globalThis, added);
  const { WebAssembly: webAssembly = {} } = globalThis as { WebAssembly?: object };
  removeStackSwitching(webAssembly);
  adoptErrors(webAssembly);
  for (const [object, keys] of open) {
    if (ownKeys(object).length !== keys) eachNeighbour(object, hardenIntrinsic);
    if (object === Array.prototype || object === Object.prototype) {
      // Frozen elements on these two would slow every store into an array. With nothing writable, sealed is frozen.
      makeFast(object);
      Object.seal(object);
    } else {
      freeze(object);
    }
  }
  eachNeighbour(new Error(), hardenIntrinsic); // the accessors of `stack`, which V8 makes anew for each isolate
  open.clear();
  snapshotGlobals.clear();
  // Programs may add globals, but cannot replace ours.
  for (const key of ownKeys(globalThis)) {
    const descriptor = getOwnPropertyDescriptor(globalThis, key) as PropertyDescriptor;
    hardenIntrinsic(descriptor.value ?? descriptor.get);
    defineProperty(
      globalThis,
      key,
      "value" in descriptor ? { writable: false, configurable: false } : { configurable: false },
    );
  }
}
