import { SandboxError } from "./errors.js";
import type { SandboxSpec } from "./types.js";
import { MiB, type Mebibytes } from "./units.js";

export const DEFAULT_IMAGES = Object.freeze({ node: "node:22-alpine", python: "python:3.12-alpine" });

/** What a runtime asks for unless the spec says otherwise. */
export const RUNTIME_DEFAULTS: Readonly<Record<string, { shmSize?: Mebibytes }>> = Object.freeze({
  browser: { shmSize: MiB(512) },
});

// These promise tools that the node image lacks, so they must not fall back to it.
const NEED_AN_IMAGE = ["node-python", "media", "browser"];

export function imageFor({ image, runtime }: SandboxSpec, images: Map<string, string>): string | undefined {
  if (image !== undefined || runtime === undefined) return image;
  if (!images.has(runtime) && NEED_AN_IMAGE.includes(runtime)) {
    throw new SandboxError("refused", `The runtime "${runtime}" has no default image; name one in the images option`);
  }
  return images.get(runtime) ?? images.get("node");
}
