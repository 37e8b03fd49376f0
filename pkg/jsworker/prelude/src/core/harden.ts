// Deep freezing that ordinary code can live with.

const { defineProperty, freeze, getOwnPropertyDescriptor, getPrototypeOf, hasOwn } = Object;
const { ownKeys } = Reflect;

const visited = new WeakSet<object>();

function isObject(value: unknown): value is object {
  return typeof value === "function" || (typeof value === "object" && value !== null);
}

/** Keeps an object, and whatever only it leads to, from being frozen with a unit's exports. */
export function mutable<T extends object>(object: T): T {
  visited.add(object);
  return object;
}

/**
 * A frozen prototype's property cannot be assigned even on an object that inherits it. This turns such
 * properties into accessors that allow that, and still refuse a change to the prototype itself.
 */
function allowOverrides(prototype: object, keys: readonly PropertyKey[] = ownKeys(prototype)): void {
  for (const [key, accessors] of overridesOf(prototype, keys)) defineProperty(prototype, key, accessors);
}

/** The accessors that `allowOverrides` defines. */
export function overridesOf(prototype: object, keys: readonly PropertyKey[]): [PropertyKey, PropertyDescriptor][] {
  const overrides: [PropertyKey, PropertyDescriptor][] = [];
  for (const key of keys) {
    const descriptor = getOwnPropertyDescriptor(prototype, key);
    if (descriptor?.writable && descriptor.configurable) overrides.push([key, overridable(key, descriptor.value)]);
  }
  return overrides;
}

// Each isolate restores all of these from the snapshot, so the prototypes that have a key share its setter.
const setters = new Map<PropertyKey, (replacement: unknown) => void>();

function setterOf(key: PropertyKey): (replacement: unknown) => void {
  const { set } = {
    set(this: object, value: unknown): void {
      const descriptor = hasOwn(this, key)
        ? { value }
        : { value, writable: true, enumerable: true, configurable: true };
      if (!isObject(this) || !Reflect.defineProperty(this, key, descriptor)) {
        throw new TypeError(`Cannot assign to read only property '${String(key)}' of a built-in or a frozen object`);
      }
    },
  };
  return set;
}

function overridable(key: PropertyKey, value: unknown): PropertyDescriptor {
  const set = setters.get(key) ?? setterOf(key);
  setters.set(key, set);
  const accessors = { get: (): unknown => value, set };
  // For inspectors, which do not call getters. The name is a convention among hardened realms.
  defineProperty(accessors.get, "originalValue", { value });
  return accessors;
}

/** Makes the snapshot smaller. */
export function forgetSetters(): void {
  setters.clear();
}

/** Calls `visit` with each object that `object` leads to directly. */
export function eachNeighbour(object: object, visit: (neighbour: object) => void, keys = ownKeys(object)): void {
  const prototype: unknown = getPrototypeOf(object);
  if (isObject(prototype)) visit(prototype);
  for (const key of keys) {
    const { value, get, set } = getOwnPropertyDescriptor(object, key) as PropertyDescriptor;
    if (isObject(value)) visit(value);
    if (get) visit(get);
    if (set) visit(set);
  }
}

const SIGNS_OF_A_PROTOTYPE = ["constructor", "next", Symbol.iterator, Symbol.asyncIterator];

/** Opens to overrides what other objects inherit: a class's static methods, and all of a prototype. */
export function allowOverridesIn(object: object, keys: readonly PropertyKey[] = ownKeys(object)): void {
  if (typeof object === "function" && hasOwn(object, "prototype")) {
    const isMethod = (key: PropertyKey): boolean => typeof getOwnPropertyDescriptor(object, key)?.value === "function";
    allowOverrides(object, keys.filter(isMethod));
  } else if (SIGNS_OF_A_PROTOTYPE.some((key) => hasOwn(object, key))) {
    allowOverrides(object, keys);
  }
}

function prepare(object: object): void {
  allowOverridesIn(object);
  // A function's prototype may have been replaced by a plain object, which does not tell what it is.
  const prototype: unknown = typeof object === "function" && getOwnPropertyDescriptor(object, "prototype")?.value;
  if (isObject(prototype) && !visited.has(prototype)) allowOverrides(prototype);
}

/** Freezes `root` and all that it leads to. What the prototypes among them hold can still be overridden. */
export function harden(root: unknown): void {
  // The global object is another one in each isolate, so the snapshot cannot remember it.
  const isNew = (object: object): boolean => !visited.has(object) && object !== globalThis;
  if (!isObject(root) || !isNew(root)) return;
  const pending = new Set([root]);
  const enqueue = (object: object): void => void (isNew(object) && pending.add(object));
  for (const object of pending) {
    // Elements cannot be frozen, and a regexp that is cannot match twice.
    if (ArrayBuffer.isView(object) || object instanceof RegExp) continue;
    prepare(object);
    // A method leads nowhere much. Visiting one again costs less than a snapshot that remembers thousands.
    if (typeof object !== "function" || hasOwn(object, "prototype")) visited.add(object);
    eachNeighbour(object, enqueue);
    freeze(object);
  }
}
