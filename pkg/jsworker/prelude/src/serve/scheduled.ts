// The handler that a manifest's cron lines run. The gateway's side is internal/edge/schedule.
import { listenersOf } from "../web/global-scope";
import { functionEnv } from "./env";
import type { Exchange } from "./exchange";
import { type Callback, ExecutionContext, type Listener } from "./handlers";
import { web } from "./web";

export const NO_SCHEDULED_HANDLER = "the manifest has crons, but the module does not export default { scheduled }";

type Scheduled = { scheduled: Callback };
type ScheduledClass = new (context: ExecutionContext, env: object) => Scheduled;
type Run = (exchange: Exchange, controller: object) => unknown;

let exported: Run | undefined;

/** Takes the handler from the main module's default export, if that has one. */
export function findScheduled(main: unknown): void {
  if (typeof (main as Partial<Scheduled> | undefined)?.scheduled === "function") {
    exported = (exchange, controller) =>
      (main as Scheduled).scheduled(controller, functionEnv(), new ExecutionContext(exchange));
  } else if (typeof main === "function" && typeof main.prototype?.scheduled === "function") {
    exported = (exchange, controller) =>
      new (main as ScheduledClass)(new ExecutionContext(exchange), functionEnv()).scheduled(controller);
  }
}

export function hasScheduled(): boolean {
  return exported !== undefined || listenersOf("scheduled").length > 0;
}

function dispatchScheduledEvent(exchange: Exchange, controller: object): unknown {
  const waitUntil = (promise: unknown): void => exchange.waitUntil(promise);
  const event = Object.assign(new web.Event("scheduled"), controller, { waitUntil });
  const call = (listener: Listener): unknown =>
    typeof listener === "function" ? listener(event) : listener.handleEvent(event);
  return Promise.all((listenersOf("scheduled") as Listener[]).map(call));
}

/** `event` is JSON with `cron` and `scheduledTime`. */
export async function runScheduled(exchange: Exchange, event: Uint8Array | undefined): Promise<void> {
  if (!hasScheduled()) throw new Error(NO_SCHEDULED_HANDLER);
  const fields = JSON.parse(String.fromCharCode(...(event ?? []))) as object;
  const controller = { ...fields, noRetry(): void {} }; // no run is ever tried again
  await (exported ?? dispatchScheduledEvent)(exchange, controller);
}
