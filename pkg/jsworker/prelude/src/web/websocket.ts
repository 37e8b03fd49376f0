// The WebSocket client. The host holds the connection: see internal/js/netservice/websocket.go.
import type { HostStream } from "../core/stream";
import { inBackground } from "../core/background";
import { blobBytes, blobOf, isBlob } from "./blob";
import { DOMException, QuotaExceededError } from "./dom-exception";
import { decodeUtf8, encodeUtf8 } from "./encoding";
import { CloseEvent, ErrorEvent, MessageEvent } from "./event-types";
import { defineEventHandlers, Event, EventTarget, fire } from "./events";
import { withoutCredentials } from "./fetch";
import { callHost, networkError } from "./fetch-exchange";
import { isToken, toHeaderList } from "./headers";
import { USER_AGENT } from "./navigator";
import { indexOfName, type PairList } from "./pairs";
import { URL } from "./url";
import {
  concatBytes,
  copyBytes,
  defineConstants,
  defineInterface,
  isBufferSource,
  isIterable,
  isObject,
  requireArguments,
} from "./webidl";

const CONNECTING = 0;
const OPEN = 1;
const CLOSING = 2;
const CLOSED = 3;

const NO_STATUS = 1005;
const ABNORMAL = 1006;
const MAX_OPEN = 128;
const MAX_REASON = 123;
const PIECE = 64 << 10;

// The first byte of each message with the host. In lower case, more pieces follow.
type Kind = "T" | "B" | "C";

interface Closure {
  code: number;
  reason: string;
}

const opened = new Set<WebSocket>();

function toUrl(value: unknown): URL {
  const url = URL.parse(`${value}`);
  if (url?.protocol === "http:" || url?.protocol === "https:") url.protocol = url.protocol.replace("http", "ws");
  if (url?.protocol !== "ws:" && url?.protocol !== "wss:") {
    throw new DOMException(`A WebSocket needs a ws: or wss: URL, not '${value}'`, "SyntaxError");
  }
  if (url.href.includes("#")) throw new DOMException("The URL of a WebSocket cannot have a fragment", "SyntaxError");
  return url;
}

/** Like Node and Deno, takes `{ protocols, headers }` as well as the protocols alone. */
function toOptions(value: unknown): { protocols: string[]; headers: PairList } {
  const { protocols = [], headers = [] }: { protocols?: unknown; headers?: unknown } =
    isObject(value) && !isIterable(value) ? value : { protocols: value };
  const names = isIterable(protocols) ? Array.from(protocols, String) : [`${protocols}`];
  if (!names.every(isToken) || new Set(names.map((name) => name.toLowerCase())).size < names.length) {
    throw new DOMException("The protocols of a WebSocket must be distinct tokens", "SyntaxError");
  }
  return { protocols: names, headers: toHeaderList(headers) };
}

export class WebSocket extends EventTarget {
  readonly #url: string;
  readonly #stream: HostStream;
  readonly #outbox: { kind: Kind; bytes: Uint8Array }[] = [];
  #state = CONNECTING;
  #protocol = "";
  #binaryType = "blob";
  #buffered = 0;

