// How profiles define globals. The lockdown makes each read-only and freezes its value.
import { load } from "./native";

/** Defines globals whose values are in the snapshot. */
export function defineGlobals(values: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(values)) {
    Object.defineProperty(globalThis, name, { value, writable: true, enumerable: false, configurable: true });
  }
}

/** Defines a global that is found when it is read. A polyfill may assign it the value that it has. */
export function defineGlobalGetter(name: string, get: () => unknown): void {
  const set = (value: unknown): void => {
    if (value !== get()) throw new TypeError(`Cannot assign to read only property '${name}' of the global object`);
  };
  Object.defineProperty(globalThis, name, { get, set, enumerable: false, configurable: true });
}

/** Defines globals that are the exports of a unit, which loads when one of them is first read. */
export function defineLazyGlobals(unit: string, names: string[]): void {
  for (const name of names) {
    let value: unknown;
    defineGlobalGetter(name, () => (value ??= load<Record<string, unknown>>(unit)[name]));
  }
}
