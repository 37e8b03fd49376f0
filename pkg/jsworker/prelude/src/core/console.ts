// The console.
import type { InspectOptions } from "../inspect/inspect";
import { format, inspect } from "./format";
import { load } from "./native";
import { type Level, writeLine } from "./output";
import type * as tableUnit from "../inspect/table";

const INDENT = "  ";

function duration(ms: number): string {
  return ms < 1000 ? `${Number(ms.toFixed(3))}ms` : `${(ms / 1000).toFixed(3)}s`;
}

/** Makes a console whose entries, with no line ending, go to `write`. Its timers read `now`, in milliseconds. */
export function createConsole(write: (level: Level, text: string) => void, now = (): number => Date.now()) {
  const counts = new Map<string, number>();
  const timers = new Map<string, number>();
  let indent = "";

  const print = (level: Level, text: string): void =>
    write(level, indent ? indent + text.split("\n").join(`\n${indent}`) : text);
  const nothing = (): void => {};

  function group(...label: unknown[]): void {
    if (label.length > 0) print("log", format(label));
    indent += INDENT;
  }

  function printTimer(label: string, more: unknown[]): void {
    const started = timers.get(label);
    if (started === undefined) print("warn", `No such timer: '${label}'`);
    else print("log", format(["%s: %s", label, duration(now() - started), ...more]));
  }

  return {
    debug: (...args: unknown[]): void => print("debug", format(args)),
    log: (...args: unknown[]): void => print("log", format(args)),
    info: (...args: unknown[]): void => print("info", format(args)),
    warn: (...args: unknown[]): void => print("warn", format(args)),
    error: (...args: unknown[]): void => print("error", format(args)),
    dirxml: (...args: unknown[]): void => print("log", format(args)),
    dir: (value?: unknown, options?: InspectOptions): void =>
      print("log", inspect(value, { customInspect: false, ...options })),
    trace: function trace(...args: unknown[]): void {
      const traced = { name: "Trace", message: format(args), stack: "" };
      (Error as unknown as { captureStackTrace(target: object, above: unknown): void }).captureStackTrace(
        traced,
        trace,
      );
      print("error", traced.stack);
    },
    assert(condition?: unknown, ...args: unknown[]): void {
      if (!condition) print("error", args.length > 0 ? `Assertion failed: ${format(args)}` : "Assertion failed");
    },
    table(data?: unknown, columns?: string[]): void {
      if (typeof data !== "object" || data === null) return print("log", format([data]));
      print("log", load<typeof tableUnit>("inspect/table").table(data, columns));
    },
    count(label: unknown = "default"): void {
      const count = (counts.get(String(label)) ?? 0) + 1;
      counts.set(String(label), count);
      print("log", `${String(label)}: ${count}`);
    },
    countReset: (label: unknown = "default"): void => void counts.delete(String(label)),
    group,
    groupCollapsed: group,
    groupEnd: (): void => void (indent = indent.slice(INDENT.length)),
    time: (label: unknown = "default"): void => void timers.set(String(label), now()),
    timeLog: (label: unknown = "default", ...more: unknown[]): void => printTimer(String(label), more),
    timeEnd(label: unknown = "default"): void {
      printTimer(String(label), []);
      timers.delete(String(label));
    },
    clear: nothing,
    profile: nothing,
    profileEnd: nothing,
    timeStamp: nothing,
  };
}

// Web IDL gives a namespace its name, and the console an empty prototype.
export const console = Object.setPrototypeOf(createConsole(writeLine), {}) as ReturnType<typeof createConsole>;
Object.defineProperty(console, Symbol.toStringTag, { value: "console", configurable: true });
