// The part of the Deno namespace that a function needs: serve, and the variables that it was granted.
import { defineGlobals } from "../core/globals";
import { load } from "../core/native";
import { settings } from "../core/program";
import type { Exchange } from "./exchange";
import { register } from "./handlers";
import { web } from "./web";
import type * as websocketUnit from "./websocket";

type ServeHandler = (request: unknown, info: ServeInfo) => unknown;

interface ServeOptions {
  handler?: ServeHandler;
  fetch?: ServeHandler;
  onError?: (error: unknown) => unknown;
  onListen?: (address: object) => void;
  hostname?: string;
  port?: number;
}

class ServeInfo {
  readonly #exchange: Exchange;
  #completed: Promise<void> | undefined;

  constructor(exchange: Exchange) {
    this.#exchange = exchange;
  }

  get remoteAddr(): object {
    const { client } = this.#exchange;
    const colon = client.lastIndexOf(":");
    return {
      transport: "tcp",
      hostname: client.slice(0, colon).replace(/^\[|\]$/g, ""),
      port: Number(client.slice(colon + 1)),
    };
  }

  get completed(): Promise<void> {
    return (this.#completed ??= this.#exchange.answered());
  }
}
Object.freeze(ServeInfo.prototype);

function serve(first: ServeOptions | ServeHandler, second?: ServeOptions | ServeHandler): object {
  if (settings().runner !== "runners/http") {
    throw new Error("Deno.serve needs a gateway: run this module with `nativesandbox serve`");
  }
  const options = (typeof first === "function" ? second : first) as ServeOptions | undefined;
  const callback = [first, second, options?.handler, options?.fetch].find((given) => typeof given === "function") as
    ServeHandler | undefined;
  if (!callback) throw new TypeError("Deno.serve needs a handler function");
  const handle = (exchange: Exchange): unknown => callback.call(options, exchange.request, new ServeInfo(exchange));
  const onError = options?.onError;
  register(onError ? (exchange) => new Promise((resolve) => resolve(handle(exchange))).catch(onError) : handle);

  // The gateway owns the listener, so the address is only what was asked for.
  const addr = { transport: "tcp", hostname: options?.hostname ?? "0.0.0.0", port: options?.port ?? 8000 };
  options?.onListen?.(addr);
  // `finished` is settled from the start, or a module that awaits it would never finish loading.
  return { addr, finished: Promise.resolve(), shutdown: async () => register(undefined), ref() {}, unref() {} };
}

const env = {
  get: (name: string): string | undefined => (env.has(name) ? web.process.env[name] : undefined),
  has: (name: string): boolean => Object.hasOwn(web.process.env, name),
  set: (name: string, value: string): void => void (web.process.env[name] = String(value)),
  delete: (name: string): void => void delete web.process.env[name],
  toObject: (): object => ({ ...web.process.env }),
};

const upgradeWebSocket: typeof websocketUnit.upgradeWebSocket = (request, options) =>
  load<typeof websocketUnit>("serve/websocket").upgradeWebSocket(request, options);

export function installDeno(): void {
  defineGlobals({ Deno: { serve, upgradeWebSocket, env, noColor: true } });
}
