// Freezes a realm. Most of the work is in the snapshot. But V8 adds to its constructors, prototypes and
// namespaces each time that it restores one, and aborts if they are frozen, so those are done in each isolate.
import { removeStandIns } from "./backports"; // first: the units below use what it adds
import { defineGlobalGetter } from "./globals";
import { allowOverridesIn, eachNeighbour, forgetSetters, harden, mutable, overridesOf } from "./harden";
import { onUnitLoaded } from "./native";
import { op } from "./ops";
import { speedUpRegExps } from "./regexp";
import { adoptErrors, disableCodeGeneration, removeRegExpState, wrapError } from "./replace-built-ins";

const { defineProperty, freeze, getOwnPropertyDescriptor, getPrototypeOf, hasOwn } = Object;
const { ownKeys } = Reflect;

const beginUnit = op<(name: string) => void>("unit.begin");
const endUnit = op<(name: string) => void>("unit.end");

const PRIMITIVE_PROTOTYPES: object[] = [BigInt, Boolean, Number, String, Symbol].map((type) => type.prototype);

/** The objects that stay open in the snapshot, each with the keys that it had there. */
const open = new Map<object, PropertyKey[]>();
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
      open.set(object === globalThis ? object : mutable(object), []);
    }
  }
}

/**
 * V8 gives up its fast paths for arrays, promises, iterators and strings for good when a property of one of these
 * names is redefined on a built-in, except while it runs an extension. The values stay, so the fast paths stay right.
 */
const WATCHED_KEYS: PropertyKey[] = [Symbol.iterator, "next", "then", "resolve", "valueOf", "constructor"];

/** What is left for the extension to define. All else is done once, for the snapshot. */
const watched: { object: object; key: PropertyKey; accessors: PropertyDescriptor }[] = [];

function isWatched(object: object, key: PropertyKey): boolean {
  if (key === "valueOf") return object === String.prototype;
  if (key !== "constructor") return WATCHED_KEYS.includes(key);
  const isOfTypedArrays = getPrototypeOf(object) === getPrototypeOf(Uint8Array.prototype);
  return isOfTypedArrays || [Array.prototype, Promise.prototype, RegExp.prototype].includes(object as never);
}

function allowUnwatchedOverrides(object: object): void {
  const keys = ownKeys(object);
  const watchedKeys = keys.filter((key) => isWatched(object, key));
  for (const [key, accessors] of overridesOf(object, watchedKeys)) watched.push({ object, key, accessors });
  allowOverridesIn(
    object,
    keys.filter((key) => !watchedKeys.includes(key)),
  );
  if (watchedKeys.length === 0 && staysSlow(object)) makeFast(object);
}

function lockWhileBootstrapping(): void {
  for (const { object, key, accessors } of watched.splice(0)) defineProperty(object, key, accessors);
  defineProperty(Array.prototype, "length", { writable: false });
}

/** The last step before the snapshot is taken. */
export function lockSnapshot(): void {
  removeStandIns();
  for (const object of open.keys()) if (object !== globalThis) allowUnwatchedOverrides(object);
  for (const object of open.keys()) {
    eachNeighbour(object, harden);
    open.set(object, ownKeys(object));
  }
  for (const { accessors } of watched) harden(accessors);
  open.delete(globalThis);
  onUnitLoaded(harden);
  forgetSetters();
  snapshotGlobals = new Set(ownKeys(globalThis));
  defineProperty(globalThis, "lockWhileBootstrapping", { value: lockWhileBootstrapping, configurable: true });
}

/** Hardens what V8 has added to an object since the snapshot. */
function hardenAdditions(object: object, known: PropertyKey[]): void {
  const keys = ownKeys(object);
  if (keys.length === known.length) return;
  const added = keys.filter((key) => !known.includes(key));
  allowOverridesIn(object, added);
  eachNeighbour(object, harden, added);
  if (staysSlow(object)) makeFast(object);
}

/** Whether no object inherits from it in ordinary code: it is a class, or the prototype of a primitive. */
function staysSlow(object: object): boolean {
  return typeof object === "function" || PRIMITIVE_PROTOTYPES.includes(object);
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

/** Spares each isolate the work for a large global that V8 adds late, and that nothing else leads to. */
function hardenOnFirstUse(name: string, value: object): void {
  let hardened = false;
  defineGlobalGetter(name, () => {
    if (!hardened) {
      // As with a unit, a limit that cuts this short has the isolate discarded.
      beginUnit(name);
      try {
        harden(value);
      } finally {
        endUnit(name);
      }
      hardened = true;
    }
    return value;
  });
}

/** The last step before a program runs. */
export function lockRealm(): void {
  const added = ownKeys(globalThis).filter((key) => !snapshotGlobals.has(key));
  adoptErrors(globalThis, added);
  const { WebAssembly: webAssembly = {} } = globalThis as { WebAssembly?: object };
  removeStackSwitching(webAssembly);
  adoptErrors(webAssembly);
  if (Reflect.get(globalThis, "WebAssembly")) hardenOnFirstUse("WebAssembly", webAssembly);
  for (const [object, keys] of open) {
    hardenAdditions(object, keys);
    if (object === Array.prototype || object === Object.prototype) {
      // Frozen elements on these two would slow every store into an array. With nothing writable, sealed is frozen.
      makeFast(object);
      Object.seal(object);
    } else {
      freeze(object);
    }
  }
  makeFast(String.prototype);
  makeFast(Promise);
  eachNeighbour(new Error(), harden); // the accessors of `stack`, which V8 makes anew for each isolate
  open.clear();
  snapshotGlobals.clear();
  // Programs may add globals, but cannot replace ours.
  for (const key of ownKeys(globalThis)) {
    const descriptor = getOwnPropertyDescriptor(globalThis, key) as PropertyDescriptor;
    for (const part of [descriptor.value, descriptor.get, descriptor.set]) if (!Object.isFrozen(part)) harden(part);
    defineProperty(
      globalThis,
      key,
      "value" in descriptor ? { writable: false, configurable: false } : { configurable: false },
    );
  }
}
