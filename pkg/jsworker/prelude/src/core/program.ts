// The user's program, and the shapes of the units that set up a realm and run tasks in it.
import { load, native } from "./native";
import { op } from "./ops";
import type { Task } from "./task";
import type * as loadErrorsUnit from "./load-errors";

/** jsproto.Settings. Durations are in nanoseconds. */
export interface Settings {
  name: string;
  entry: string;
  stdio: boolean;
  runner: string;
  env: Record<string, string> | null;
  args: string[] | null;
  options: Record<string, unknown> | null;
  limits: { heapMiB: number; cpuTime: number; wallClock: number; vfsTotalBytes: number; vfsFileBytes: number };
}

/** The exports of a unit in profiles/. */
export interface Profile {
  /** Defines the globals. It runs at build time, into the snapshot, so it can call no op. */
  install(): void;
  /** Runs in each new isolate, once V8 has added its late globals such as WebAssembly, and before the lockdown ends. */
  restore?(): void;
  /** Returns the exports of a built-in module such as "node:fs", or undefined if there is none. */
  builtIn(specifier: string): object | undefined;
}

/** The exports of a unit in runners/. */
export interface Runner {
  /** Runs once in each isolate, in its root task and under a task's limits. No task starts until it resolves. */
  prepare?(): Promise<void>;
  /** Begins a task, which lasts until `task.finish`. Throwing fails it. */
  start(task: Task, head: string, body: Uint8Array<ArrayBuffer> | undefined): void;
  /** Gets what nobody caught, with the task that threw or rejected, which may have ended. */
  uncaught(error: unknown, task: Task, rejection: boolean): void;
  /** Does what `process.exit` asks. Without it, that throws. */
  exit?(status: number): void;
}

/** The name of the user's bundle in V8's stack frames, before they are mapped. */
export const BUNDLE_NAME = "file:///bundle.js";

const readSettings = op<() => Settings>("program.settings");
const readCode = op<() => string>("program.code");

let cachedSettings: Settings | undefined;
let entry: Promise<{ namespace: Record<string, unknown> }> | undefined;

export function settings(): Settings {
  return (cachedSettings ??= readSettings());
}

/** Runs the user's module, once, in the current task. The namespace is wrapped because it may export `then`. */
export function importEntry(): Promise<{ namespace: Record<string, unknown> }> {
  return (entry ??= evaluateEntry());
}

function start(): ReturnType<typeof native.evaluateModule> {
  try {
    return native.evaluateModule(BUNDLE_NAME, readCode());
  } catch (error) {
    throw load<typeof loadErrorsUnit>("core/load-errors").withPlace(error, readCode());
  }
}

/** Runs a new instance of the user's module, with state of its own. */
export async function evaluateEntry(): Promise<{ namespace: Record<string, unknown> }> {
  const [evaluated, namespace] = start();
  await evaluated;
  return { namespace };
}
