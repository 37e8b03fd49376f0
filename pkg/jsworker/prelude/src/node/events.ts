// node:events: the library's EventEmitter, and the helpers that Node has gained since.
import { EventEmitter, type Listener } from "events";
import { load } from "../core/native";
import type { AbortSignal } from "../web/abort";
import type { EventTarget } from "../web/events";
import { aborted, invalidType, unsupported } from "./errors";
import { nextTick } from "./later";
import type * as eventsUnit from "../web/events";

type Source = EventEmitter | EventTarget;
type Options = { signal?: AbortSignal; close?: string[] };

const DISPOSE = (Symbol as unknown as { dispose: symbol }).dispose;

const isEmitter = (source: Source): source is EventEmitter =>
  typeof (source as EventEmitter | undefined)?.on === "function";

/** Adds a listener to either kind of source, and returns what removes it. */
function listen(source: Source, name: string, listener: Listener): () => void {
  if (isEmitter(source)) {
    source.on(name, listener);
    return () => void source.off(name, listener);
  }
  if (typeof source?.addEventListener !== "function") {
    throw invalidType("emitter", "an instance of EventEmitter or EventTarget", source);
  }
  source.addEventListener(name, listener);
  return () => source.removeEventListener(name, listener);
}

function watch(
  source: Source,
  name: string,
  { signal, close = [] }: Options,
  onevent: Listener,
  onerror: Listener,
  onclose: Listener,
): () => void {
  if (signal?.aborted) throw aborted(signal.reason);
  const stops = [listen(source, name, onevent), ...close.map((event) => listen(source, event, onclose))];
  if (name !== "error" && isEmitter(source)) stops.push(listen(source, "error", onerror));
  if (signal) stops.push(listen(signal, "abort", () => onerror(aborted(signal.reason))));
  return () => stops.forEach((stop) => stop());
}

function once(source: Source, name: string, options: Options = {}): Promise<unknown[]> {
  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => (stop(), reject(error));
    const stop = watch(source, name, options, (...args) => (stop(), resolve(args)), fail, fail);
  });
}

function on(source: Source, name: string, options: Options = {}): AsyncGenerator<unknown[]> {
  const queue: unknown[][] = [];
  let ending: { error?: unknown } | undefined;
  let wake = (): void => {};
  const finish = (how: { error?: unknown }): void => (stop(), (ending = how), wake());
  const stop = watch(
    source,
    name,
    options,
    (...args) => (queue.push(args), wake()),
    (error) => finish({ error }),
    () => finish({}),
  );
  return (async function* () {
    try {
      for (;;) {
        if (queue.length > 0) yield* queue.splice(0);
        else if (!ending) await new Promise<void>((resolve) => (wake = resolve));
        else if ("error" in ending) throw ending.error;
        else return;
      }
    } finally {
      stop();
    }
  })();
}

export function addAbortListener(signal: AbortSignal, listener: Listener): object {
  if (signal.aborted) nextTick(listener);
  return { [DISPOSE]: listen(signal, "abort", listener) };
}

Object.assign(EventEmitter, {
  once,
  on,
  addAbortListener,
  errorMonitor: Symbol("events.errorMonitor"),
  captureRejectionSymbol: Symbol.for("nodejs.rejection"),
  getEventListeners: (source: Source, name: string): unknown[] =>
    isEmitter(source) ? source.listeners(name) : load<typeof eventsUnit>("web/events").callbacksOf(source, name),
  getMaxListeners: (source: Source): number => (isEmitter(source) ? source.getMaxListeners() : 0),
  setMaxListeners: (count: number, ...sources: Source[]): void =>
    sources.filter(isEmitter).forEach((emitter) => emitter.setMaxListeners(count)),
  ...unsupported("events", "EventEmitterAsyncResource"),
});

// Frozen, these would become accessors, which libraries that mix the prototype in would copy and be unable to set.
for (const key of ["_events", "_eventsCount", "_maxListeners"]) Reflect.deleteProperty(EventEmitter.prototype, key);

const { errorMonitor } = EventEmitter as unknown as { errorMonitor: symbol };
const { emit } = EventEmitter.prototype;

EventEmitter.prototype.emit = function (name, ...args) {
  if (name === "error") emit.call(this, errorMonitor, ...args);
  return emit.call(this, name, ...args);
};

export { EventEmitter };
export default EventEmitter;
