// node:http and node:https.
import type { AbortSignal } from "../web/abort";
import { isToken } from "../web/headers";
import { toEntries } from "../web/pairs";
import { URL } from "../web/url";
import { Buffer } from "./buffer";
import { type Callback, coded, invalidValue, notImplemented } from "./errors";
import { EventEmitter } from "./events";
import { ClientRequest, type Target } from "./http-client";
import { IncomingMessage } from "./http-incoming";
import { OutgoingMessage, validateHeaderName, validateHeaderValue } from "./http-outgoing";
import { ServerResponse } from "./http-response";
import { Server } from "./http-server";
import { STATUS_CODES } from "./http-status";

interface Options {
  protocol?: string;
  host?: string;
  hostname?: string;
  port?: number | string;
  path?: string;
  method?: string;
  auth?: string;
  headers?: Record<string, unknown> | string[];
  timeout?: number;
  signal?: AbortSignal;
  agent?: { options?: object };
}

const METHODS =
  "CONNECT COPY DELETE GET HEAD LOCK MKCOL MOVE OPTIONS PATCH POST " +
  "PROPFIND PROPPATCH PURGE PUT QUERY REPORT SEARCH TRACE UNLOCK";

/** Options that say where or to whom to connect, which the host's client decides. */
const REFUSED = ["socketPath", "ca", "cert", "pfx", "checkServerIdentity"];

// Not a class, because libraries inherit from it with `Agent.call(this)`.
// The host pools connections, so it only keeps its options.
function Agent(this: { options: object }, options?: object): void {
  this.options = { ...options };
}
Object.setPrototypeOf(Agent.prototype, EventEmitter.prototype);
Object.assign(Agent.prototype, { maxSockets: Infinity, destroy(): void {} });

function optionsOfUrl({ protocol, hostname, port, pathname, search, username, password }: URL): Options {
  const auth = username || password ? decodeURIComponent(`${username}:${password}`) : undefined;
  return { protocol, hostname, port, path: pathname + search, auth };
}

function toTarget(protocol: string, options: Options): Target {
  const { port, method = "GET", signal } = options;
  const [name, path] = [options.hostname || options.host || "localhost", options.path || "/"];
  const refused = REFUSED.find(
    (option) => (({ ...options.agent?.options, ...options }) as Record<string, unknown>)[option],
  );
  if (refused) throw notImplemented(`the ${refused} option of an HTTP request`, "tls.connect takes ca, cert and key");
  if ((options.protocol || protocol) !== protocol) {
    throw coded(
      "ERR_INVALID_PROTOCOL",
      `Protocol "${options.protocol}" not supported. Expected "${protocol}"`,
      TypeError,
    );
  }
  if (!isToken(method)) {
    throw coded("ERR_INVALID_HTTP_TOKEN", `Method must be a valid HTTP token ["${method}"]`, TypeError);
  }
  if (/[^\x21-\xff]/.test(path)) {
    throw coded("ERR_UNESCAPED_CHARACTERS", "Request path contains unescaped characters", TypeError);
  }
  // The parts are joined into a URL, where these would make it another host's.
  if (!path.startsWith("/")) throw invalidValue("options.path", "must start with a slash", path);
  if (/[/\\?#@]/.test(name) || !/^\d*$/.test(String(port ?? ""))) {
    throw invalidValue("options", "must have a plain host and port", `${name}:${port}`);
  }
  const host = new URL(`${protocol}//${name.includes(":") && !name.startsWith("[") ? `[${name}]` : name}:${port || ""}`)
    .host;
  return { protocol, host, path: path.replaceAll("#", "%23"), method: method.toUpperCase(), signal };
}

function moduleFor(protocol: string) {
  function request(...args: unknown[]): ClientRequest {
    const listener = typeof args.at(-1) === "function" ? (args.pop() as Callback) : undefined;
    const url = typeof args[0] === "string" || args[0] instanceof URL ? new URL(String(args.shift())) : undefined;
    const options: Options = { ...(url && optionsOfUrl(url)), ...(args[0] as Options) };
    const { headers, auth, timeout } = options;
    const made = new ClientRequest(toTarget(protocol, options));
    for (const [name, value] of Array.isArray(headers) ? toEntries(headers) : Object.entries(headers ?? {})) {
      made.appendHeader(name, value);
    }
    if (auth && !made.hasHeader("authorization")) {
      made.setHeader("authorization", `Basic ${Buffer.from(auth).toString("base64")}`);
    }
    if (listener) made.once("response", listener);
    return timeout ? made.setTimeout(timeout) : made;
  }
  return {
    request,
    get: (...args: unknown[]): ClientRequest => request(...args).end(),
    Agent,
    globalAgent: Reflect.construct(Agent, []) as object,
  };
}

/** Can be made, as libraries do when they load, but cannot listen. */
class HttpsServer extends Server {
  override listen(): never {
    throw notImplemented("https.Server.listen", "use node:http, and give the certificate to the gateway");
  }
}

export const https = { ...moduleFor("https:"), Server: HttpsServer, createServer: (): Server => new HttpsServer() };

export const http = {
  ...moduleFor("http:"),
  ClientRequest,
  IncomingMessage,
  OutgoingMessage,
  ServerResponse,
  Server,
  createServer: (...args: unknown[]): Server => new Server(...args),
  METHODS: METHODS.split(" "),
  STATUS_CODES,
  maxHeaderSize: 16384,
  validateHeaderName,
  validateHeaderValue,
};
