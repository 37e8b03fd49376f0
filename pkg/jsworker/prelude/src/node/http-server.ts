// http.Server. The gateway owns the listener, so to listen is to become the function's handler.
import { load } from "../core/native";
import { settings } from "../core/program";
import { blamedTask, type Task } from "../core/task";
import { interceptUncaught } from "../core/uncaught";
import { register } from "../serve/handlers";
import { takePayload } from "../web/body";
import { type ByteSource, isWhole, sourceOfWhole } from "../web/payload";
import type { Request } from "../web/request";
import type { Response } from "../web/response";
import { adopt } from "./buffer";
import { type Callback, coded, notImplemented } from "./errors";
import { EventEmitter } from "./events";
import { fillMessage, IncomingMessage } from "./http-incoming";
import { attachClient, type Client, ServerResponse } from "./http-response";
import { IdleTimer } from "./idle-timer";
import { nextTick } from "./later";
import type * as upgradeUnit from "./http-upgrade";

interface ServerOptions {
  IncomingMessage?: typeof IncomingMessage;
  ServerResponse?: typeof ServerResponse;
}

/** Where the ports that are made up for `listen(0)` begin. */
const FIRST_FREE_PORT = 49152;

/** The servers that listen, by the ports that they asked for. */
const listening = new Map<number, Server>();

export function serverAt(port: number): Server | undefined {
  return listening.get(port);
}

/** What libraries reach for through `request.socket`. The real one is the gateway's, so this lasts for one request. */
class RequestSocket extends EventEmitter {
  readable = true;
  writable = true;
  destroyed = false;
  readonly remoteAddress: string | undefined;
  readonly remotePort: number | undefined;
  readonly remoteFamily: string | undefined;
  response: ServerResponse | undefined;
  readonly idle = new IdleTimer(() => this.emit("timeout"));

  constructor(
    readonly server: Server,
    readonly encrypted: true | undefined,
    client: string,
  ) {
    super();
    const colon = client.lastIndexOf(":");
    if (colon < 0) return;
    this.remoteAddress = client.slice(0, colon).replace(/^\[|\]$/g, "");
    this.remotePort = Number(client.slice(colon + 1));
    this.remoteFamily = this.remoteAddress.includes(":") ? "IPv6" : "IPv4";
  }

  get localPort(): number | undefined {
    return this.server.address()?.port;
  }

  address(): object {
    return this.server.address() ?? {};
  }

  setTimeout(ms: number, listener?: Callback): this {
    this.idle.set(ms);
    return listener ? this.once("timeout", listener) : this;
  }

  destroy(error?: unknown): this {
    this.response?.destroy(error);
    return this;
  }
}

function itself(this: unknown): unknown {
  return this;
}
for (const name of ["setKeepAlive", "setNoDelay", "ref", "unref", "cork", "uncork", "pause", "resume"]) {
  Object.assign(RequestSocket.prototype, { [name]: itself });
}

const connectionReset = (): Error => coded("ECONNRESET", "aborted");

/** Gives a message what a request holds, with the headers that tell libraries of its host and its body. */
function fillFromRequest(message: IncomingMessage, request: Request): void {
  const { url, method, headers } = request;
  const hostStart = url.indexOf("//") + 2;
  const pathStart = url.indexOf("/", hostStart);
  const payload = takePayload(request);
  const rawHeaders = [...(headers as unknown as Iterable<string[]>)].flat();
  if (!headers.has("host")) rawHeaders.unshift("host", url.slice(hostStart, pathStart));
  if (payload !== null && !headers.has("content-length") && !headers.has("transfer-encoding")) {
    rawHeaders.push("transfer-encoding", "chunked");
  }
  const source = isWhole(payload) ? sourceOfWhole(payload ?? "") : payload;
  const body: ByteSource = {
    read: () => source.read().catch(() => Promise.reject(connectionReset())),
    close: (reason) => source.close(reason),
  };
  message.method = method;
  message.url = url.slice(pathStart);
  fillMessage(message, rawHeaders, body);
}

/** Ends the request and its socket when the response closes. */
function closeTogether(message: IncomingMessage, response: ServerResponse, socket: RequestSocket): void {
  response.once("close", () => {
    socket.idle.set(0);
    if (response.writableFinished) return void message.resume();
    Object.assign(socket, { readable: false, writable: false, destroyed: true });
    message.destroy(connectionReset());
    socket.emit("close", false);
  });
  socket.on("timeout", () => {
    const heard = [message.emit("timeout", socket), response.emit("timeout", socket)];
    if (!heard.includes(true)) response.destroy(coded("ETIMEDOUT", "The request's socket timed out"));
  });
}

