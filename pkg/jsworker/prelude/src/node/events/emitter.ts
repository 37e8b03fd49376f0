// EventEmitter. It keeps its listeners in `_events`, as Node's does, because libraries look there.
import { inspect } from "../../core/format";
import { load } from "../../core/native";
import { checkBoolean, checkFunction, checkNumber, coded } from "../errors";
import { nextTick } from "../later";

type Name = string | symbol;
// oxlint-disable-next-line no-explicit-any
export type Listener = ((...args: any[]) => unknown) & { listener?: Listener };
type Listeners = Listener[] & { warned?: boolean };

export interface EventEmitter {
  on(name: Name, listener: Listener): this;
  once(name: Name, listener: Listener): this;
  off(name: Name, listener: Listener): this;
  prependListener(name: Name, listener: Listener): this;
  removeListener(name: Name, listener: Listener): this;
  removeAllListeners(name?: Name): this;
  emit(name: Name, ...args: unknown[]): boolean;
  listeners(name: Name): Listener[];
  listenerCount(name: Name): number;
  setMaxListeners(count: number): this;
  getMaxListeners(): number;
}

const CAPTURES = Symbol("captureRejections");
const errorMonitor = Symbol("events.errorMonitor");
const captureRejectionSymbol = Symbol.for("nodejs.rejection");

// The prototype has no defaults for these. Frozen, they would become accessors, which libraries that mix the prototype
// in would copy and be unable to set.
interface State extends EventEmitter {
  _events?: Record<Name, Listener | Listeners | undefined>;
  _eventsCount: number;
  _maxListeners?: number;
  [CAPTURES]?: boolean;
  [captureRejectionSymbol]?: unknown;
}

let defaultMaxListeners = 10;
let capturesByDefault = false;

const unwrapped = (listener: Listener): Listener => listener.listener ?? listener;

function forgetListeners(emitter: State): NonNullable<State["_events"]> {
  emitter._eventsCount = 0;
  return (emitter._events = Object.create(null) as NonNullable<State["_events"]>);
}

function init(this: State, options?: { captureRejections?: unknown }): void {
  const inherited = (Object.getPrototypeOf(this) as State | null)?._events;
  if (this._events === undefined || this._events === inherited) forgetListeners(this);
  this._maxListeners ||= undefined;
  if (options?.captureRejections) checkBoolean(options.captureRejections, "options.captureRejections");
  if (options?.captureRejections || capturesByDefault) this[CAPTURES] = true;
}

function listenersOf(emitter: State, name: Name): Listener[] {
  const held = emitter._events?.[name];
  return typeof held === "function" ? [held] : held ? [...held] : [];
}

function warnOfLeak(emitter: State, name: Name, list: Listeners): void {
  const max = emitter._maxListeners ?? defaultMaxListeners;
  if (max === 0 || list.length <= max || list.warned) return;
  list.warned = true;
  const message =
    `Possible EventEmitter memory leak detected. ${list.length} ${String(name)} listeners added to ` +
    `${inspect(emitter, { depth: -1 })}. MaxListeners is ${max}. Use emitter.setMaxListeners() to increase limit`;
  const details = { name: "MaxListenersExceededWarning", emitter, type: name, count: list.length };
  const { process } = load<{ process: { emitWarning(warning: Error): void } }>("node/process");
  process.emitWarning(Object.assign(new Error(message), details));
}

function add(emitter: State, name: Name, listener: Listener, first: boolean): State {
  checkFunction(listener, "listener");
  if (emitter._events?.newListener !== undefined) emitter.emit("newListener", name, unwrapped(listener));
  const events = emitter._events ?? forgetListeners(emitter);
  const held = events[name];
  if (held === undefined) {
    events[name] = listener;
    emitter._eventsCount++;
    return emitter;
  }
  const list = typeof held === "function" ? [held] : held;
  if (first) list.unshift(listener);
  else list.push(listener);
  events[name] = list;
  warnOfLeak(emitter, name, list);
  return emitter;
}

function onlyOnce(emitter: State, name: Name, listener: Listener): Listener {
  checkFunction(listener, "listener");
  let fired = false;
  const wrapper: Listener = (...args) => {
    if (fired) return undefined;
    fired = true;
    emitter.removeListener(name, wrapper);
    return listener.apply(emitter, args);
  };
  wrapper.listener = listener;
  return wrapper;
}

function unhandled(reason: unknown): Error {
  if (reason instanceof Error) return reason;
  let shown: string;
  try {
    shown = inspect(reason);
  } catch {
    shown = String(reason);
  }
  return Object.assign(coded("ERR_UNHANDLED_ERROR", `Unhandled error. (${shown})`), { context: reason });
}

function reportRejection(emitter: State, reason: unknown, name: Name, args: unknown[]): void {
  const handler = emitter[captureRejectionSymbol];
  if (typeof handler === "function") return void handler.call(emitter, reason, name, ...args);
  // Or an error listener that rejects would be called without end.
  emitter[CAPTURES] = false;
  try {
    emitter.emit("error", reason);
  } finally {
    emitter[CAPTURES] = true;
  }
}

