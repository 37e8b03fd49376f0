// The events that carry data.
import { Event, type EventInit } from "./events";
import { defineInterface, interfaceOf, isObject, requireArguments, toDouble, toSequence, toUSVString } from "./webidl";

type Converters = Record<string, (value: unknown) => unknown>;
type EventType<C extends Converters> = new (
  type: unknown,
  init?: EventInit & Partial<Record<keyof C, unknown>>,
) => Event & { readonly [K in keyof C]: ReturnType<C[K]> };

const { initEvent } = Event.prototype;

type Members = Record<string, unknown>;

/** By the name of the event's class. */
const memberSetters = new Map<string, (event: Event, key: string, value: unknown) => void>();

/**
 * Makes an event class with a read-only attribute for each member of its init, which is read in the order given.
 * `legacyArguments` are those of a method such as initCustomEvent, after initEvent's own.
 */
function eventType<C extends Converters>(name: string, converters: C, legacyArguments?: (keyof C & string)[]) {
  class DataEvent extends Event {
    readonly #members: Members = {};

    constructor(type: unknown, init: (EventInit & Members) | undefined = undefined) {
      requireArguments(arguments.length, 1, name);
      super(type, init);
      for (const [key, convert] of Object.entries(converters)) this.#members[key] = convert(init?.[key]);
    }

    static {
      const define = (members: object): unknown =>
        Object.defineProperties(this.prototype, Object.getOwnPropertyDescriptors(members));
      for (const key of Object.keys(converters)) {
        define({
          get [key](): unknown {
            return (this as unknown as DataEvent).#members[key];
          },
        });
      }
      memberSetters.set(name, (event, key, value) => void ((event as DataEvent).#members[key] = value));
      if (legacyArguments) {
        define({
          [`init${name}`](this: DataEvent, type: unknown, ...[bubbles, cancelable, ...values]: unknown[]): void {
            requireArguments(arguments.length, 1, `init${name}`);
            const members = legacyArguments.map((key, index) => [key, converters[key](values[index])]);
            Reflect.apply(initEvent, this, [type, bubbles, cancelable]);
            if (this.eventPhase === 0) Object.assign(this.#members, Object.fromEntries(members));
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
const text = (value: unknown = ""): string => `${value}`;
const usvText = (value: unknown = ""): string => toUSVString(value);
const unsignedLong = (value: unknown): number => +(value as number) >>> 0;
const amount = (value: unknown = 0): number => toDouble(value, "The progress of an event");

function requiredObject(value: unknown): object {
  if (!isObject(value)) throw new TypeError("The init of a PromiseRejectionEvent needs a promise");
  return value;
}

function toPort(value: unknown): object {
  if (!isObject(value) || interfaceOf(value) !== "MessagePort") {
    throw new TypeError("The source and the ports of a MessageEvent must be MessagePorts");
  }
  return value;
}

export const CloseEvent = eventType("CloseEvent", {
  code: (code) => unsignedLong(code) & 0xffff,
  reason: usvText,
  wasClean: Boolean,
});
export const CustomEvent = eventType("CustomEvent", { detail: anyOrNull }, ["detail"]);
export const ErrorEvent = eventType("ErrorEvent", {
  colno: unsignedLong,
  error: any,
  filename: usvText,
  lineno: unsignedLong,
  message: text,
});
export const MessageEvent = eventType(
  "MessageEvent",
  {
    data: anyOrNull,
    lastEventId: text,
    origin: usvText,
    ports: (ports = []) => Object.freeze(toSequence(ports, "ports", toPort)),
    source: (source = null) => (source === null ? null : toPort(source)),
  },
  ["data", "origin", "lastEventId", "source", "ports"],
);
export const ProgressEvent = eventType("ProgressEvent", { lengthComputable: Boolean, loaded: amount, total: amount });
export const PromiseRejectionEvent = eventType("PromiseRejectionEvent", { promise: requiredObject, reason: any });

/** The event for a posted message, whose data may be undefined, as an init's cannot. */
export function postedMessage(data: unknown, ports: object[] = []): Event {
  const event = new MessageEvent("message", { ports });
  memberSetters.get("MessageEvent")?.(event, "data", data);
  return event;
}
