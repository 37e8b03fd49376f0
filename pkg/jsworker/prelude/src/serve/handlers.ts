// The ways in which a module can say how it answers requests.
import { currentTask } from "../core/task";
import { Timer } from "../core/timers";
import { listenersOf } from "../web/global-scope";
import { Response } from "../web/response";
import { functionEnv } from "./env";
import type { Exchange, Handler } from "./exchange";
import { web } from "./web";

export type Callback = (...args: unknown[]) => unknown;
export type Listener = Callback | { handleEvent: Callback };

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
const REGISTRATION_WAIT_MS = 2000;
const REGISTRATION_POLL_MS = 5;

let served: { handler: Handler; listenersBefore: number } | undefined;
let listening: { handler: Handler; listener: Listener } | undefined;

/** The third argument of `fetch`, as in Cloudflare Workers. Its members work when destructured. */
export class ExecutionContext {
  readonly #exchange: Exchange;

  constructor(exchange: Exchange) {
    this.#exchange = exchange;
  }

  get waitUntil(): (promise: unknown) => void {
    return (promise) => this.#exchange.waitUntil(promise);
  }

  /** There is no origin server to pass through to. */
  passThroughOnException(): void {}
}
Object.freeze(ExecutionContext.prototype);

/** A class with a `fetch` method, such as an heir of Cloudflare's WorkerEntrypoint. */
type EntrypointClass = new (context: ExecutionContext, env: object) => { fetch: Callback };

function isEntrypointClass(exported: unknown): exported is EntrypointClass {
  return typeof exported === "function" && typeof exported.prototype?.fetch === "function";
}

/**
 * Returns the handler that a default export stands for, if it is usable.
 * `before` is the one that was registered before its module ran.
 */
export function handlerOf(exported: unknown, before?: Handler): Handler | undefined {
  if (typeof exported !== "function" && (typeof exported !== "object" || exported === null)) return undefined;
  const members = exported as Record<string, Callback>;
  const allowed = METHODS.filter((method) => typeof members[method] === "function");
  if (allowed.length > 0) {
    const refusal = { status: 405, headers: { "content-type": "application/json", allow: allowed.join(", ") } };
    return ({ method, request }) =>
      allowed.includes(method) ? members[method](request) : new Response('{"error":"method_not_allowed"}', refusal);
  }
  if (typeof members.fetch === "function") {
    const env = functionEnv();
    return (exchange) => members.fetch(exchange.request, env, new ExecutionContext(exchange));
  }
  // A server of node:http, or an app such as Express's that makes one.
  if (typeof members.listen === "function") {
    if (registeredHandler() === before && !members.listening) members.listen();
    return registeredHandler();
  }
  if (isEntrypointClass(exported)) {
    return (exchange) => new exported(new ExecutionContext(exchange), functionEnv()).fetch(exchange.request);
  }
  return typeof exported === "function" ? ({ request }) => (exported as Callback)(request) : undefined;
}

/** Makes `handler` the last registration, or with undefined withdraws it. */
export function register(handler: Handler | undefined): void {
  served = handler && { handler, listenersBefore: listenersOf("fetch").length };
}

/** The last of the handlers that Deno.serve and addEventListener were given. */
export function registeredHandler(): Handler | undefined {
  const listeners = listenersOf("fetch") as Listener[];
  if (served && listeners.length <= served.listenersBefore) return served.handler;
  const listener = listeners.at(-1);
  if (listener !== listening?.listener) {
    listening = listener && { listener, handler: (exchange) => dispatchFetchEvent(listener, exchange) };
  }
  return listening?.handler;
}

/** Waits a little for a module that registers its handler after work that it does not await. */
export async function awaitRegistration(): Promise<boolean> {
  for (let waited = 0; !registeredHandler(); waited += REGISTRATION_POLL_MS) {
    if (waited >= REGISTRATION_WAIT_MS || (waited > 0 && currentTask().holds === 0)) return false;
    await new Promise<void>((resolve) => void new Timer(resolve, REGISTRATION_POLL_MS));
  }
  return true;
}

function dispatchFetchEvent(listener: Listener, exchange: Exchange): unknown {
  let respondWith!: (response: unknown) => void;
  const response = new Promise((resolve) => (respondWith = resolve));
  let responded = false;
  const event = Object.assign(new web.Event("fetch"), {
    request: exchange.request,
    respondWith(value: unknown): void {
      responded = true;
      respondWith(value);
    },
    waitUntil: (promise: unknown): void => exchange.waitUntil(promise),
    passThroughOnException(): void {},
  });
  const returned = typeof listener === "function" ? listener(event) : listener.handleEvent(event);
  if (responded) return response;
  return Promise.resolve(returned).then(() => {
    if (!responded) throw new TypeError("The fetch listener did not call respondWith");
    return response;
  });
}
