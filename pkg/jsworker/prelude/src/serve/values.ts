// Turns whatever a handler returns into a Response.
import { isBlob, isReadableStream } from "../web/body";
import { Headers } from "../web/headers";
import { isResponse, Response } from "../web/response";

export const TEXT = "text/plain; charset=utf-8";
export const JSON_TYPE = "application/json; charset=utf-8";
export const BINARY = "application/octet-stream";

interface Envelope {
  body?: unknown;
  status?: number;
  headers?: unknown;
}

const ENVELOPE_KEYS = new Set(["body", "headers", "status"]);

/** Any other key marks data rather than an envelope. So does a `status` that is no number, as in `{ status: "ok" }`. */
function isEnvelope(value: unknown): value is Envelope {
  if (typeof value !== "object" || value === null) return false;
  const { status } = value as Envelope;
  const hasStatus = Object.hasOwn(value, "status") && status !== undefined;
  const hasContent = Object.hasOwn(value, "body") || Object.hasOwn(value, "headers");
  const resembles = hasStatus ? typeof status === "number" : hasContent;
  // The keys are listed last, because a large array has one for each element.
  return resembles && Object.keys(value).every((key) => ENVELOPE_KEYS.has(key));
}

/** Returns a body for a value, and the content type that it has unless one is given. */
function encodeBody(value: unknown): [body: unknown, type?: string] {
  if (value === null || value === undefined) return [null];
  if (typeof value !== "object") return [String(value), TEXT];
  if (isReadableStream(value) || isBlob(value)) return [value];
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return [value, BINARY];
  return [JSON.stringify(value), JSON_TYPE];
}

/** Takes what Headers takes, and also a record whose values are lists. */
export function addHeaders(headers: Headers, given: unknown): void {
  if (!given) return;
  if (Symbol.iterator in (given as object)) {
    for (const [name, value] of given as Iterable<[string, string]>) headers.append(name, value);
    return;
  }
  for (const [name, value] of Object.entries(given)) {
    if (Array.isArray(value)) for (const item of value) headers.append(name, item);
    else headers.set(name, value);
  }
}

export function headersOf(given: unknown[] | undefined, type: string | undefined): Headers {
  const headers = new Headers();
  for (const each of given ?? []) addHeaders(headers, each);
  if (type && !headers.has("content-type")) headers.set("content-type", type);
  return headers;
}

export function fromValue(value: unknown, defaults?: Envelope): Response {
  const envelope = isEnvelope(value) ? value : { body: value };
  const status = envelope.status ?? defaults?.status ?? 200;
  const [body, type] = encodeBody(status === 204 ? null : envelope.body);
  const headers = headersOf([defaults?.headers, envelope.headers], type);
  return new Response(body, { status: body === null && status === 200 ? 204 : status, headers });
}

export async function toResponse(value: unknown): Promise<Response> {
  const builder = value as { toResponse?: () => unknown } | null | undefined;
  if (typeof builder?.toResponse === "function") value = await builder.toResponse();
  return isResponse(value) ? value : fromValue(value);
}