  constructor(url: unknown, options: unknown = undefined) {
    requireArguments(arguments.length, 1, "WebSocket");
    super();
    const target = toUrl(url);
    const { protocols, headers } = toOptions(options);
    if (opened.size >= MAX_OPEN) {
      throw new QuotaExceededError(`At most ${MAX_OPEN} WebSockets can be open at once; close one first`);
    }
    this.#url = target.href;
    if (indexOfName(headers, "user-agent") < 0) headers.push("user-agent", USER_AGENT);
    this.#stream = callHost("websocket", { url: withoutCredentials(target, headers), protocols, headers });
    opened.add(this);
    this.#stream.onlost = (why) => {
      opened.delete(this);
      const error = new TypeError(`The WebSocket was closed, because ${why}`);
      inBackground(() => this.#closed({ code: ABNORMAL, reason: "" }, error));
    };
    this.#run(target.origin).then(
      (closure) => this.#closed(closure, undefined),
      (error: unknown) => this.#closed({ code: ABNORMAL, reason: "" }, networkError(error)),
    );
  }

  async #run(origin: string): Promise<Closure> {
    const protocol = await this.#stream.readText();
    if (this.#state !== CONNECTING || protocol === null) {
      throw new Error("The WebSocket was closed before it had connected");
    }
    this.#protocol = protocol;
    this.#state = OPEN;
    fire(this, new Event("open"));
    const pieces: Uint8Array[] = [];
    for (let message; (message = await this.#stream.read());) {
      const kind = String.fromCharCode(message[0]);
      pieces.push(message.subarray(1));
      if (kind !== kind.toUpperCase()) continue;
      const bytes = concatBytes(pieces.splice(0));
      if (kind === "C") return JSON.parse(decodeUtf8(bytes)) as Closure;
      if (this.#state !== OPEN) continue;
      const data = kind === "T" ? decodeUtf8(bytes) : this.#binaryType === "blob" ? blobOf(bytes, "") : bytes.buffer;
      fire(this, new MessageEvent("message", { data, origin }));
    }
    throw new Error("The WebSocket's connection was lost");
  }

  #closed(closure: Closure, error: Error | undefined): void {
    if (this.#state === CLOSED) return;
    this.#state = CLOSED;
    this.#stream.close();
    opened.delete(this);
    if (error) fire(this, new ErrorEvent("error", { error, message: error.message }));
    fire(this, new CloseEvent("close", { ...closure, wasClean: !error }));
  }

  #enqueue(kind: Kind, bytes: Uint8Array): void {
    // A failure to write is also one to read, which reports it.
    if (this.#outbox.push({ kind, bytes }) === 1) this.#flush().catch(() => this.#outbox.splice(0));
  }

  async #flush(): Promise<void> {
    for (; this.#outbox.length > 0; this.#outbox.shift()) {
      const { kind, bytes } = this.#outbox[0];
      let offset = 0;
      do {
        const piece = bytes.subarray(offset, (offset += PIECE));
        if (!this.#stream.write(offset < bytes.length ? kind.toLowerCase() : kind, piece)) await this.#stream.drained();
        if (kind !== "C") this.#buffered -= piece.length;
      } while (offset < bytes.length);
    }
  }

  get url(): string {
    return this.#url;
  }

  get readyState(): number {
    // A socket kept in a module's state closes, with no event, when its request ends.
    return opened.has(this) ? this.#state : CLOSED;
  }

  get bufferedAmount(): number {
    return this.#buffered;
  }

  get protocol(): string {
    return this.#protocol;
  }

  get extensions(): string {
    return "";
  }

  get binaryType(): string {
    return this.#binaryType;
  }

  set binaryType(value: unknown) {
    const type = `${value}`;
    if (type === "blob" || type === "arraybuffer") this.#binaryType = type;
  }

  send(data: unknown): void {
    requireArguments(arguments.length, 1, "WebSocket.send");
    if (this.#state === CONNECTING) {
      throw new DOMException("The WebSocket is still connecting; wait for its open event", "InvalidStateError");
    }
    const binary = isBlob(data) ? blobBytes(data) : isBufferSource(data) ? copyBytes(data, "A message") : undefined;
    const bytes = binary ?? encodeUtf8(`${data}`);
    this.#buffered += bytes.length;
    if (this.readyState === OPEN) this.#enqueue(binary ? "B" : "T", bytes);
  }

  close(code: unknown = undefined, reason: unknown = ""): void {
    const text = `${reason}`;
    const status = code === undefined ? (text ? 1000 : NO_STATUS) : Math.round(Number(code));
    if (code !== undefined && status !== 1000 && !(status >= 3000 && status <= 4999)) {
      throw new DOMException(`A close code must be 1000, or from 3000 to 4999, not ${code}`, "InvalidAccessError");
    }
    if (encodeUtf8(text).length > MAX_REASON) {
      throw new DOMException(`A close reason can be at most ${MAX_REASON} bytes long`, "SyntaxError");
    }
    if (this.#state === CONNECTING) this.#stream.close();
    if (this.#state === OPEN) this.#enqueue("C", encodeUtf8(JSON.stringify({ code: status, reason: text })));
    this.#state = Math.max(this.#state, CLOSING);
  }
}

defineEventHandlers(WebSocket, ["open", "message", "error", "close"]);
defineInterface(WebSocket, "WebSocket", ["url", "readyState", "protocol", "binaryType"]);
defineConstants(WebSocket, { CONNECTING, OPEN, CLOSING, CLOSED });
