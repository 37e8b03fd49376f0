// The global object as an event target. Nothing more loads until somebody listens.
import { load } from "../core/native";
import { currentTask } from "../core/task";
import { interceptUncaught, reportUncaught } from "../core/uncaught";
import type { Callback } from "./events";
import { requireArguments } from "./webidl";
import type * as eventTypesUnit from "./event-types";
import type * as eventsUnit from "./events";

type Handler = (...args: unknown[]) => unknown;
type ErrorEvent = InstanceType<typeof eventTypesUnit.ErrorEvent>;

const events = () => load<typeof eventsUnit>("web/events");
const eventTypes = () => load<typeof eventTypesUnit>("web/event-types");

let listening = false;
let reporting = false;

function announceUncaught(error: unknown, promise: Promise<unknown> | undefined): boolean {
  // What a listener for errors throws is reported without telling it again.
  if (reporting || listenersOf(promise ? "unhandledrejection" : "error").length === 0) return false;
  const { ErrorEvent, PromiseRejectionEvent } = eventTypes();
  const event = promise
    ? new PromiseRejectionEvent("unhandledrejection", { cancelable: true, promise, reason: error })
    : new ErrorEvent("error", {
        cancelable: true,
        error,
        message: error instanceof Error ? error.message : String(error),
      });
  reporting = true;
  // A limit that ends a listener skips `finally`, but not the task's clean-up.
  currentTask().defer(() => (reporting = false));
  try {
    return !events().fire(globalThis, event);
  } finally {
    reporting = false;
  }
}

export function listenersOf(type: string): Callback[] {
  return listening ? events().callbacksOf(globalThis, type) : [];
}

function onGlobal(method: "addEventListener" | "removeEventListener" | "dispatchEvent", args: unknown[]): unknown {
  return Reflect.apply(events().EventTarget.prototype[method], globalThis, args);
}

export const scopeGlobals = {
  addEventListener(...args: unknown[]): void {
    onGlobal("addEventListener", args);
    if (!listening) interceptUncaught(announceUncaught);
    listening = true;
  },
  removeEventListener: (...args: unknown[]): void => void onGlobal("removeEventListener", args),
  dispatchEvent: (...args: unknown[]): unknown => onGlobal("dispatchEvent", args),
  reportError(error: unknown): void {
    requireArguments(arguments.length, 1, "reportError");
    reportUncaught(error);
  },
};

function defineHandler(type: string, call: (handler: Handler, event: ErrorEvent) => boolean): void {
  let handler: Handler | null = null;
  const listener = (event: ErrorEvent): void => {
    if (handler && call(handler, event)) event.preventDefault();
  };
  Object.defineProperty(globalThis, `on${type}`, {
    configurable: true,
    get: () => handler,
    set(value: unknown) {
      handler = typeof value === "function" ? (value as Handler) : null;
      scopeGlobals[handler ? "addEventListener" : "removeEventListener"](type, listener);
    },
  });
}

export function defineErrorHandlers(): void {
  defineHandler(
    "error",
    (handler, { message, filename, lineno, colno, error }) => handler(message, filename, lineno, colno, error) === true,
  );
  defineHandler("unhandledrejection", (handler, event) => handler(event) === false);
}
