// Answers HTTP requests. The messages are described in internal/workerpool/codec.go.
import { describeThrown } from "../core/format";
import { writeLine } from "../core/output";
import { importEntry, settings } from "../core/program";
import type { Task } from "../core/task";
import { runTicks } from "../core/ticks";
import { Exchange, type Handler } from "../serve/exchange";
import { awaitRegistration, handlerOf, registeredHandler } from "../serve/handlers";
import { findScheduled, hasScheduled, NO_SCHEDULED_HANDLER, runScheduled } from "../serve/scheduled";
import { leaveRedirectsToClients } from "../web/request";

type Namespace = Record<string, unknown>;

/** The handlers of a routed app's entry points, and under "" that of a function's one module. */
const handlers = new Map<string, Handler | undefined>();

/** Where the function looks for its client's address. No client may fill that in itself. */
let addressHeader: string | undefined;

export async function prepare(): Promise<void> {
  addressHeader = settings().options?.clientAddressHeader as string | undefined;
  if (settings().options?.redirect === "manual") leaveRedirectsToClients();
  await findHandlers();
  if (settings().options?.hasCrons && !hasScheduled()) writeLine("warn", NO_SCHEDULED_HANDLER);
}

async function findHandlers(): Promise<void> {
  const { namespace } = await importEntry();
  const entryPoints = namespace.$entrypoints as Record<string, () => Promise<Namespace>> | undefined;
  if (entryPoints) return prepareRoutes(entryPoints);
  findScheduled(namespace.default);
  handlers.set("", handlerOf(namespace.default));
  if (handlers.get("") || !needsHandler(settings().entry) || (await awaitRegistration())) return;
  reportNoHandler(settings().entry);
}

async function prepareRoutes(entryPoints: Record<string, () => Promise<Namespace>>): Promise<void> {
  for (const [name, importModule] of Object.entries(entryPoints)) {
    const before = registeredHandler();
    const namespace = await importModule();
    if (name === settings().entry) findScheduled(namespace.default);
    const exported = handlerOf(namespace.default, before);
    const registered = registeredHandler();
    handlers.set(name, exported ?? (registered === before ? undefined : registered));
    if (!handlers.get(name) && needsHandler(name)) reportNoHandler(name);
  }
}

/** A main module that no route leads to may only set things up for the others, and any may be only scheduled. */
function needsHandler(module: string): boolean {
  const { entry, options } = settings();
  return module !== entry || !(options?.entryIsUnrouted || hasScheduled());
}

function reportNoHandler(module: string): void {
  const advice = `no handler registered in ${module}: export default a function or { fetch }, or call Deno.serve`;
  if (settings().options?.requireHandler) throw new Error(advice);
  writeLine("warn", advice);
}

export function start(task: Task, head: string, body: Uint8Array<ArrayBuffer> | undefined): void {
  const exchange = new Exchange(task, head, body);
  if (addressHeader) exchange.request.headers.set(addressHeader, exchange.client.replace(/^\[|\]?:\d+$/g, ""));
  const handler = handlers.get(exchange.entry) ?? (exchange.entry ? undefined : registeredHandler());
  if (head[0] === "@") exchange.run(() => runScheduled(exchange, body));
  else if (handler) exchange.run(handler);
  else exchange.sendError(503, `no handler registered for context '0' function '${settings().name}'`);
  runTicks();
}

export function uncaught(error: unknown, task: Task, rejection: boolean): void {
  writeLine("error", `Uncaught ${rejection ? "(in promise) " : ""}${describeThrown(error)}`, task);
}
