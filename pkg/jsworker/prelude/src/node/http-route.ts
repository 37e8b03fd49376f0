// Chooses who makes a request: the host's HTTP client, or the program over a socket.
import { load } from "../core/native";
import { URL } from "../web/url";
import { coded, notImplemented } from "./errors";
import { type Agent, type Connect, makesItsOwnSockets, obtainSocket } from "./http-agent";
import { type ClientRequest, holdsBoundSecret, SocketStandIn } from "./http-client";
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

export const wrongProtocol = (given: unknown, expected: unknown): Error =>
  coded("ERR_INVALID_PROTOCOL", `Protocol "${given}" not supported. Expected "${expected}"`, TypeError);

function namesAnotherHost(request: ClientRequest): boolean {
  const named = String(request.getHeader("host") ?? request.host).toLowerCase();
  return named !== request.host && named !== `${request.host}:${portOf(request.protocol)}`;
}

function changesTls(request: ClientRequest, options: Record<string, unknown>, hostname: string): boolean {
  const { checkServerIdentity: check, rejectUnauthorized, servername } = options;
  if (check && check !== load<typeof identityUnit>("node/tls-identity").checkServerIdentity) return true;
  // A bound secret goes only to a peer that the host has verified.
  if (rejectUnauthorized === false && !holdsBoundSecret(request)) return true;
  if (servername && String(servername).toLowerCase() !== hostname) return true;
  if (options.minVersion === "TLSv1.3" || (options.maxVersion ?? "TLSv1.3") !== "TLSv1.3") return true;
  return TLS_OPTIONS.some((name) => [options[name]].flat().some(Boolean));
}

function needsSocket(request: ClientRequest, options: Record<string, unknown>, hostname: string): boolean {
  if (request.method === "CONNECT" || request.hasHeader("upgrade") || !request.path.startsWith("/")) return true;
  if (namesAnotherHost(request) || SOCKET_OPTIONS.some((name) => options[name])) return true;
  return request.protocol === "https:" && changesTls(request, options, hostname);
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

  // An http.Agent would send an https request in the clear. Agents for proxies serve both, and have only a getter.
  if (Object.hasOwn(agent, "protocol") && (agent.protocol || protocol) !== protocol) {
    throw wrongProtocol(protocol, agent.protocol);
  }
  if (options.setHost !== false && !request.hasHeader("host")) request.setHeader("Host", request.host);
  const host = hostname.replace(/^\[|\]$/g, "");
  // The signal is the request's, and must not end a socket that has been handed over.
  const own = { path: undefined, signal: undefined };
  const target = { ...options, ...own, protocol, host, port: Number(port) || portOf(protocol) };
  if (connect) return obtainSocket(connect, target, (error, socket) => request.onSocket(socket, error));
  agent.addRequest(request, { ...target, servername: Reflect.get(options, "servername") ?? serverNameOf(request) });
}
