import { SandboxError } from "./errors.js";
import type { SandboxChanges } from "./types.js";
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
  env,
}: SandboxChanges): wire.Settings {
  return {
    memoryBytes: toBytes(memory),
    shmBytes: toBytes(shmSize),
    cpus,
    pids,
    network,
    allowPrivateNet,
    addEnv: variables(env ?? {}),
  };
}

/** Those that have a value, as `NAME=VALUE`. */
export function variables(env: Record<string, string | null | undefined>): string[] {
  return Object.entries(env).flatMap(([name, value]) => {
    if (name.includes("=")) throw new SandboxError("refused", `The variable name "${name}" holds "="; choose another`);
    return value === undefined || value === null ? [] : `${name}=${value}`;
  });
}
