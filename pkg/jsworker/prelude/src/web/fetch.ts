// Redirects and decompression are done here, under the isolate's limits. The host judges each request afresh.
import { load } from "../core/native";
import type { AbortSignal } from "./abort";
import { encodeBase64 } from "./base64";
import { takePayload } from "./body";
import { type ByteSource, isWhole } from "./payload";
import { now } from "./clock";
import type { Format } from "./codec";
import { encodeUtf8 } from "./encoding";
import { Exchange, type Head, type Outgoing } from "./fetch-exchange";
import { logFetch } from "./fetch-log";
import { combinedValue, headerList } from "./headers";
import { USER_AGENT } from "./navigator";
import { indexOfName, type PairList, removePairs } from "./pairs";
import { followedSignal, outgoingRequest, type Request, type RequestInit } from "./request";
import { isNullBodyStatus, isRedirectStatus, makeResponse, type Response } from "./response";
import { URL, withoutFragment } from "./url";
import { percentDecode } from "./url-search-params";
import type * as codecUnit from "./codec";
import type * as dataUrlUnit from "./data-url";
import type * as objectUrlsUnit from "./object-urls";
import type * as cryptoUnit from "./crypto";

const MAX_REDIRECTS = 20;
const MAX_CODINGS = 3;
const CODINGS = new Map<string, Format>([
  ["gzip", "gzip"],
  ["x-gzip", "gzip"],
  ["deflate", "http-deflate"],
  ["br", "brotli"],
]);
const BODY_HEADERS = ["content-encoding", "content-language", "content-length", "content-location", "content-type"];
const ORIGIN_HEADERS = ["authorization", "cookie", "proxy-authorization"];

function addDefault(headers: PairList, name: string, value: string): void {
  if (indexOfName(headers, name) < 0) headers.push(name, value);
}

/** Returns the URL to ask the host for. Its user name and password become a header. */
export function withoutCredentials(url: URL, headers: PairList): string {
  if (url.username || url.password) {
    addDefault(headers, "authorization", `Basic ${encodeBase64(percentDecode(`${url.username}:${url.password}`))}`);
    url.username = url.password = "";
  }
  return withoutFragment(url.href);
}

function requireHttp(url: URL): URL {
  if (url.protocol === "http:" || url.protocol === "https:") return url;
  throw new TypeError(`fetch does not support ${url.protocol} URLs; use http:, https:, data: or blob:`);
}

/** Strikes the codings that we cannot decode from Accept-Encoding. A forwarded browser's lists zstd. */
function acceptOnlyKnownCodings(headers: PairList): void {
  const offered = combinedValue(headers, "accept-encoding") ?? "";
  const known = offered.split(",").filter((item) => {
    const coding = item.split(";")[0].trim().toLowerCase();
    return coding === "identity" || CODINGS.has(coding);
  });
  removePairs(headers, "accept-encoding");
  headers.push("accept-encoding", known.join(",").trim() || "identity");
}

function toOutgoing(request: Request): Outgoing {
  const headers = headerList(request.headers).slice();
  const url = withoutCredentials(requireHttp(new URL(request.url)), headers);
  addDefault(headers, "accept", "*/*");
  if (indexOfName(headers, "accept-encoding") >= 0) acceptOnlyKnownCodings(headers);
  addDefault(headers, "accept-encoding", indexOfName(headers, "range") < 0 ? "gzip, deflate, br" : "identity");
  addDefault(headers, "user-agent", USER_AGENT);
  if (request.cache === "no-store" || request.cache === "reload") addDefault(headers, "cache-control", "no-cache");
  const body = takePayload(request);
  return { method: request.method, url, headers, body: typeof body === "string" ? encodeUtf8(body) : body };
}

function redirected(from: Outgoing, status: number, location: string): Outgoing {
  // The header's characters are bytes, most often of UTF-8.
  const escaped = location.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
  const url = requireHttp(new URL(escaped, from.url));
  const next = { ...from, headers: from.headers.slice() };
  if (status === 303 ? from.method !== "GET" && from.method !== "HEAD" : status <= 302 && from.method === "POST") {
    next.method = "GET";
    next.body = null;
    for (const name of BODY_HEADERS) removePairs(next.headers, name);
  }
  if (!isWhole(next.body)) {
    throw new TypeError(
      `A ${status} redirect needs the body again, and a stream can be sent only once; give it as bytes or a string`,
    );
  }
  if (url.origin !== new URL(from.url).origin) for (const name of ORIGIN_HEADERS) removePairs(next.headers, name);
  next.url = withoutCredentials(url, next.headers);
  return next;
}

