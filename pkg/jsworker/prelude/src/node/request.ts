// node:request, Thunder's stand-in for the callback form of the npm package `request`.
import { AbortSignal } from "../web/abort";
import { fetch } from "../web/fetch";
import { Headers } from "../web/headers";
import { URL } from "../web/url";
import { URLSearchParams } from "../web/url-search-params";
import { encoded } from "./buffer";
import { checkFunction } from "./errors";
import { settleInto } from "./later";

interface Options {
  url?: string | URL;
  uri?: string | URL;
  method?: string;
  headers?: Record<string, string>;
  qs?: Record<string, string>;
  body?: unknown;
  form?: Record<string, string>;
  /** True to send `body` as JSON, or the value to send. Either way the reply is parsed. */
  json?: unknown;
  /** Null gives the reply as a Buffer. */
  encoding?: string | null;
  followRedirect?: boolean;
  timeout?: number;
}

function parsedIfJson(text: unknown): unknown {
  try {
    return JSON.parse(String(text));
  } catch {
    return text || undefined;
  }
}

async function send(options: Options): Promise<{ body: unknown }> {
  const { method, json, form, encoding = "utf8", timeout } = options;
  const url = new URL(String(options.url ?? options.uri));
  for (const [name, value] of Object.entries(options.qs ?? {})) url.searchParams.set(name, value);
  const headers = new Headers(options.headers);
  const value = typeof json === "object" && json !== null ? json : options.body;
  const asJson = json && value !== undefined;
  if (asJson && !headers.has("content-type")) headers.set("content-type", "application/json");
  const response = await fetch(url, {
    method,
    headers,
    body: form ? new URLSearchParams(form) : asJson ? JSON.stringify(value) : value,
    redirect: options.followRedirect === false ? "manual" : "follow",
    signal: timeout ? AbortSignal.timeout(timeout) : undefined,
  });
  const content = encoded(await response.bytes(), encoding);
  const reply = {
    statusCode: response.status,
    statusMessage: response.statusText,
    headers: Object.fromEntries(response.headers as never),
  };
  return { ...reply, body: json ? parsedIfJson(content) : content };
}

function requester(method?: string): (...args: unknown[]) => void {
  return (...args) => {
    const callback = checkFunction(args.pop());
    const url = typeof args[0] === "string" || args[0] instanceof URL ? { url: args.shift() as string } : {};
    settleInto(send({ ...(args[0] as Options), ...url, ...(method && { method }) }), callback, (response) => [
      response,
      response.body,
    ]);
  };
}

const verbs = Object.fromEntries(
  ["get", "head", "post", "put", "patch", "delete", "options"].map((verb) => [verb, requester(verb.toUpperCase())]),
);

export default Object.assign(requester(), verbs, { del: verbs.delete, request: requester() });
