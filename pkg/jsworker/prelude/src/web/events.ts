import { reportUncaught } from "../core/uncaught";
import { now } from "./clock";
import { DOMException } from "./dom-exception";
import { defineConstants, defineInterface, hasBrand, isObject, requireArguments, toDictionary } from "./webidl";

export type EventInit = Partial<Record<"bubbles" | "cancelable" | "composed", unknown>>;
export type Callback = ((event: never) => unknown) | { handleEvent(event: never): unknown };
type ListenerOptions = Partial<Record<"capture" | "once" | "passive" | "signal", unknown>>;

interface Listener {
  callback: Callback;
  capture: boolean;
  once: boolean;
  passive: boolean;
  removed: boolean;
}

interface EventState {
  type: string;
  bubbles: boolean;
  cancelable: boolean;
  composed: boolean;
  timeStamp: number;
  target: object | null;
  trusted: boolean;
  dispatching: boolean;
  canceled: boolean;
  inPassiveListener: boolean;
  stopped: boolean;
  stoppedAtOnce: boolean;
}

const AT_TARGET = 2;

let stateOf: (event: Event) => EventState;

export class Event {
  readonly #state: EventState;

  constructor(type: unknown, init: EventInit | undefined = undefined) {
    requireArguments(arguments.length, 1, "Event");
    const name = `${type}`;
    const { bubbles, cancelable, composed } = toDictionary(init, "The init of an event");
    this.#state = {
      type: name,
      bubbles: Boolean(bubbles),
      cancelable: Boolean(cancelable),
      composed: Boolean(composed),
      timeStamp: now(),
      target: null,
      trusted: false,
      dispatching: false,
      canceled: false,
      inPassiveListener: false,
      stopped: false,
      stoppedAtOnce: false,
    };
  }

  get type(): string {
    return this.#state.type;
  }

  get target(): object | null {
    return this.#state.target;
  }

  get srcElement(): object | null {
    return this.#state.target;
  }

  get currentTarget(): object | null {
    return this.#state.dispatching ? this.#state.target : null;
  }

  get eventPhase(): number {
    return this.#state.dispatching ? AT_TARGET : 0;
  }

  get bubbles(): boolean {
    return this.#state.bubbles;
  }

  get cancelable(): boolean {
    return this.#state.cancelable;
  }

  get composed(): boolean {
    return this.#state.composed;
  }

  get defaultPrevented(): boolean {
    return this.#state.canceled;
  }

  get isTrusted(): boolean {
    return this.#state.trusted;
  }

  get timeStamp(): number {
    return this.#state.timeStamp;
  }

  get returnValue(): boolean {
    return !this.#state.canceled;
  }

  set returnValue(value: unknown) {
    if (!value) this.preventDefault();
  }

  get cancelBubble(): boolean {
    return this.#state.stopped;
  }

  set cancelBubble(value: unknown) {
    if (value) this.#state.stopped = true;
  }

  composedPath(): (object | null)[] {
    return this.#state.dispatching ? [this.#state.target] : [];
  }

  initEvent(type: unknown, bubbles: unknown = false, cancelable: unknown = false): void {
    requireArguments(arguments.length, 1, "initEvent");
    const fresh = stateOf(new Event(type, { bubbles, cancelable }));
    const { composed, dispatching, timeStamp } = this.#state;
    if (!dispatching) Object.assign(this.#state, fresh, { composed, timeStamp });
  }

  preventDefault(): void {
    if (this.#state.cancelable && !this.#state.inPassiveListener) this.#state.canceled = true;
  }

  stopPropagation(): void {
    this.#state.stopped = true;
  }

  stopImmediatePropagation(): void {
    this.#state.stopped = this.#state.stoppedAtOnce = true;
  }

  static {
    stateOf = (event) => {
      if (!isObject(event) || !(#state in event)) throw new TypeError("Only an Event can be dispatched");
      return event.#state;
    };
  }
}

/** Each list is replaced, not changed, so a dispatch sees the listeners that it began with. */
type Listeners = Map<string, readonly Listener[]>;

const globalListeners: Listeners = new Map();
let listenersIn: (target: object | undefined) => Listeners;

function remove(listeners: Listeners, type: string, listener: Listener): void {
  listener.removed = true;
  const rest = listeners.get(type)?.filter((other) => other !== listener) ?? [];
  if (rest.length > 0) listeners.set(type, rest);
  else listeners.delete(type);
}

/** What listeners return, for the events of `fireForResults`. */
const results = new WeakMap<Event, unknown[]>();

function invoke(target: object, { callback }: Listener, event: Event): void {
  try {
    const result: unknown =
      typeof callback === "function" ? Reflect.apply(callback, target, [event]) : callback.handleEvent(event as never);
    results.get(event)?.push(result);
  } catch (error) {
    reportUncaught(error);
  }
}

function dispatch(target: object, event: Event, trusted: boolean): boolean {
  const listeners = listenersIn(target);
  const state = stateOf(event);
  if (state.dispatching) throw new DOMException("The event is already being dispatched", "InvalidStateError");
  state.dispatching = true;
  state.trusted = trusted;
  state.target = target;
  for (const capture of [true, false]) {
    if (state.stopped) break;
    for (const listener of listeners.get(state.type) ?? []) {
      if (listener.removed || listener.capture !== capture) continue;
      if (listener.once) remove(listeners, state.type, listener);
      state.inPassiveListener = listener.passive;
      invoke(target, listener, event);
      if (state.stoppedAtOnce) break;
    }
  }
  state.dispatching = state.inPassiveListener = state.stopped = state.stoppedAtOnce = false;
  return !state.canceled;
}

const notAListener = (): Error => new TypeError("A listener must be a function, or an object with handleEvent");

const toOptions = (options: unknown): ListenerOptions => (isObject(options) ? options : { capture: options });

// AbortSignal extends EventTarget, so its unit imports this one and sets this. No signal exists before that.
let onAbort: (signal: never, step: () => void) => unknown;

export function registerOnAbort(implementation: typeof onAbort): void {
  onAbort = implementation;
}

const listenerWatchers = new WeakMap<object, () => void>();

/** Calls back whenever the target gains a listener. */
export function watchListeners(target: EventTarget, callback: () => void): void {
  listenerWatchers.set(target, callback);
}

export class EventTarget {
  #listeners: Listeners | undefined;

  addEventListener(type: unknown, callback: Callback | null | undefined, options: unknown = undefined): void {
    requireArguments(arguments.length, 2, "addEventListener");
    const listeners = listenersIn(this);
    const name = `${type}`;
    const { capture, once, passive, signal } = toOptions(options);
    if (signal !== undefined && !hasBrand("AbortSignal", signal)) {
      throw new TypeError("The signal of a listener must be an AbortSignal");
    }
    if (callback === null || callback === undefined || (signal as { aborted: boolean } | undefined)?.aborted) return;
    if (!isObject(callback)) throw notAListener();
    const listener = {
      callback,
      capture: Boolean(capture),
      once: Boolean(once),
      passive: Boolean(passive),
      removed: false,
    };
    const list = listeners.get(name) ?? [];
    if (list.some((other) => other.callback === callback && other.capture === listener.capture)) return;
    listeners.set(name, [...list, listener]);
    listenerWatchers.get(this)?.();
    if (signal) onAbort(signal as never, () => remove(listeners, name, listener));
  }

  removeEventListener(type: unknown, callback: Callback | null | undefined, options: unknown = undefined): void {
    requireArguments(arguments.length, 2, "removeEventListener");
    const listeners = listenersIn(this);
    const name = `${type}`;
    if (callback !== null && callback !== undefined && !isObject(callback)) throw notAListener();
    const capture = Boolean(toOptions(options).capture);
    const listener = listeners.get(name)?.find((other) => other.callback === callback && other.capture === capture);
    if (listener) remove(listeners, name, listener);
  }

  dispatchEvent(event: Event): boolean {
    return dispatch(this ?? globalThis, event, false);
  }

  static {
    listenersIn = (target) =>
      target === undefined || target === globalThis
        ? globalListeners
        : ((target as EventTarget).#listeners ??= new Map());
  }
}

/** Dispatches an event of the runtime's own, and returns false if it was cancelled. */
export function fire(target: object, event: Event): boolean {
  return dispatch(target, event, true);
}

/** Is `fire`, for a caller that waits for listeners which are async. */
export function fireForResults(target: object, event: Event): unknown[] {
  const returned: unknown[] = [];
  results.set(event, returned);
  fire(target, event);
  results.delete(event);
  return returned;
}

export function callbacksOf(target: object, type: string): Callback[] {
  return (listenersIn(target).get(type) ?? []).map((listener) => listener.callback);
}

const { addEventListener, removeEventListener } = EventTarget.prototype;

/** Defines `onabort` and its like. `onset` hears of each assignment. */
export function defineEventHandlers<T extends EventTarget>(
  type: { prototype: T },
  names: string[],
  onset?: (target: T, name: string) => void,
): void {
  function receiver(value: object): T {
    if (!Object.prototype.isPrototypeOf.call(type.prototype, value)) throw new TypeError("Illegal invocation");
    return value as T;
  }
  for (const name of names) {
    const handlers = new WeakMap<object, unknown>();
    const listener = function (this: T, event: Event): unknown {
      const handler = handlers.get(this);
      const result: unknown = typeof handler === "function" ? Reflect.apply(handler, this, [event]) : undefined;
      if (result === false) event.preventDefault();
      return result;
    };
    const accessors = {
      get [`on${name}`](): unknown {
        return handlers.get(receiver(this)) ?? null;
      },
      set [`on${name}`](handler: unknown) {
        const target = receiver(this);
        handlers.set(target, isObject(handler) ? handler : null);
        Reflect.apply(isObject(handler) ? addEventListener : removeEventListener, target, [name, listener]);
        onset?.(target, name);
      },
    };
    Object.defineProperties(type.prototype, Object.getOwnPropertyDescriptors(accessors));
  }
}

defineInterface(Event, "Event", ["type", "defaultPrevented", "cancelable", "timeStamp"]);
defineConstants(Event, { NONE: 0, CAPTURING_PHASE: 1, AT_TARGET, BUBBLING_PHASE: 3 });
defineInterface(EventTarget, "EventTarget");