/** Undoes the codings, if all are known, and drops the headers that would then be wrong. */
function decoded(body: ByteSource, headers: PairList): ByteSource {
  const codings = combinedValue(headers, "content-encoding")?.split(",");
  const formats = codings?.map((coding) => CODINGS.get(coding.trim().toLowerCase()));
  if (!formats?.every((format) => format !== undefined) || formats.length > MAX_CODINGS) return body;
  removePairs(headers, "content-encoding");
  removePairs(headers, "content-length");
  const { decompressing } = load<typeof codecUnit>("web/codec");
  return formats.reduceRight((source, format) => decompressing(source, format), body);
}

function toResponse(outgoing: Outgoing, head: Head, exchange: Exchange, wasRedirected: boolean): Response {
  const bodiless = outgoing.method === "HEAD" || isNullBodyStatus(head.status);
  if (bodiless) exchange.close();
  const content = bodiless ? null : decoded(exchange, head.headers);
  return makeResponse({
    ...head,
    content,
    provenance: { type: "basic", url: outgoing.url, redirected: wasRedirected },
  });
}

async function fetchHttp(service: string, request: Request, signal: AbortSignal | null): Promise<Response> {
  let outgoing = toOutgoing(request);
  const { url } = outgoing;
  const startTime = now();
  for (let redirects = 0; ; redirects++) {
    signal?.throwIfAborted();
    const exchange = new Exchange(outgoing, signal, service);
    const head = await exchange.head();
    const location = indexOfName(head.headers, "location");
    if (!isRedirectStatus(head.status) || location < 0 || request.redirect === "manual") {
      if (service === "fetch") exchange.onend = () => logFetch({ url, startTime, endTime: now(), status: head.status });
      return toResponse(outgoing, head, exchange, redirects > 0);
    }
    exchange.close();
    if (request.redirect === "error") {
      throw new TypeError(`The server answered with a ${head.status} redirect, and the request's redirect is "error"`);
    }
    if (redirects === MAX_REDIRECTS) throw new TypeError(`The request was redirected more than ${MAX_REDIRECTS} times`);
    outgoing = redirected(outgoing, head.status, head.headers[location + 1]);
  }
}

function fetchLocal(request: Request): Response {
  const url = withoutFragment(request.url);
  const { type, bytes } = url.startsWith("data:")
    ? load<typeof dataUrlUnit>("web/data-url").parseDataUrl(url)
    : load<typeof objectUrlsUnit>("web/object-urls").readObjectUrl(url, request.method);
  const provenance = { type: "basic", url, redirected: false } as const;
  const range = url.startsWith("blob:") ? request.headers.get("range") : null;
  if (range !== null) {
    const [first, last] = load<typeof objectUrlsUnit>("web/object-urls").parseRange(range, bytes.length);
    const part = bytes.slice(first, last + 1);
    const headers = ["content-type", type, "content-length", `${part.length}`];
    headers.push("content-range", `bytes ${first}-${last}/${bytes.length}`);
    return makeResponse({ status: 206, statusText: "Partial Content", headers, content: part, provenance });
  }
  return makeResponse({
    status: 200,
    statusText: "OK",
    headers: ["content-type", type, ...(url.startsWith("blob:") ? ["content-length", `${bytes.length}`] : [])],
    content: request.method === "HEAD" ? null : bytes,
    provenance,
  });
}

/** Subresource Integrity: one of the digests of the strongest kind given must match. */
async function checkIntegrity(response: Response, integrity: string): Promise<void> {
  const given = integrity.split(/\s+/).map((item) => /^sha(256|384|512)-([\w+/-]+)/.exec(item) ?? []);
  const bits = Math.max(...given.map(([, size]) => Number(size ?? 0)));
  if (bits === 0) return;
  const { crypto } = load<typeof cryptoUnit>("web/crypto");
  const digest = encodeBase64(
    new Uint8Array(await crypto.subtle.digest(`SHA-${bits}`, await response.clone().bytes())),
  );
  const matches = given.some(
    ([, , expected]) => expected?.replaceAll("-", "+").replaceAll("_", "/") === digest.replaceAll("=", ""),
  );
  if (!matches) {
    throw new TypeError(`The response does not match the request's integrity; its digest is sha${bits}-${digest}`);
  }
}

export function fetch(input: unknown, init: RequestInit | undefined = undefined): Promise<Response> {
  return fetchFrom("fetch", input, init);
}

/** Fetches through one of the host's services: the network's, or a binding's. */
export async function fetchFrom(service: string, input: unknown, init: RequestInit | undefined): Promise<Response> {
  const request = outgoingRequest(input, init);
  const signal = followedSignal(request);
  if (signal?.aborted) {
    const body = takePayload(request);
    if (!isWhole(body)) body.close(signal.reason);
    throw signal.reason;
  }
  const isLocal = request.url.startsWith("data:") || request.url.startsWith("blob:");
  const response = isLocal ? fetchLocal(request) : await fetchHttp(service, request, signal);
  if (request.integrity) await checkIntegrity(response, request.integrity);
  return response;
}
