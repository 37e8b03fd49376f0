// node:net, for clients.
import { Connection, type Established, type Owner } from "./connection";
import { type Callback, coded, notImplemented, unsupported } from "./errors";
import { EventEmitter } from "./events";
import { IdleTimer } from "./idle-timer";
import { isIP, isIPv4, isIPv6 } from "./ip";
import { nextTick } from "./later";
import { type Done, Duplex } from "./stream";

export interface ConnectOptions {
  host?: string;
  port?: number | string;
  path?: string;
  family?: number;
  timeout?: number;
}

/** Options that would change where a connection goes, or how it is read, if they were passed over. */
const REFUSED = ["blockList", "localAddress", "localPort", "lookup", "onread"];

function checkSupported(options: ConnectOptions): void {
  if (options.path) throw notImplemented("connecting to a Unix socket", "give a host and a port");
  const refused = REFUSED.find((name) => Reflect.get(options, name));
  if (refused) throw notImplemented(`the ${refused} option of a connection`, "leave it out");
}

/** Reads `(options)`, `(port, host)` or `(port, host, options)`, each with an optional listener at the end. */
export function connectArguments(args: unknown[]): [ConnectOptions, Callback | undefined] {
  const ofType = (type: string, among = args): unknown => among.find((argument) => typeof argument === type);
  const [first] = args;
  const target =
    typeof first === "object"
      ? {}
      : Number.isNaN(Number(first))
        ? { path: first }
        : { port: first, host: ofType("string", args.slice(1)) };
  return [{ ...target, ...(ofType("object") as object) } as ConnectOptions, ofType("function") as Callback | undefined];
}

function checkPort(port: unknown): number {
  const number = Number(port);
  if (Number.isInteger(number) && number > 0 && number < 65536) return number;
  throw coded("ERR_SOCKET_BAD_PORT", `Port should be > 0 and < 65536. Received ${String(port)}.`, RangeError);
}

/** Moves a connection to another socket, for TLS. The first then closes with the second. */
let handOver: (from: Socket, to: Socket) => Connection;

export class Socket extends Duplex {
  connecting = false;
  bytesRead = 0;
  bytesWritten = 0;
  remoteAddress: string | undefined;
  remotePort: number | undefined;
  remoteFamily: string | undefined;
  /** The name that it connected to, under Node's name for it. */
  _host: string | undefined;
  #connection: Connection | undefined;
  #held = true;
  readonly #idle = new IdleTimer(() => this.emit("timeout"));

  readonly #owner: Owner = {
    established: (details) => this._established(details),
    received: (data) => {
      this.#idle.restart();
      this.bytesRead += data?.length ?? 0;
      const wantsMore = this.push(data);
      if (data === null) this.read(0); // so that a socket that nobody reads still ends
      return wantsMore;
    },
    failed: (error) => void this.destroy(error),
  };

  static {
    handOver = (from, to) => {
      const connection = from.#connection;
      if (!connection) throw coded("ERR_SOCKET_CLOSED", "The socket to secure is not connected");
      [from.#connection, to.#connection, connection.owner] = [undefined, connection, to.#owner];
      to.once("close", () => from.destroy());
      from.once("close", () => to.destroy());
      return connection;
    };
  }

  constructor(options?: { allowHalfOpen?: boolean; signal?: unknown; writable?: boolean }) {
    const { allowHalfOpen = false, signal, writable } = options ?? {};
    super({ allowHalfOpen, signal, writable, emitClose: false });
  }

  get pending(): boolean {
    return this.remoteAddress === undefined;
  }

  get readyState(): string {
    const { readable, writable } = this as unknown as Record<string, boolean>;
    return this.connecting
      ? "opening"
      : readable
        ? writable
          ? "open"
          : "readOnly"
        : writable
          ? "writeOnly"
          : "closed";
  }

  connect(...args: unknown[]): this {
    const [options, listener] = connectArguments(args);
    const { host, port, family = 0, timeout } = options;
    checkSupported(options);
    if (this.#connection || this.destroyed) throw coded("EISCONN", "A socket connects once; make a new one");
    this._host = String(host || "localhost");
    this.#connection = new Connection(this.#owner, this._host, checkPort(port), Number(family));
    this.#connection.hold(this.#held);
    this.connecting = true;
    if (listener) this.once("connect", listener);
    return timeout ? this.setTimeout(timeout) : this;
  }

  _established({ address, port }: Established): void {
    this.#idle.restart();
    Object.assign(this, {
      connecting: false,
      remoteAddress: address,
      remotePort: port,
      remoteFamily: isIPv6(address) ? "IPv6" : "IPv4",
    });
    this.emit("connect");
    this.emit("ready");
  }

  override _read(): void {
    this.#connection?.resume();
  }

  override _write(chunk: Uint8Array, _encoding: string, done: Done): void {
    if (!this.#connection) return done(coded("ERR_SOCKET_CLOSED", "Socket is closed"));
    this.#idle.restart();
    this.bytesWritten += chunk.length;
    this.#connection.write(chunk).then(() => done(), done);
  }

  override _final(done: Done): void {
    this.#connection?.end();
    done();
  }

  override _destroy(error: Error | null, done: Done): void {
    this.connecting = false;
    this.#idle.set(0);
    this.#connection?.close();
    done(error);
    nextTick(() => this.emit("close", Boolean(error)));
  }

  setTimeout(ms: number, listener?: Callback): this {
    this.#idle.set(ms);
    if (listener) this[ms > 0 ? "once" : "off"]("timeout", listener);
    return this;
  }

  ref(): this {
    this.#held = true;
    this.#connection?.hold(true);
    return this;
  }

  unref(): this {
    this.#held = false;
    this.#connection?.hold(false);
    return this;
  }

  destroySoon(): void {
    this.end(() => this.destroy());
  }

  /** The host's own address is not told. */
  address(): object {
    return {};
  }

  // The host always sets both.
  setNoDelay(): this {
    return this;
  }

  setKeepAlive(): this {
    return this;
  }
}

export { handOver };

/** Can be made, as libraries do when they load, but cannot listen. */
export class Server extends EventEmitter {
  listen(): never {
    throw notImplemented("Server.listen", "use node:http, or export a fetch handler");
  }
}

function connect(...args: unknown[]): Socket {
  return new Socket(connectArguments(args)[0] as object).connect(...args);
}

export default {
  Socket,
  Stream: Socket,
  Server,
  connect,
  createConnection: connect,
  createServer: (): Server => new Server(),
  isIP,
  isIPv4,
  isIPv6,
  ...unsupported("net", "BlockList SocketAddress"),
};
