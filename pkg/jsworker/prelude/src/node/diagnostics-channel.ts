// node:diagnostics_channel.
import type { AsyncLocalStorage } from "./async-hooks";
import { type Callback, checkFunction, invalidType } from "./errors";
import { nextTick } from "./later";

type Name = string | symbol;
type Context = { result?: unknown; error?: unknown };

/** A subscriber's failure must not reach the publisher. */
function throwLater(error: unknown): void {
  nextTick(() => {
    throw error;
  });
}

class Channel {
  #subscribers: Callback[] = [];
  readonly #stores = new Map<AsyncLocalStorage, Callback>();

  constructor(readonly name: Name) {}

  get hasSubscribers(): boolean {
    return this.#subscribers.length + this.#stores.size > 0;
  }

  subscribe(subscriber: unknown): void {
    this.#subscribers = [...this.#subscribers, checkFunction(subscriber, "subscription")];
  }

  unsubscribe(subscriber: unknown): boolean {
    const index = this.#subscribers.indexOf(subscriber as Callback);
    if (index >= 0) this.#subscribers = this.#subscribers.toSpliced(index, 1);
    return index >= 0;
  }

  publish(message: unknown): void {
    for (const subscriber of this.#subscribers) {
      try {
        subscriber(message, this.name);
      } catch (error) {
        throwLater(error);
      }
    }
  }

  bindStore(storage: AsyncLocalStorage, transform: Callback = (message) => message): void {
    this.#stores.set(storage, transform);
  }

  unbindStore(storage: AsyncLocalStorage): boolean {
    return this.#stores.delete(storage);
  }

  runStores(message: unknown, callback: Callback, self?: unknown, ...args: unknown[]): unknown {
    let run = (): unknown => (this.publish(message), Reflect.apply(callback, self, args));
    for (const [storage, transform] of this.#stores) {
      const inner = run;
      run = () => {
        let store: unknown;
        try {
          store = transform(message);
        } catch (error) {
          throwLater(error);
          return inner();
        }
        return storage.run(store, inner);
      };
    }
    return run();
  }
}

const channels = new Map<Name, Channel>();

function channel(name: Name): Channel {
  if (typeof name !== "string" && typeof name !== "symbol") {
    throw invalidType("channel", "one of type string or symbol", name);
  }
  if (!channels.has(name)) channels.set(name, new Channel(name));
  return channels.get(name) as Channel;
}

const PHASES = ["start", "end", "asyncStart", "asyncEnd", "error"] as const;
type Phases<T> = Record<(typeof PHASES)[number], T>;

class TracingChannel {
  declare readonly start: Channel;
  declare readonly end: Channel;
  declare readonly asyncStart: Channel;
  declare readonly asyncEnd: Channel;
  declare readonly error: Channel;

  constructor(source: string | Phases<Channel>) {
    if (typeof source !== "string" && typeof source !== "object") {
      throw invalidType("nameOrChannels", "of type string or an instance of TracingChannel or Object", source);
    }
    for (const phase of PHASES) {
      const value: unknown = typeof source === "string" ? channel(`tracing:${source}:${phase}`) : source[phase];
      if (!(value instanceof Channel)) throw invalidType(`nameOrChannels.${phase}`, "an instance of Channel", value);
      Object.defineProperty(this, phase, { value });
    }
  }

  get hasSubscribers(): boolean {
    return PHASES.some((phase) => this[phase].hasSubscribers);
  }

  subscribe(subscribers: Partial<Phases<unknown>>): void {
    for (const phase of PHASES) if (subscribers[phase]) this[phase].subscribe(subscribers[phase]);
  }

  unsubscribe(subscribers: Partial<Phases<unknown>>): boolean {
    return PHASES.map((phase) => !subscribers[phase] || this[phase].unsubscribe(subscribers[phase])).every(Boolean);
  }

  traceSync(traced: Callback, context: Context = {}, self?: unknown, ...args: unknown[]): unknown {
    if (!this.hasSubscribers) return Reflect.apply(traced, self, args);
    return this.#trace(context, () => (context.result = Reflect.apply(traced, self, args)));
  }

  tracePromise(traced: Callback, context: Context = {}, self?: unknown, ...args: unknown[]): unknown {
    if (!this.hasSubscribers) return Reflect.apply(traced, self, args);
    const settled = (): void => [this.asyncStart, this.asyncEnd].forEach((phase) => phase.publish(context));
    const fulfilled = (result: unknown): unknown => ((context.result = result), settled(), result);
    const rejected = (error: unknown): Promise<never> => (this.#fail(context, error), settled(), Promise.reject(error));
    return this.#trace(context, () => Promise.resolve(Reflect.apply(traced, self, args)).then(fulfilled, rejected));
  }

  traceCallback(traced: Callback, position = -1, context: Context = {}, self?: unknown, ...args: unknown[]): unknown {
    if (!this.hasSubscribers) return Reflect.apply(traced, self, args);
    const callback = checkFunction(args.at(position));
    const { asyncStart, asyncEnd } = this;
    const fail = (error: unknown): void => this.#fail(context, error);
    function wrapped(this: unknown, ...results: unknown[]): unknown {
      if (results[0]) fail(results[0]);
      else context.result = results[1];
      try {
        return asyncStart.runStores(context, callback, this, ...results);
      } finally {
        asyncEnd.publish(context);
      }
    }
    return this.#trace(context, () => Reflect.apply(traced, self, args.with(position, wrapped)));
  }

  #fail(context: Context, error: unknown): void {
    context.error = error;
    this.error.publish(context);
  }

  #trace(context: Context, run: () => unknown): unknown {
    return this.start.runStores(context, () => {
      try {
        return run();
      } catch (error) {
        this.#fail(context, error);
        throw error;
      } finally {
        this.end.publish(context);
      }
    });
  }
}

export default {
  Channel,
  channel,
  hasSubscribers: (name: Name): boolean => channels.get(name)?.hasSubscribers ?? false,
  subscribe: (name: Name, subscriber: unknown): void => channel(name).subscribe(subscriber),
  unsubscribe: (name: Name, subscriber: unknown): boolean => channel(name).unsubscribe(subscriber),
  tracingChannel: (source: string | Phases<Channel>): TracingChannel => new TracingChannel(source),
};
