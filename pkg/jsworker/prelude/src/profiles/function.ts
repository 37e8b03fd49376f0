// The globals and built-in modules of scripts and edge functions.
import { console } from "../core/console";
import { defineGlobals } from "../core/globals";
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
}

export function restore(): void {
  restoreWebGlobals();
}

export function builtIn(specifier: string): object | undefined {
  if (specifier === "thunder:http") return load("serve/thunder-http");
  return nodeModule(specifier);
}
