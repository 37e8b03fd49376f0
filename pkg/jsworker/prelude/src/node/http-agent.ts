// http.Agent and https.Agent. The host pools connections, so a plain agent only keeps its options.
// One that a library has extended, as for a proxy, supplies a socket for each request through Node's three methods.
import { load } from "../core/native";
import { EventEmitter } from "./events";
import type { Socket } from "./net";

export type Created = (error: unknown, socket?: Socket) => void;
export type Connect = (options: object, created: Created) => Socket | undefined;

export interface SocketTaker {
  onSocket(socket: Socket | undefined, error?: unknown): void;
}

export interface Agent {
  options?: object;
  protocol?: string;
  addRequest(request: SocketTaker, options: object): void;
  createSocket(request: SocketTaker, options: object, created: Created): void;
  createConnection: Connect;
}

/** `connect` may return its socket, call back with it, or both. */
export function obtainSocket(connect: Connect, options: object, created: Created): void {
  let called = false;
  const once: Created = (error, socket) => {
    if (called) return;
    called = true;
    created(error, socket);
  };
  const socket = connect(options, once);
  if (socket) once(null, socket);
}

const connectWith =
  (unit: string): Connect =>
  (options) =>
    load<{ default: { connect(options: object): Socket } }>(unit).default.connect(options);

const connectPlainly = connectWith("node/net");
const connectSecurely = connectWith("node/tls");

const methods = {
  addRequest(this: Agent, request: SocketTaker, options: object): void {
    const merged = { ...options, ...this.options, path: undefined };
    this.createSocket(request, merged, (error, socket) => request.onSocket(socket, error));
  },
  createSocket(this: Agent, _request: SocketTaker, options: object, created: Created): void {
    obtainSocket(this.createConnection.bind(this), options, created);
  },
  createConnection: connectPlainly,
  getName: ({ host, port }: { host?: string; port?: number } = {}): string => `${host || "localhost"}:${port ?? ""}:`,
  destroy(): void {},
};

// Not classes, because libraries inherit from them with `Agent.call(this)`.
export function HttpAgent(this: Agent, options?: { keepAlive?: boolean; maxSockets?: number }): void {
  Reflect.apply(EventEmitter, this, []);
  Object.assign(this, {
    options: { ...options },
    defaultPort: 80,
    protocol: "http:",
    keepAlive: options?.keepAlive ?? false,
    maxSockets: options?.maxSockets || Infinity,
    requests: {},
    sockets: {},
    freeSockets: {},
    totalSocketCount: 0,
  });
}
Object.setPrototypeOf(Object.assign(HttpAgent.prototype, methods), EventEmitter.prototype);

export function HttpsAgent(this: Agent, options?: object): void {
  HttpAgent.call(this, options);
  Object.assign(this, { defaultPort: 443, protocol: "https:" });
}
Object.setPrototypeOf(Object.assign(HttpsAgent.prototype, { createConnection: connectSecurely }), HttpAgent.prototype);

for (const type of [HttpAgent, HttpsAgent]) Object.defineProperty(type, "name", { value: "Agent" });

export function makesItsOwnSockets(agent: Agent): boolean {
  return (
    agent.addRequest !== methods.addRequest ||
    agent.createSocket !== methods.createSocket ||
    (agent.createConnection !== connectPlainly && agent.createConnection !== connectSecurely)
  );
}
