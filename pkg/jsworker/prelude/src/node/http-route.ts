// Chooses who makes a request: the host's HTTP client, or the program over a socket.
import { load } from "../core/native";
import { URL } from "../web/url";
import { notImplemented } from "./errors";
import { type Agent, type Connect, makesItsOwnSockets, obtainSocket } from "./http-agent";
import { type ClientRequest, SocketStandIn } from "./http-client";
import { isIP } from "./ip";
import type * as identityUnit from "./tls-identity";

export interface RouteOptions {
  agent?: Agent;
  createConnection?: Connect;
  setHost?: boolean;
  socketPath?: string;
}

/** The host's client would pass these over. A socket follows each, or refuses it. */
const SOCKET_OPTIONS = ["blockList", "localAddress", "localPort", "lookup"];
const TLS_OPTIONS = ["ca", "cert", "crl", "pfx", "secureContext"];

const portOf = (protocol: string): number => (protocol === "https:" ? 443 : 80);

function namesAnotherHost(request: ClientRequest): boolean {
  const named = String(request.getHeader("host") ?? request.host).toLowerCase();
  return named !== request.host && named !== `${request.host}:${portOf(request.protocol)}`;
}

function changesTls(options: Record<string, unknown>, hostname: string): boolean {
  const { checkServerIdentity: check, rejectUnauthorized, servername } = options;
  if (check && check !== load<typeof identityUnit>("node/tls-identity").checkServerIdentity) return true;
  if (rejectUnauthorized === false || (servername && servername !== hostname)) return true;
  if (options.minVersion === "TLSv1.3" || (options.maxVersion ?? "TLSv1.3") !== "TLSv1.3") return true;
  return TLS_OPTIONS.some((name) => options[name]);
}

function needsSocket(request: ClientRequest, options: Record<string, unknown>, hostname: string): boolean {
  if (request.method === "CONNECT" || request.hasHeader("upgrade") || !request.path.startsWith("/")) return true;
  if (namesAnotherHost(request) || SOCKET_OPTIONS.some((name) => options[name])) return true;
  return request.protocol === "https:" && changesTls(options, hostname);
}

/** As in Node, the certificate is checked against the name in the Host header. */
function serverNameOf(request: ClientRequest): string {
  const name = String(request.getHeader("host") ?? "").replace(/:\d*$/, "");
  return name.startsWith("[") || isIP(name) ? "" : name;
}

export function route(request: ClientRequest, options: RouteOptions, globalAgent: Agent): void {
  const given = typeof options.agent?.addRequest === "function" ? options.agent : undefined;
  const agent = given ?? globalAgent;
  const connect = given ? undefined : options.createConnection;
  const merged: RouteOptions = { ...options, ...agent.options };
  if (merged.socketPath) throw notImplemented("the socketPath option of an HTTP request", "give a host and a port");
  const { protocol, hostname, port } = new URL(`${request.protocol}//${request.host}`);
  if (!connect && !makesItsOwnSockets(agent) && !needsSocket(request, { ...merged }, hostname)) {
    return request.onSocket(new SocketStandIn(request));
  }

  if (options.setHost !== false && !request.hasHeader("host")) request.setHeader("Host", request.host);
  const host = hostname.replace(/^\[|\]$/g, "");
  const target = { ...options, protocol, host, port: Number(port) || portOf(protocol), path: undefined };
  if (connect) return obtainSocket(connect, target, (error, socket) => request.onSocket(socket, error));
  agent.addRequest(request, { ...target, servername: Reflect.get(options, "servername") ?? serverNameOf(request) });
}
