// The keys of each options object. One that is misspelt may be a limit, so it is refused and never ignored.
import { SandboxError } from "./errors.js";
import type * as types from "./types.js";

/** The compiler holds each list to its type, so neither can gain a key without the other. */
type Keys<Options> = Record<keyof Options, true>;

const LIFETIMES: Keys<types.Lifetimes> = { idleTimeoutMs: true, maxLifetimeMs: true, stopGraceMs: true };

export const INSTANCE: Keys<types.SandboxesOptions> = {
  root: true,
  binary: true,
  prefix: true,
  images: true,
  housekeeping: true,
  selfStop: true,
  hardening: true,
  ...LIFETIMES,
};

export const HARDENING: Keys<NonNullable<types.SandboxesOptions["hardening"]>> = {
  dropCapabilities: true,
  noNewPrivileges: true,
  readOnlyRoot: true,
};

export const CHANGES: Keys<types.SandboxChanges> = {
  memory: true,
  cpus: true,
  pids: true,
  shmSize: true,
  network: true,
  allowPrivateNet: true,
  allowHosts: true,
  secrets: true,
  publish: true,
  env: true,
  labels: true,
  ...LIFETIMES,
};

export const FORK: Keys<types.ForkSpec> = { ...CHANGES, disk: true, replace: true };

export const SPEC: Keys<types.SandboxSpec> = { ...FORK, runtime: true, image: true, from: true };

export const SNAPSHOT: Keys<types.SnapshotOptions> = { labels: true, replace: true };

const RUN: Keys<types.RunOptions> = { env: true, timeoutMs: true, signal: true, onFrame: true, maxOutput: true };

export const EXEC: Keys<types.ExecOptions> = { ...RUN, stdin: true, terminal: true, cwd: true, user: true };

export const JS: Keys<types.JsOptions> = { ...RUN, args: true, heap: true, cpuTimeMs: true, allowPrivateNet: true };

export const SPAWN: Keys<types.SpawnOptions> = {
  env: true,
  cwd: true,
  user: true,
  timeoutMs: true,
  stdin: true,
  terminal: true,
};

export const SECRET: Keys<types.BoundSecret> = { value: true, hosts: true };

export const TERMINAL: Keys<types.TerminalSize> = { rows: true, columns: true };

export const LOGS: Keys<types.LogsOptions> = {
  offset: true,
  follow: true,
  signal: true,
  onFrame: true,
  maxOutput: true,
};

export const WAIT: Keys<types.WaitOptions> = { signal: true };

export const SOURCE: Keys<Exclude<types.JsSource, string>> = { file: true, sourceRoot: true };

export function checkOptions<Options>(what: string, options: Options, known: Keys<Options>): void {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new SandboxError("refused", `${what} takes an object, with any of ${Object.keys(known).join(", ")}`);
  }
  for (const key of Object.keys(options)) {
    if (Object.hasOwn(known, key)) continue;
    const choices = Object.keys(known).join(", ");
    throw new SandboxError("refused", `${what} has no option ${JSON.stringify(key)}; use any of ${choices}`);
  }
}
