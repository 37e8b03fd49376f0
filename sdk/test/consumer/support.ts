import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Sandboxes, type SandboxesOptions } from "nativesandbox";

let prefixes = 0;

/** An instance that sees no other test's sandboxes. */
export function fresh(options: SandboxesOptions = {}): Sandboxes {
  return new Sandboxes({ prefix: `p${process.pid}n${++prefixes}`, ...options });
}

/** Runs the command line, on the same state folder. */
export function cli(...args: string[]): string {
  return execFileSync("nativesandbox", args, { encoding: "utf8", stdio: "pipe" });
}

export async function eventually(done: () => boolean | Promise<boolean>) {
  for (const deadline = Date.now() + 60_000; !(await done()); await sleep(20)) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${done}`);
  }
}

/** The ids of this process's children. */
export function children(): number[] {
  return readdirSync("/proc").filter(isChild).map(Number);
}

function isChild(pid: string): boolean {
  try {
    return readFileSync(`/proc/${pid}/status`, "utf8").includes(`\nPPid:\t${process.pid}\n`);
  } catch {
    return false; // not a process, or one that has ended
  }
}
