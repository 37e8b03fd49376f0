import { lstatSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { SandboxError } from "./errors.js";

/** Where a sandbox sees its workspace, and where commands start. */
export const WORKSPACE = "/workspace";

const MAX_LINKS = 40; // the kernel's

/** The same folder as the command line's. */
export function defaultRoot(): string {
  const { NATIVESANDBOX_ROOT, XDG_DATA_HOME = "" } = process.env;
  if (NATIVESANDBOX_ROOT) return NATIVESANDBOX_ROOT;
  if (process.geteuid?.() === 0) return "/var/lib/nativesandbox";
  return join(isAbsolute(XDG_DATA_HOME) ? XDG_DATA_HOME : join(homedir(), ".local/share"), "nativesandbox");
}

export function outside(path: string): SandboxError {
  return new SandboxError("refused", `Refusing a path outside the workspace: ${path}`);
}

const split = (path: string) => path.split("/").filter((part) => part !== "" && part !== ".");

/** `a.txt`, `/a.txt` and `/workspace/a.txt` all give `["a.txt"]`. */
function partsOf(path: string): string[] {
  const parts = split(path);
  if (parts.includes("..") || path.includes("\0")) throw outside(path);
  return isAbsolute(path) && `/${parts[0]}` === WORKSPACE ? parts.slice(1) : parts;
}

export function inSandbox(path: string): string {
  return join(WORKSPACE, ...partsOf(path));
}

/** Follows links as the sandbox would, never as the host would. It is undefined if they leave the workspace. */
export function onHost(workspaceDir: string, path: string): string | undefined {
  const left = partsOf(path);
  const walked: string[] = [];
  for (let links = 0, part; (part = left.shift()) !== undefined; ) {
    if (part === "..") {
      if (walked.pop() === undefined) return undefined;
      continue;
    }
    const here = join(workspaceDir, ...walked, part);
    if (!lstat(here)?.isSymbolicLink()) {
      walked.push(part);
      continue;
    }
    const target = readlinkSync(here);
    const parts = split(target);
    if (++links > MAX_LINKS || (isAbsolute(target) && `/${parts.shift()}` !== WORKSPACE)) return undefined;
    if (isAbsolute(target)) walked.length = 0;
    left.unshift(...parts);
  }
  return join(workspaceDir, ...walked);
}

export function lstat(path: string) {
  try {
    return lstatSync(path);
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}
