import { SandboxError } from "./errors.js";
import { checkOptions, SECRET } from "./options.js";
import type { BoundSecret, SandboxChanges } from "./types.js";
import { toBytes } from "./units.js";
import type * as wire from "./wire.js";

/** What `create` and `update` send alike. The child process leaves alone what is undefined. */
export function settingsOf({
  memory,
  cpus,
  pids,
  shmSize,
  network,
  allowPrivateNet,
  allowHosts,
  secrets,
  publish,
  env,
  labels,
}: SandboxChanges): wire.Settings {
  return {
    memoryBytes: toBytes(memory),
    shmBytes: toBytes(shmSize),
    cpus,
    pids,
    network,
    allowPrivateNet,
    allowHosts,
    secrets: secrets && Object.entries(secrets).map(secretOf),
    publish: publish?.map(String),
    addEnv: variables(env ?? {}),
    labels: Object.fromEntries(Object.entries(labels ?? {}).filter(hasValue)),
  };
}

function secretOf([name, secret]: [string, BoundSecret]): wire.Secret {
  checkOptions(`The secret ${name}`, secret, SECRET);
  return { name, ...secret };
}

function hasValue(entry: [string, string | null | undefined]): entry is [string, string] {
  return entry[1] !== undefined && entry[1] !== null;
}

/** The variables or labels that `update` takes away. */
export function keysSetToNull(changes: Record<string, string | null>): string[] {
  return Object.keys(changes).filter((key) => changes[key] === null);
}

/** Those that have a value, as `NAME=VALUE`. */
export function variables(env: Record<string, string | null | undefined>): string[] {
  return Object.entries(env).flatMap(([name, value]) => {
    if (name.includes("=")) throw new SandboxError("refused", `The variable name "${name}" holds "="; choose another`);
    return value === undefined || value === null ? [] : `${name}=${value}`;
  });
}
