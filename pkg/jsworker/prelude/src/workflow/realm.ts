// The globals that depend on the program, and the clean slate that each run in an isolate starts from.
import { harden } from "../core/harden";
import { load } from "../core/native";
import { timerGlobals } from "../core/timers";
import { replaceSources } from "../web/clock";
import { performance } from "./clock";
import { env, isGranted } from "./grant";
import { currentAttempt, forgetTimers, grantedGlobals } from "./outside";
import { currentScope } from "./scope";

/** The Web APIs that cannot tell one run from another, by their units. */
const PURE = {
  abort: ["AbortController", "AbortSignal"],
  base64: ["atob", "btoa"],
  blob: ["Blob", "File"],
  compression: ["CompressionStream", "DecompressionStream"],
  "dom-exception": ["DOMException"],
  encoding: ["TextDecoder", "TextEncoder"],
  "encoding-streams": ["TextDecoderStream", "TextEncoderStream"],
  "event-types": ["CloseEvent", "CustomEvent", "ErrorEvent", "MessageEvent", "ProgressEvent"],
  events: ["Event", "EventTarget"],
  "form-data": ["FormData"],
  headers: ["Headers"],
  request: ["Request"],
  response: ["Response"],
  streams: [
    "ByteLengthQueuingStrategy",
    "CountQueuingStrategy",
    "TransformStream",
    "TransformStreamDefaultController",
    "ReadableByteStreamController",
    "ReadableStream",
    "ReadableStreamBYOBReader",
    "ReadableStreamBYOBRequest",
    "ReadableStreamDefaultController",
    "ReadableStreamDefaultReader",
    "WritableStream",
    "WritableStreamDefaultController",
    "WritableStreamDefaultWriter",
  ],
  "structured-clone": ["structuredClone"],
  url: ["URL"],
  "url-pattern": ["URLPattern"],
  "url-search-params": ["URLSearchParams"],
};

/** What this run has put in place of globals, as a polyfill does. */
const replaced = new Map<string, unknown>();
let ownKeys = new Set<string | symbol>();
let ownPrototype: unknown;

function defineReplaceable(name: string, get: () => unknown): void {
  Object.defineProperty(globalThis, name, {
    get: () => (replaced.has(name) ? replaced.get(name) : get()),
    set(value: unknown) {
      replaced.set(name, value);
    },
    configurable: true,
  });
  harden(Object.getOwnPropertyDescriptor(globalThis, name));
}

/** Defines globals that a program may replace for the length of its run. */
export function defineReplaceables(values: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(values)) {
    harden(value); // the lockdown does not look behind a getter
    defineReplaceable(name, () => value);
  }
}

export function installPureWebApis(): void {
  for (const [unit, names] of Object.entries(PURE)) {
    for (const name of names) defineReplaceable(name, () => load<Record<string, unknown>>(`web/${unit}`)[name]);
  }
  defineReplaceables({ queueMicrotask: Reflect.get(timerGlobals, "queueMicrotask") });
  replaceSources({
    now: performance.now,
    later: (ms, callback) => void currentAttempt("AbortSignal.timeout").after(ms, callback),
    // A step's upload may hold a stranger's text, which must not be able to guess the boundary.
    uniqueText: () => (currentScope().hasRealClock ? undefined : currentScope().random().toString(36).slice(2)),
  });
}

/** Adds the globals of a grant, or else fixes at undefined those that the profile removes. */
export function finishGlobals(): void {
  const granted = () => ({ ...grantedGlobals, process: { env: env(), versions: {} } });
  const late = isGranted() ? granted() : { process: undefined, setTimeout: undefined };
  for (const [name, value] of Object.entries(late)) {
    harden(value);
    Object.defineProperty(globalThis, name, { value });
  }
  ownKeys = new Set(Reflect.ownKeys(globalThis));
  ownPrototype = Object.getPrototypeOf(globalThis);
}

/** Undoes what an earlier run did to the global object, which is all of the realm that is not frozen. */
export function cleanRealm(): boolean {
  replaced.clear();
  forgetTimers();
  const added = Reflect.ownKeys(globalThis).filter((key) => !ownKeys.has(key));
  const isPlain = Object.isExtensible(globalThis) && Object.getPrototypeOf(globalThis) === ownPrototype;
  return isPlain && added.every((key) => Reflect.deleteProperty(globalThis, key));
}
