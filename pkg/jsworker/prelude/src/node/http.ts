// node:http and node:https.
import type { AbortSignal } from "../web/abort";
import { toEntries } from "../web/pairs";
import { URL } from "../web/url";
import { INTERNAL } from "../web/webidl";
import { Buffer } from "./buffer";
import { type Callback, invalidValue, notImplemented } from "./errors";
import { HttpAgent, HttpsAgent } from "./http-agent";
import { checkRequestLine, ClientRequest, type Target } from "./http-client";
import { MAX_HEADER_SIZE } from "./http-head";
import { IncomingMessage } from "./http-incoming";
import { OutgoingMessage, validateHeaderName, validateHeaderValue } from "./http-outgoing";
import { route, type RouteOptions, wrongProtocol } from "./http-route";
import { ServerResponse } from "./http-response";
import { Server } from "./http-server";
import { STATUS_CODES } from "./http-status";

interface Options extends RouteOptions {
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
}

const METHODS = `ACL BIND CHECKOUT CONNECT COPY DELETE GET HEAD LINK LOCK M-SEARCH MERGE MKACTIVITY MKCALENDAR MKCOL
  MOVE NOTIFY OPTIONS PATCH POST PROPFIND PROPPATCH PURGE PUT QUERY REBIND REPORT SEARCH SOURCE SUBSCRIBE TRACE UNBIND
  UNLINK UNLOCK UNSUBSCRIBE`;

function optionsOfUrl({ protocol, hostname, port, pathname, search, username, password }: URL): Options {
  const auth = username || password ? decodeURIComponent(`${username}:${password}`) : undefined;
  return { protocol, hostname, port, path: pathname + search, auth };
}

function toTarget(protocol: string, options: Options): Target {
  const { port, method = "GET", signal } = options;
  const [name, path] = [options.hostname || options.host || "localhost", options.path || "/"];
  if ((options.protocol || protocol) !== protocol) throw wrongProtocol(options.protocol, protocol);
  checkRequestLine(method, path);
  // The parts are joined into a URL, where these would make it another host's.
  if (method.toUpperCase() !== "CONNECT" && !/^(\/|\*$|[a-z]+:\/\/)/.test(path)) {
    throw invalidValue("options.path", "must start with a slash, or be a whole URL", path);
  }
  if (/[/\\?#@]/.test(name) || !/^\d*$/.test(String(port ?? ""))) {
    throw invalidValue("options", "must have a plain host and port", `${name}:${port}`);
  }
  const host = new URL(`${protocol}//${name.includes(":") && !name.startsWith("[") ? `[${name}]` : name}:${port || ""}`)
    .host;
  return { protocol, host, path: path.replaceAll("#", "%23"), method: method.toUpperCase(), signal };
}

function moduleFor(protocol: string, Agent: typeof HttpAgent) {
  const globalAgent = Reflect.construct(Agent, []) as NonNullable<Options["agent"]>;
  function request(...args: unknown[]): ClientRequest {
    const listener = typeof args.at(-1) === "function" ? (args.pop() as Callback) : undefined;
    const url = typeof args[0] === "string" || args[0] instanceof URL ? new URL(String(args.shift())) : undefined;
    const options: Options = { ...(url && optionsOfUrl(url)), ...(args[0] as Options) };
    const { headers, auth, timeout } = options;
    const made = new ClientRequest(INTERNAL, toTarget(protocol, options));
    for (const [name, value] of Array.isArray(headers) ? toEntries(headers) : Object.entries(headers ?? {})) {
      made.appendHeader(name, value);
    }
    if (auth && !made.hasHeader("authorization")) {
      made.setHeader("authorization", `Basic ${Buffer.from(auth).toString("base64")}`);
    }
    if (listener) made.once("response", listener);
    if (timeout) made.setTimeout(timeout);
    route(made, options, globalAgent);
    return made;
  }
  return {
    request,
    get: (...args: unknown[]): ClientRequest => request(...args).end(),
    Agent,
    globalAgent,
  };
}

/** Can be made, as libraries do when they load, but cannot listen. */
class HttpsServer extends Server {
  override listen(): never {
    throw notImplemented("https.Server.listen", "use node:http, and give the certificate to the gateway");
  }
}

export const https = {
  ...moduleFor("https:", HttpsAgent),
  Server: HttpsServer,
  createServer: (): Server => new HttpsServer(),
};

export const http = {
  ...moduleFor("http:", HttpAgent),
  ClientRequest,
  IncomingMessage,
  OutgoingMessage,
  ServerResponse,
  Server,
  createServer: (...args: unknown[]): Server => new Server(...args),
  METHODS: METHODS.split(/\s+/),
  STATUS_CODES,
  maxHeaderSize: MAX_HEADER_SIZE,
  validateHeaderName,
  validateHeaderValue,
};
