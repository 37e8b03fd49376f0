// The events that carry data.
import { Event, type EventInit } from "./events";
import { defineInterface, isObject, requireArguments, toSequence, toUSVString } from "./webidl";

type Converters = Record<string, (value: unknown) => unknown>;
type EventType<C extends Converters> = new (
  type: unknown,
  init?: EventInit & Partial<Record<keyof C, unknown>>,
) => Event & { readonly [K in keyof C]: ReturnType<C[K]> };

/** Makes an event class with a read-only attribute for each member of its init. */
function eventType<C extends Converters>(name: string, converters: C): EventType<C> {
  class DataEvent extends Event {
    readonly #members: Record<string, unknown> = {};

    constructor(type: unknown, init: (EventInit & Record<string, unknown>) | undefined = undefined) {
      requireArguments(arguments.length, 1, name);
      super(type, init);
      for (const [key, convert] of Object.entries(converters)) this.#members[key] = convert(init?.[key]);
    }

    static {
      for (const key of Object.keys(converters)) {
        Object.defineProperty(this.prototype, key, {
          configurable: true,
          get(this: DataEvent) {
            return this.#members[key];
          },
        });
      }
    }
  }
  defineInterface(DataEvent, name, ["type", ...Object.keys(converters)]);
  return DataEvent as unknown as EventType<C>;
}

const any = (value: unknown): unknown => value;
const anyOrNull = (value: unknown): unknown => value ?? null;
const text = (value: unknown = ""): string => toUSVString(value);
const count = (value: unknown): number => Math.max(0, Math.trunc(Number(value)) || 0);

function requiredObject(value: unknown): object {
  if (!isObject(value)) throw new TypeError("The init of a PromiseRejectionEvent needs a promise");
  return value;
}

export const CloseEvent = eventType("CloseEvent", {
  code: (code) => count(code) & 0xffff,
  reason: text,
  wasClean: Boolean,
});
export const CustomEvent = eventType("CustomEvent", { detail: anyOrNull });
export const ErrorEvent = eventType("ErrorEvent", {
  message: text,
  filename: text,
  lineno: count,
  colno: count,
  error: any,
});
export const MessageEvent = eventType("MessageEvent", {
  data: anyOrNull,
  origin: text,
  lastEventId: text,
  source: anyOrNull,
  ports: (ports = []) => Object.freeze(toSequence(ports, "ports")),
});
export const ProgressEvent = eventType("ProgressEvent", { lengthComputable: Boolean, loaded: count, total: count });
export const PromiseRejectionEvent = eventType("PromiseRejectionEvent", { promise: requiredObject, reason: any });
