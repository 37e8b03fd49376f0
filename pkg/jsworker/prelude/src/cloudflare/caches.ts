// The global `caches`, with the rules of a Worker's. It is in the isolate's memory, and forgets what was used least.
import { concatBytes } from "../web/webidl";
import { Request } from "../web/request";
import { isNullBodyStatus, Response } from "../web/response";

const MAX_BYTES = 8 << 20;
const MAX_ENTRY_BYTES = 1 << 20;
/** By status, for a response that does not say how long it keeps. Any other, such as an error, is not kept. */
const DEFAULT_SECONDS: Record<number, number> = { 200: 7200, 301: 7200, 302: 1200, 303: 1200, 404: 180, 410: 180 };

interface Entry {
  status: number;
  statusText: string;
  headers: [string, string][];
  body: Uint8Array;
  /** The request's values of the headers that Vary names. */
  varies: [string, string | null][];
  expiresAt: number;
  size: number;
}

interface Query {
  ignoreMethod?: boolean;
}

/** By a cache's name and a URL. The one that was used last comes last. */
const entries = new Map<string, Entry>();
let totalBytes = 0;

function forget(key: string): boolean {
  totalBytes -= entries.get(key)?.size ?? 0;
  return entries.delete(key);
}

function remember(key: string, entry: Entry): void {
  forget(key);
  entries.set(key, entry);
  totalBytes += entry.size;
  for (const oldest of entries.keys()) {
    if (totalBytes <= MAX_BYTES) break;
    forget(oldest);
  }
}

/** How long a response may be given to others. */
function secondsToKeep({ headers, status }: Response): number {
  const control = headers.get("cache-control") ?? "";
  if (headers.has("set-cookie") || /\b(?:no-store|no-cache|private)\b/i.test(control)) return 0;
  const age = /\bs-maxage="?(\d+)/i.exec(control) ?? /\bmax-age="?(\d+)/i.exec(control);
  if (age) return Number(age[1]);
  const expires = headers.get("expires");
  return expires === null ? (DEFAULT_SECONDS[status] ?? 0) : (Date.parse(expires) - Date.now()) / 1000;
}

/** Reads a body, unless it is too large to keep. */
async function readSmall(response: Response): Promise<Uint8Array | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    size += chunk.length;
    if (size > MAX_ENTRY_BYTES) return undefined;
    chunks.push(chunk);
  }
  return concatBytes(chunks);
}

function toRequest(input: unknown): Request {
  return input instanceof Request ? input : new Request(input);
}

class Cache {
  readonly #name: string | null;

  constructor(name: string | null) {
    this.#name = name;
  }

  #keyOf(request: Request, query?: Query): string {
    const counts = request.method === "GET" || query?.ignoreMethod;
    return counts ? JSON.stringify([this.#name, request.url.split("#")[0]]) : "";
  }

  async put(input: unknown, response: Response): Promise<void> {
    const request = toRequest(input);
    const { status, statusText, headers } = response;
    const varying: string[] = headers.get("vary")?.match(/[^\s,]+/g) ?? [];
    if (request.method !== "GET") throw new TypeError("Only the response to a GET request can be cached");
    if (status === 206) throw new TypeError("A partial response cannot be cached");
    if (varying.includes("*")) throw new TypeError("A response with Vary: * cannot be cached");
    const seconds = secondsToKeep(response);
    const body = await readSmall(response);
    const key = this.#keyOf(request);
    if (!body || !(seconds > 0) || status === 304) return void forget(key);
    const pairs = [...(headers as unknown as Iterable<[string, string]>)];
    const varies = varying.map((name): [string, string | null] => [name, request.headers.get(name)]);
    const size = body.length + 2 * JSON.stringify([key, pairs, varies]).length + 512;
    remember(key, { status, statusText, headers: pairs, body, varies, size, expiresAt: Date.now() + seconds * 1000 });
  }

  async match(input: unknown, query?: Query): Promise<Response | undefined> {
    const request = toRequest(input);
    const key = this.#keyOf(request, query);
    const entry = entries.get(key);
    if (!entry || entry.expiresAt <= Date.now()) return void forget(key);
    if (entry.varies.some(([name, value]) => request.headers.get(name) !== value)) return undefined;
    remember(key, entry);
    return new Response(isNullBodyStatus(entry.status) ? null : entry.body, entry);
  }

  async delete(input: unknown, query?: Query): Promise<boolean> {
    return forget(this.#keyOf(toRequest(input), query));
  }
}

class CacheStorage {
  readonly default = new Cache(null);

  async open(name: string): Promise<Cache> {
    return new Cache(String(name));
  }
}

export const caches = new CacheStorage();
