// node:events.
import { load } from "../core/native";
import { checkFunction, checkNumber, checkSignal, invalidType } from "./errors";
import { defineEventEmitter, type EventEmitter as Emitter, type Listener } from "./events/emitter";
import { isEmitter, listen, on, once, type Source } from "./events/waiting";
import { DISPOSE } from "./later";
import type * as eventsUnit from "../web/events";

/** An EventTarget never warns of its listeners here, so its limit is only remembered. */
const targetLimits = new WeakMap<object, number>();

const webEvents = () => load<typeof eventsUnit>("web/events");

function checkTarget(source: unknown, name = "emitter"): object {
  if (!(source instanceof webEvents().EventTarget)) {
    throw invalidType(name, "an instance of EventEmitter or EventTarget", source);
  }
  return source;
}

export function addAbortListener(given: unknown, listener: Listener): object {
  const signal = checkSignal(given, "signal");
  if (!signal) throw invalidType("signal", "an instance of AbortSignal", given);
  checkFunction(listener, "listener");
  if (signal.aborted) void Promise.resolve().then(() => listener());
  return { [DISPOSE]: signal.aborted ? (): void => {} : listen(signal, "abort", listener) };
}

function getEventListeners(source: Source, name: string): unknown[] {
  return isEmitter(source) ? source.listeners(name) : webEvents().callbacksOf(checkTarget(source), name);
}

function getMaxListeners(source: Source): number {
  if (isEmitter(source)) return source.getMaxListeners();
  const isSignal = "aborted" in checkTarget(source);
  return targetLimits.get(source) ?? (isSignal ? 0 : EventEmitter.defaultMaxListeners);
}

function setMaxListeners(count = EventEmitter.defaultMaxListeners, ...sources: Source[]): void {
  checkNumber(count, "setMaxListeners", 0);
  if (sources.length === 0) EventEmitter.defaultMaxListeners = count;
  for (const source of sources) {
    if (isEmitter(source)) source.setMaxListeners(count);
    else targetLimits.set(checkTarget(source, "eventTargets"), count);
  }
}

export type EventEmitter = Emitter;
export const EventEmitter = defineEventEmitter({
  once,
  on,
  addAbortListener,
  getEventListeners,
  getMaxListeners,
  setMaxListeners,
  listenerCount: (source: Source, name: string): number =>
    isEmitter(source) ? source.listenerCount(name) : getEventListeners(source, name).length,
  get EventEmitterAsyncResource(): unknown {
    return load<Record<string, unknown>>("node/events/async-resource").EventEmitterAsyncResource;
  },
});

export default EventEmitter;
