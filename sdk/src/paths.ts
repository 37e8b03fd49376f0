import { lstatSync, readlinkSync, type Stats } from "node:fs";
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

const split = (path: string): string[] => path.split("/").filter((part) => part !== "" && part !== ".");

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
  let links = 0;
  while (left.length > 0) {
    const part = left.shift()!;
    if (part === "..") {
      if (walked.length === 0) return undefined;
      walked.pop();
      continue;
    }
    const here = join(workspaceDir, ...walked, part);
    if (!lstat(here)?.isSymbolicLink()) {
      walked.push(part);
      continue;
    }
    const target = readlinkSync(here);
    const parts = split(target);
    links++;
    if (links > MAX_LINKS) return undefined;
    if (isAbsolute(target)) {
      const top = parts.shift();
      if (`/${top}` !== WORKSPACE) return undefined;
      walked.length = 0;
    }
    left.unshift(...parts);
  }
  return join(workspaceDir, ...walked);
}

export function lstat(path: string): Stats | undefined {
  try {
    return lstatSync(path);
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}
