// WebSocket servers, in the two ways that functions are written: Cloudflare's WebSocketPair and Deno.upgradeWebSocket.
import { blobBytes, blobOf, isBlob } from "../web/blob";
import { DOMException } from "../web/dom-exception";
import { encodeUtf8 } from "../web/encoding";
import { CloseEvent, ErrorEvent, MessageEvent } from "../web/event-types";
import { Event, EventTarget, fire, fireForResults } from "../web/events";
import { Response } from "../web/response";
import { type Bytes, copyBytes, INTERNAL, isBufferSource, isObject, requireArguments } from "../web/webidl";
import { WebSocket } from "../web/websocket";
import { ABNORMAL, type Closure, Connection } from "./socket-connection";

const CONNECTING = 0;
const OPEN = 1;
const CLOSING = 2;
const CLOSED = 3;

const NO_STATUS = 1005;
const MAX_REASON = 123;

/** Which codes RFC 6455 lets a server send. */
function isSendable(code: number): boolean {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
}

let link: (a: ServerSocket, b: ServerSocket) => void;
let acceptOnOpen: (socket: ServerSocket, url: string, protocol: string) => void;
/** Returns the connection that a response's `webSocket` stands for. */
export let connectionOf: (returned: unknown) => Connection;

/** One end of a pair. The function accepts one, and the other stands for the client in the response. */
export class ServerSocket extends EventTarget {
  #other: ServerSocket | undefined;
  #connection: Connection | undefined;
  #connecting = false;
  #url: string | null = null;
  #protocol = "";
  #binaryType = "arraybuffer";

  constructor(key: unknown) {
    if (key !== INTERNAL) throw new TypeError("Illegal constructor");
    super();
  }

  accept(): void {
    if (this.#other && this.#other.#connection) {
      throw new TypeError("Only one end of a WebSocketPair can be accepted; return the other in a Response");
    }
    this.#connection ??= new Connection({
      open: () => this.#opened(),
      message: (data) => fireForResults(this, new MessageEvent("message", { data: this.#toData(data) })),
      close: (closure) => this.#closed(closure),
    });
  }

  #opened(): unknown[] {
    if (!this.#connecting) return [];
    this.#connecting = false;
    return fireForResults(this, new Event("open"));
  }

  #toData(data: string | Bytes): unknown {
    if (typeof data === "string") return data;
    return this.#binaryType === "blob" ? blobOf(data, "") : data.buffer;
  }

  #closed(closure: Closure): unknown[] {
    const wasClean = closure.code !== ABNORMAL;
    if (!wasClean) {
      const error = new Error("The WebSocket's connection was lost");
      fire(this, new ErrorEvent("error", { error, message: error.message }));
    }
    return fireForResults(this, new CloseEvent("close", { ...closure, wasClean }));
  }

  #accepted(method: string): Connection {
    if (!this.#connection) throw new TypeError(`Call accept() on a WebSocket before ${method}()`);
    return this.#connection;
  }

  get url(): string | null {
    return this.#url;
  }

  get readyState(): number {
    if (this.#connection?.closing) return this.#connection.closed ? CLOSED : CLOSING;
    return this.#connecting ? CONNECTING : OPEN;
  }

  get bufferedAmount(): number {
    return this.#connection?.outbox.buffered ?? 0;
  }

  get protocol(): string {
    return this.#protocol;
  }

  get binaryType(): string {
    return this.#binaryType;
  }

  set binaryType(value: unknown) {
    if (value === "blob" || value === "arraybuffer") this.#binaryType = value;
  }

  /** What is sent on a closed socket is dropped, so that one client's leaving does not break a broadcast. */
  send(data: unknown): void {
    requireArguments(arguments.length, 1, "WebSocket.send");
    const connection = this.#accepted("send");
    if (this.readyState === CONNECTING) {
      throw new DOMException("The WebSocket is still connecting; wait for its open event", "InvalidStateError");
    }
    if (connection.closing) return;
    if (isBlob(data)) connection.outbox.add("B", blobBytes(data));
    else if (isBufferSource(data)) connection.outbox.add("B", copyBytes(data, "A message"));
    else connection.outbox.addText(`${data}`);
  }

  /** A close listener may repeat its event's code here, whatever that is. */
  close(code: unknown = undefined, reason: unknown = ""): void {
    const connection = this.#accepted("close");
    if (connection.closing) return;
    const text = `${reason}`;
    const asked = Number(code ?? (text ? 1000 : NO_STATUS));
    const status = asked === ABNORMAL ? 1011 : asked; // as when another socket's end is passed on
    if (status !== NO_STATUS && !(Number.isInteger(status) && isSendable(status))) {
      throw new DOMException(`${code} is not a close code that a server can send`, "InvalidAccessError");
    }
    if (encodeUtf8(text).length > MAX_REASON) {
      throw new DOMException(`A close reason can be at most ${MAX_REASON} bytes long`, "SyntaxError");
    }
    connection.close({ code: status, reason: text });
  }

  static {
    link = (a, b) => {
      a.#other = b;
      b.#other = a;
    };
    acceptOnOpen = (socket, url, protocol) => {
      socket.accept();
      socket.#connecting = true;
      socket.#url = url;
      socket.#protocol = protocol;
    };
    connectionOf = (returned) => {
      const kept = isObject(returned) && #other in returned ? returned.#other : undefined;
      const connection = kept && kept.#connection;
      if (connection && !connection.task) return connection;
      throw new TypeError("A response's webSocket must be one end of a new WebSocketPair, whose other is accepted");
    };
  }
}

// It is a WebSocket, with that class's constants and `onmessage`, though it shares none of the client's state.
Object.setPrototypeOf(ServerSocket.prototype, WebSocket.prototype);
Object.defineProperty(ServerSocket.prototype, "constructor", { value: WebSocket });

export class WebSocketPair {
  readonly 0 = new ServerSocket(INTERNAL);
  readonly 1 = new ServerSocket(INTERNAL);

  constructor() {
    link(this[0], this[1]);
  }

  *[Symbol.iterator](): Iterator<object> {
    yield this[0];
    yield this[1];
  }
}

interface UpgradeRequest {
  url: string;
  headers: { get(name: string): string | null };
}

export function upgradeWebSocket(request: UpgradeRequest, options?: { protocol?: string }): object {
  const listed = (name: string): string[] => (request.headers.get(name) ?? "").split(",").map((item) => item.trim());
  if (!listed("upgrade").some((item) => item.toLowerCase() === "websocket")) {
    throw new TypeError("Invalid Header: 'upgrade' header must contain 'websocket'");
  }
  const protocol = options?.protocol ?? "";
  if (protocol && !listed("sec-websocket-protocol").includes(protocol)) {
    throw new TypeError(`Protocol '${protocol}' not in the request's protocol list (non negotiable)`);
  }
  const { 0: webSocket, 1: socket } = new WebSocketPair();
  acceptOnOpen(socket, request.url.replace(/^http/, "ws"), protocol);
  const headers = protocol ? { "sec-websocket-protocol": protocol } : {};
  return { socket, response: new Response(null, { status: 101, headers, webSocket }) };
}
