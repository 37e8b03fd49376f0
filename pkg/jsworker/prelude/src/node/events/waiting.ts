// events.once and events.on: events as a promise, and as an async iterator.
import type { AbortSignal } from "../../web/abort";
import type { EventTarget } from "../../web/events";
import { aborted, checkInteger, checkObject, checkSignal, invalidType } from "../errors";
import type { EventEmitter, Listener } from "./emitter";

export type Source = EventEmitter | EventTarget;

interface Options {
  signal?: AbortSignal;
  close?: string[];
  highWaterMark?: number;
  lowWaterMark?: number;
  highWatermark?: number;
  lowWatermark?: number;
}

interface Waiter {
  resolve(result: IteratorResult<unknown[]>): void;
  reject(reason: unknown): void;
}

const ASYNC_ITERATOR = Object.getPrototypeOf(Object.getPrototypeOf(async function* () {}).prototype) as object;

export const isEmitter = (source: Source): source is EventEmitter =>
  typeof (source as EventEmitter | undefined)?.on === "function";

/** Adds a listener to either kind of source, and returns what removes it. */
export function listen(source: Source, name: string, listener: Listener): () => void {
  if (isEmitter(source)) {
    source.on(name, listener);
    return () => void source.removeListener(name, listener);
  }
  if (typeof source?.addEventListener !== "function") {
    throw invalidType("emitter", "an instance of EventEmitter", source);
  }
  source.addEventListener(name, listener);
  return () => source.removeEventListener(name, listener);
}

/** Listens for an event, and for what would make the wait for it fail. */
function watch(source: Source, name: string, options: unknown, onevent: Listener, onerror: Listener): (() => void)[] {
  const signal = checkSignal(checkObject<Options>(options, "options").signal);
  if (signal?.aborted) throw aborted(signal.reason);
  const stops = [listen(source, name, onevent)];
  if (name !== "error" && isEmitter(source)) stops.push(listen(source, "error", onerror));
  if (signal) stops.push(listen(signal, "abort", () => onerror(aborted(signal.reason))));
  return stops;
}

export function once(source: Source, name: string, options: unknown = {}): Promise<unknown[]> {
  return new Promise((resolve, reject) => {
    const settling = <T>(settle: (outcome: T) => void, outcome: T): void => {
      for (const stop of stops) stop();
      settle(outcome);
    };
    const onevent: Listener = (...args) => settling(resolve, args);
    const stops = watch(source, name, options, onevent, (error) => settling(reject, error));
  });
}

export function on(source: Source, name: string, given: unknown = {}): AsyncIterableIterator<unknown[]> {
  const options = checkObject<Options>(given, "options");
  const high = checkInteger(options.highWaterMark ?? options.highWatermark ?? 2 ** 53 - 1, "options.highWaterMark", 1);
  const low = checkInteger(options.lowWaterMark ?? options.lowWatermark ?? 1, "options.lowWaterMark", 1);
  const flow = source as unknown as { pause(): void; resume(): void };
  const queue: unknown[][] = [];
  const waiters: Waiter[] = [];
  let failure: { reason: unknown } | undefined;
  let paused = false;
  let finished = false;

  function onevent(...value: unknown[]): void {
    const waiter = waiters.shift();
    if (waiter) return waiter.resolve({ value, done: false });
    queue.push(value);
    if (paused || queue.length <= high) return;
    paused = true;
    flow.pause();
  }

  async function close(): Promise<IteratorResult<unknown[]>> {
    finished = true;
    for (const stop of stops.splice(0)) stop();
    for (const waiter of waiters.splice(0)) waiter.resolve({ value: undefined, done: true });
    return { value: undefined, done: true };
  }

  function fail(reason: unknown): void {
    if (waiters.length === 0) failure = { reason };
    waiters.shift()?.reject(reason);
    void close();
  }

  function next(): Promise<IteratorResult<unknown[]>> {
    const value = queue.shift();
    if (value && paused && queue.length < low) {
      paused = false;
      flow.resume();
    }
    if (value) return Promise.resolve({ value, done: false });
    const unreported = failure;
    failure = undefined;
    if (unreported) return Promise.reject(unreported.reason);
    return finished ? close() : new Promise((resolve, reject) => waiters.push({ resolve, reject }));
  }

  const stops = watch(source, name, options, onevent, fail);
  for (const event of options.close ?? []) stops.push(listen(source, event, close));
  return Object.setPrototypeOf(
    {
      next,
      return: close,
      throw(error: unknown): void {
        if (!(error instanceof Error)) throw invalidType("EventEmitter.AsyncIterator", "an instance of Error", error);
        fail(error);
      },
    },
    ASYNC_ITERATOR,
  ) as AsyncIterableIterator<unknown[]>;
}
