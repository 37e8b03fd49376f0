// The globals and built-in modules of scripts and edge functions.
import type * as workersUnit from "../cloudflare/workers";
import { console } from "../core/console";
import { defineGlobals, defineLazyGlobals } from "../core/globals";
import { load } from "../core/native";
import { timerGlobals } from "../core/timers";
import { installNodeGlobals, nodeModule } from "../node/index";
import "../runners/http";
import "../runners/script";
import { installDeno } from "../serve/deno";
import { installWebGlobals, restoreWebGlobals } from "../web/globals";

export function install(): void {
  defineGlobals({ console, ...timerGlobals });
  installWebGlobals();
  installNodeGlobals();
  installDeno();
  defineLazyGlobals("cloudflare/caches", ["caches"]);
  defineLazyGlobals("serve/websocket", ["WebSocketPair"]);
}

export function restore(): void {
  restoreWebGlobals();
}

export function builtIn(specifier: string): object | undefined {
  if (specifier === "thunder:http") return load("serve/thunder-http");
  if (specifier === "cloudflare:workers") return load<typeof workersUnit>("cloudflare/workers").workersModule();
  if (specifier === "cloudflare:sockets") return load("cloudflare/sockets");
  if (specifier === "cloudflare:node") return load("cloudflare/node");
  return nodeModule(specifier);
}
