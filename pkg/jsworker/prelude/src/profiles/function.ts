// The globals and built-in modules of scripts and edge functions.
import { console } from "../core/console";
import { defineGlobals } from "../core/globals";
import { timerGlobals } from "../core/timers";
import "../runners/script";
import { installWebGlobals } from "../web/globals";

export function install(): void {
  defineGlobals({ console, ...timerGlobals });
  installWebGlobals();
}

export function builtIn(_specifier: string): object | undefined {
  return undefined;
}