function call(emitter: State, listener: Listener, name: Name, args: unknown[]): void {
  const result = listener.apply(emitter, args);
  if (result === undefined || result === null || !emitter[CAPTURES]) return;
  try {
    const { then } = result as { then?: unknown };
    if (typeof then !== "function") return;
    then.call(result, undefined, (reason: unknown) => nextTick(reportRejection, emitter, reason, name, args));
  } catch (error) {
    emitter.emit("error", error);
  }
}

function addListener(this: State, name: Name, listener: Listener): State {
  return add(this, name, listener, false);
}

function removeListener(this: State, name: Name, listener: Listener): State {
  checkFunction(listener, "listener");
  const events = this._events;
  const held = events?.[name];
  if (!events || !held) return this;
  const list = typeof held === "function" ? [held] : held;
  const index = list.findLastIndex((one) => one === listener || one.listener === listener);
  if (index < 0) return this;
  const [removed] = list.splice(index, 1);
  if (list.length === 1) events[name] = list[0];
  if (list.length === 0) {
    delete events[name];
    this._eventsCount--;
  }
  if (events.removeListener !== undefined) this.emit("removeListener", name, unwrapped(removed));
  return this;
}

const methods: ThisType<State> & object = {
  setMaxListeners(count: unknown) {
    this._maxListeners = checkNumber(count, "setMaxListeners", 0);
    return this;
  },
  getMaxListeners() {
    return this._maxListeners ?? defaultMaxListeners;
  },
  emit(name: Name, ...args: unknown[]) {
    if (name === "error" && this._events?.[errorMonitor] !== undefined) this.emit(errorMonitor, ...args);
    const held = this._events?.[name];
    if (held === undefined && name === "error") throw unhandled(args[0]);
    if (held === undefined) return false;
    if (typeof held === "function") call(this, held, name, args);
    else for (const listener of held.slice()) call(this, listener, name, args);
    return true;
  },
  addListener,
  on: addListener,
  prependListener(name: Name, listener: Listener) {
    return add(this, name, listener, true);
  },
  once(name: Name, listener: Listener) {
    this.on(name, onlyOnce(this, name, listener));
    return this;
  },
  prependOnceListener(name: Name, listener: Listener) {
    this.prependListener(name, onlyOnce(this, name, listener));
    return this;
  },
  removeListener,
  off: removeListener,
  removeAllListeners(...given: Name[]) {
    const events = this._events;
    if (!events) return this;
    const others = (): Name[] => Reflect.ownKeys(events).filter((name) => name !== "removeListener");
    for (const name of given.length > 0 ? [given[0]] : [...others(), "removeListener"]) {
      if (events.removeListener !== undefined) {
        for (const listener of listenersOf(this, name).reverse()) this.removeListener(name, listener);
      } else if (events[name] !== undefined) {
        delete events[name];
        this._eventsCount--;
      }
    }
    return this;
  },
  listeners(name: Name) {
    return listenersOf(this, name).map(unwrapped);
  },
  rawListeners(name: Name) {
    return listenersOf(this, name);
  },
  listenerCount(name: Name, listener?: unknown) {
    const held = this._events?.[name];
    if (listener === undefined || listener === null) return typeof held === "function" ? 1 : (held?.length ?? 0);
    return listenersOf(this, name).filter((one) => one === listener || one.listener === listener).length;
  },
  eventNames() {
    const events = this._events ?? {};
    return Reflect.ownKeys(events).filter((name) => events[name] !== undefined);
  },
};

/** Not a class, because libraries inherit from it with `EventEmitter.call(this)`. */
function construct(this: State, options?: object): void {
  init.call(this, options);
}

/** `statics` are given here, because what a unit exports is frozen. */
export function defineEventEmitter(statics: object): EventEmitterClass {
  const own = {
    EventEmitter: construct,
    init,
    usingDomains: false,
    errorMonitor,
    captureRejectionSymbol,
    get defaultMaxListeners(): number {
      return defaultMaxListeners;
    },
    set defaultMaxListeners(count: unknown) {
      defaultMaxListeners = checkNumber(count, "defaultMaxListeners", 0);
    },
    get captureRejections(): boolean {
      return capturesByDefault;
    },
    set captureRejections(captures: unknown) {
      capturesByDefault = checkBoolean(captures, "EventEmitter.captureRejections");
    },
  };
  Object.assign(construct.prototype, methods);
  Object.defineProperties(construct, {
    name: { value: "EventEmitter" },
    ...Object.getOwnPropertyDescriptors(own),
    ...Object.getOwnPropertyDescriptors(statics),
  });
  return construct as unknown as EventEmitterClass;
}

export interface EventEmitterClass {
  new (options?: object): EventEmitter;
  prototype: EventEmitter;
  defaultMaxListeners: number;
}
