// The module cloudflare:sockets: a connection of node:net, as a pair of Web streams.
import { load } from "../core/native";
import type * as netUnit from "../node/net";
import type * as tlsUnit from "../node/tls";
import { ReadableStream, WritableStream } from "../web/streams";
import { URL } from "../web/url";

const net = load<typeof netUnit>("node/net").default;
const tls = load<typeof tlsUnit>("node/tls").default;

interface Address {
  hostname: string;
  port: number;
}

interface Options {
  secureTransport?: "off" | "on" | "starttls";
  allowHalfOpen?: boolean;
}

/** What is used here of a socket of node:net. */
interface Connection {
  remoteAddress?: string;
  on(event: string, listener: (value: never) => void): void;
  removeAllListeners(event: string): void;
  write(chunk: Uint8Array, done: (error?: Error | null) => void): void;
  end(done: () => void): void;
  pause(): void;
  resume(): void;
  destroy(): void;
}

function toAddress(address: Address | string): Address {
  if (typeof address !== "string") return address;
  const { hostname, port } = new URL(`tcp://${address}`);
  return { hostname: hostname.replace(/^\[|\]$/g, ""), port: Number(port) };
}

function toBytes(chunk: ArrayBuffer | ArrayBufferView): Uint8Array {
  if (ArrayBuffer.isView(chunk)) return new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  if (chunk instanceof ArrayBuffer) return new Uint8Array(chunk);
  throw new TypeError("A socket takes only bytes");
}

function readableOf(connection: Connection): unknown {
  return new ReadableStream<Uint8Array>({
    start(controller) {
      connection.on("data", (chunk: Uint8Array) => {
        connection.pause();
        controller.enqueue(new Uint8Array(chunk));
      });
      connection.on("error", (error: Error) => controller.error(error));
      connection.on("end", () => controller.close());
    },
    pull: () => connection.resume(),
    cancel() {
      connection.removeAllListeners("end");
      connection.destroy();
    },
  });
}

function writableOf(connection: Connection): unknown {
  return new WritableStream<ArrayBuffer | ArrayBufferView>({
    write: (chunk) =>
      new Promise((resolve, reject) =>
        connection.write(toBytes(chunk), (error) => (error ? reject(error) : resolve())),
      ),
    close: () => new Promise((resolve) => connection.end(resolve)),
    abort: () => connection.destroy(),
  });
}

function toSocket(connection: Connection, address: Address, options: Options): object {
  const event = (name: string): Promise<void> =>
    new Promise((resolve, reject) => {
      connection.on(name, () => resolve());
      connection.on("error", reject);
    });
  const secure = options.secureTransport === "on";
  const opened = event(secure ? "secureConnect" : "connect").then(() => ({ remoteAddress: connection.remoteAddress }));
  const closed = event("close");
  // A program that reads the streams learns of a failure there.
  for (const promise of [opened, closed]) promise.catch(() => {});
  return {
    readable: readableOf(connection),
    writable: writableOf(connection),
    opened,
    closed,
    close(): Promise<void> {
      connection.destroy();
      return closed;
    },
    startTls({ expectedServerHostname: servername = address.hostname } = {}): object {
      if (options.secureTransport !== "starttls") {
        throw new TypeError('startTls needs a socket that was opened with secureTransport: "starttls"');
      }
      connection.removeAllListeners("data");
      const upgraded = tls.connect({ socket: connection, host: address.hostname, servername } as never);
      return toSocket(upgraded as unknown as Connection, address, { ...options, secureTransport: "on" });
    },
  };
}

export function connect(to: Address | string, options: Options = {}): object {
  const address = toAddress(to);
  const settings = { host: address.hostname, port: address.port, allowHalfOpen: options.allowHalfOpen };
  const connection = options.secureTransport === "on" ? tls.connect(settings) : net.connect(settings);
  return toSocket(connection as unknown as Connection, address, options);
}
