// The blob: URLs of this isolate.
import { type Blob, blobBytes, isBlob } from "./blob";
import { uniqueText } from "./clock";
import { QuotaExceededError } from "./dom-exception";
import { normalizeUrl } from "./url";
import type { Bytes } from "./webidl";

// An isolate outlives its requests, and each URL holds its blob until it is revoked.
const MAX_URLS = 10_000;

const blobs = new Map<string, Blob>();

export function createObjectUrl(blob: unknown): string {
  if (!isBlob(blob)) throw new TypeError("URL.createObjectURL takes a Blob");
  if (blobs.size >= MAX_URLS) {
    throw new QuotaExceededError(`At most ${MAX_URLS} object URLs can exist at once; call URL.revokeObjectURL`);
  }
  const url = `blob:null/${uniqueText()}`;
  blobs.set(url, blob);
  return url;
}

export function revokeObjectUrl(url: string): void {
  blobs.delete(normalizeUrl(url) ?? "");
}

export function readObjectUrl(url: string, method: string): { type: string; bytes: Bytes } {
  const blob = blobs.get(url);
  if (method !== "GET") throw new TypeError(`A blob: URL is fetched with GET, not ${method}`);
  if (!blob) throw new TypeError("The blob: URL has been revoked, or was not made in this isolate");
  return { type: blob.type, bytes: blobBytes(blob).slice() };
}

/** Returns the first and the last byte that a Range header asks of a blob. */
export function parseRange(range: string, size: number): [first: number, last: number] {
  const [, from, to] = /^bytes ?= ?(\d*) ?- ?(\d*)$/.exec(range.replace(/[ \t]+/g, " ")) ?? [];
  const first = from ? Number(from) : Math.max(size - Number(to), 0);
  const last = from && to ? Math.min(Number(to), size - 1) : size - 1;
  if (!(first <= last)) throw new TypeError(`The range "${range.slice(0, 100)}" is not one of a blob of ${size} bytes`);
  return [first, last];
}
