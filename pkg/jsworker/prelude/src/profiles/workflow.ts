// The globals and built-in modules of durable workflows.
import { defineGlobals } from "../core/globals";
import "../runners/workflow";
import { globals, laterCapabilities, random, tide } from "../workflow/api";
import { freezeClock } from "../workflow/clock";
import { defineReplaceables, installPureWebApis } from "../workflow/realm";

// `process` and `setTimeout` go too, unless there is a grant. See workflow/realm.ts.
const REMOVED = [
  "Deno",
  "WebAssembly",
  "SharedArrayBuffer",
  "Atomics",
  "WebSocket",
  "XMLHttpRequest",
  "Worker",
  "navigator",
  "location",
  "window",
  "self",
  "importScripts",
];

// A workflow that could watch the collector would not replay. The language allows one that never collects.
class WeakRef {
  readonly #target: object;

  constructor(target: object) {
    this.#target = target;
  }

  deref(): object {
    return this.#target;
  }
}

class FinalizationRegistry {
  readonly #tokens = new WeakSet<object>();

  register(_target: object, _held: unknown, token?: object): void {
    if (token !== undefined) this.#tokens.add(token);
  }

  unregister(token: object): boolean {
    return this.#tokens.delete(token);
  }
}

export function install(): void {
  freezeClock();
  Math.random = random;
  defineGlobals({ ...globals, WeakRef, FinalizationRegistry });
  defineReplaceables(laterCapabilities);
  installPureWebApis();
}

export function restore(): void {
  defineGlobals(Object.fromEntries(REMOVED.map((name) => [name, undefined])));
  // Temporal.Now reads the real clock. Only some builds of V8 have Temporal, and a journal must replay on all.
  Reflect.deleteProperty(globalThis, "Temporal");
}

export function builtIn(specifier: string): object | undefined {
  return specifier === "tide" ? tide : undefined;
}
