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
export function allowOverrides(prototype: object, keys: readonly PropertyKey[] = ownKeys(prototype)): void {
  for (const key of keys) {
    const descriptor = getOwnPropertyDescriptor(prototype, key);
    if (descriptor?.writable && descriptor.configurable) {
      defineProperty(prototype, key, overridable(prototype, key, descriptor.value));
    }
  }
}

function overridable(prototype: object, key: PropertyKey, value: unknown): PropertyDescriptor {
  const accessors = {
    get: (): unknown => value,
    set(this: Record<PropertyKey, unknown>, replacement: unknown): void {
      if (this === prototype) {
        throw new TypeError(`Cannot assign to read only property '${String(key)}' of a built-in prototype`);
      }
      if (hasOwn(this, key)) defineProperty(this, key, { value: replacement });
      else defineProperty(this, key, { value: replacement, writable: true, enumerable: true, configurable: true });
    },
  };
  // For inspectors, which do not call getters. The name is a convention among hardened realms.
  defineProperty(accessors.get, "originalValue", { value });
  return accessors;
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

function allowOverridesIn(object: object): void {
  if (typeof object === "function") {
    const prototype: unknown = getOwnPropertyDescriptor(object, "prototype")?.value;
    if (isObject(prototype) && !visited.has(prototype)) allowOverrides(prototype);
  } else if (hasOwn(object, "constructor")) {
    allowOverrides(object);
  }
}

function freezeAll(root: unknown, prepare?: (object: object) => void): void {
  const pending: object[] = [];
  const enqueue = (object: object): void => {
    // The global object is another one in each isolate, so the snapshot cannot remember it.
    if (visited.has(object) || object === globalThis) return;
    visited.add(object);
    pending.push(object);
  };
  if (isObject(root)) enqueue(root);
  for (const object of pending) {
    // Elements cannot be frozen, and a regexp that is cannot match twice.
    if (ArrayBuffer.isView(object) || object instanceof RegExp) continue;
    prepare?.(object);
    eachNeighbour(object, enqueue);
    freeze(object);
  }
}

/** Freezes `root` and all that it leads to. What the prototypes among them hold can still be overridden. */
export function harden(root: unknown): void {
  freezeAll(root, allowOverridesIn);
}

/** Freezes one of V8's own objects and all that it leads to, with no change that could cost a fast path. */
export function hardenIntrinsic(root: unknown): void {
  freezeAll(root);
}
