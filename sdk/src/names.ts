// The client's side of internal/api/rpc/claims.go, which says why a sandbox has an owner and a spare name.
import { createHash } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { SandboxError } from "./errors.js";
import type * as wire from "./wire.js";

const NAME = /^[A-Za-z0-9][\w.-]*$/;
const MAX_NAME_LENGTH = 63;
const HASH_LENGTH = 16;

/** How the child process is asked for a sandbox. */
export interface Address extends Required<wire.Address> {
  /** `PREFIX-NAME`, which the sandbox is called unless another prefix has it. */
  name: string;
  /** It has no "-", so no prefix and name spell it. */
  spareName: string;
  /** `PREFIX/NAME`. */
  owner: string;
}

export function checkName(what: string, name: string): string {
  if (typeof name === "string" && NAME.test(name)) return name;
  const rule = 'use letters, digits, "_", "." and "-", starting with a letter or digit';
  throw new SandboxError("refused", `Invalid ${what} ${JSON.stringify(name)}; ${rule}`);
}

export function addressOf(prefix: string, name: string): Address {
  const owner = `${prefix}/${checkName("name", name)}`;
  const readable = owner.replace(/[/-]/g, "_").slice(0, MAX_NAME_LENGTH - HASH_LENGTH - 1);
  const hash = createHash("sha256").update(owner).digest("hex").slice(0, HASH_LENGTH);
  return { name: `${prefix}-${name}`, spareName: `${readable}.${hash}`, owner };
}

/** Where the workspace of an address is, or would be if it were made at this moment. */
export function locateWorkspace(root: string, { name, spareName, owner }: Address): string {
  const hasSpare = ownerOf(root, spareName) === owner;
  const isTaken = (ownerOf(root, name) ?? owner) !== owner;
  return workspaceOf(root, hasSpare || isTaken ? spareName : name);
}

export function workspaceOf(root: string, fullName: string): string {
  return join(root, "sandboxes", fullName, "workspace");
}

function ownerOf(root: string, fullName: string): string | undefined {
  const folder = join(root, "sandboxes", fullName);
  const claimed = unlessUnreadable(() => readlinkSync(join(folder, "sdk-owner")));
  if (claimed) return claimed;
  const record = unlessUnreadable(() => JSON.parse(readFileSync(join(folder, "record.json"), "utf8")));
  const variables: string[] = record?.settings?.env ?? [];
  const prefix = variables.find((variable) => variable.startsWith("NATIVESANDBOX_PREFIX="))?.split("=")[1];
  return prefix && fullName.startsWith(`${prefix}-`) ? `${prefix}/${fullName.slice(prefix.length + 1)}` : undefined;
}

/** A file that is missing or damaged claims nothing. */
function unlessUnreadable<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