/** What ends each request that is being answered. */
const endings = new WeakMap<Task, (error: Error) => unknown>();

// In Node what nobody catches ends the process. Here its client would be left to wait for the timeout.
interceptUncaught(() => {
  endings.get(blamedTask())?.(new Error("An uncaught error left the response unfinished"));
  return false;
});

const asksForWebSocket = ({ method, headers }: Request): boolean =>
  method === "GET" && headers.get("upgrade")?.toLowerCase() === "websocket";

/** Lets the listeners of `upgrade` answer. `from` tells of the client. */
function upgrade(from: RequestSocket, message: IncomingMessage, client: Client): void {
  const { server, encrypted, remoteAddress, remotePort, remoteFamily } = from;
  const socket = new (load<typeof upgradeUnit>("node/http-upgrade").UpgradeSocket)(client);
  Object.assign(socket, { server, encrypted, remoteAddress, remotePort, remoteFamily });
  Object.assign(message, { socket, upgrade: true, complete: true });
  // The gateway has no extensions, so a library must agree to none.
  delete message.headers["sec-websocket-extensions"];
  const end = (error: Error): void => {
    client.fail(error);
    socket.destroy();
  };
  endings.set(blamedTask(), end);
  try {
    server.emit("upgrade", message, socket, adopt(new Uint8Array()));
  } catch (error) {
    end(error as Error);
  }
}

/** Has a server answer a request. The client's address is host:port, or empty. */
let answer: (server: Server, request: Request, client: string) => Promise<Response>;

export class Server extends EventEmitter {
  // The gateway's limits hold in place of these.
  timeout = 0;
  keepAliveTimeout = 5000;
  headersTimeout = 60000;
  requestTimeout = 300000;
  readonly #options: ServerOptions;
  #address: { address: string; family: string; port: number } | null = null;

  static {
    answer = (server, request, client) =>
      new Promise((respond, fail) => {
        const options = server.#options;
        const socket = new RequestSocket(server, request.url.startsWith("https:") || undefined, client);
        const message = new (options.IncomingMessage ?? IncomingMessage)(socket);
        fillFromRequest(message, request);
        if (server.listenerCount("upgrade") > 0 && asksForWebSocket(request)) {
          return upgrade(socket, message, { respond, fail });
        }
        const response = new (options.ServerResponse ?? ServerResponse)(message);
        socket.response = response;
        endings.set(blamedTask(), (error) => response.finished || response.destroy(error));
        attachClient(response, { respond, fail });
        closeTogether(message, response, socket);
        request.signal.addEventListener("abort", () => response.destroy(connectionReset()));
        try {
          server.emit("request", message, response);
        } catch (error) {
          response.destroy(error);
        }
      });
  }

  constructor(...args: unknown[]) {
    super();
    this.#options = (typeof args[0] === "object" && args[0]) || {};
    const listener = args.at(-1);
    if (typeof listener === "function") this.on("request", listener as Callback);
  }

  get listening(): boolean {
    return this.#address !== null;
  }

  address(): { port: number } | null {
    return this.#address && { ...this.#address };
  }

  listen(...args: unknown[]): this {
    if (settings().runner !== "runners/http") {
      throw notImplemented("Server.listen in a script", "run this module with `nativesandbox serve`");
    }
    if (this.#address) throw coded("ERR_SERVER_ALREADY_LISTEN", "Listen method has been called more than once.");
    const given = typeof args[0] === "object" ? (args[0] as { port?: unknown } | null)?.port : args[0];
    let port = Number(given) || FIRST_FREE_PORT;
    if (!Number(given)) while (listening.has(port)) port++;
    this.#address = { address: "::", family: "IPv6", port };
    listening.set(port, this);
    this.#register();
    if (typeof args.at(-1) === "function") this.once("listening", args.at(-1) as Callback);
    nextTick(() => this.emit("listening"));
    return this;
  }

  close(callback?: Callback): this {
    const port = this.#address?.port;
    const error = port ? undefined : coded("ERR_SERVER_NOT_RUNNING", "Server is not running.");
    if (callback) this.once("close", () => callback(error));
    nextTick(() => this.emit("close"));
    if (!port) return this;
    this.#address = null;
    listening.delete(port);
    const previous = [...listening.values()].at(-1);
    if (previous) previous.#register();
    else register(undefined);
    return this;
  }

  setTimeout(ms: number): this {
    this.timeout = ms;
    return this;
  }

  #register(): void {
    register(({ request, client }) => answer(this, request, client));
  }
}

for (const name of ["ref", "unref", "closeAllConnections", "closeIdleConnections"]) {
  Object.assign(Server.prototype, { [name]: itself });
}

export { answer };
