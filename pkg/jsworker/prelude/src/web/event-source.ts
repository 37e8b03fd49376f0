import { Timer } from "../core/timers";
import { AbortController } from "./abort";
import { takePayload } from "./body";
import { type ByteSource, isWhole } from "./payload";
import { DOMException } from "./dom-exception";
import { encodeUtf8, TextDecoder } from "./encoding";
import { ErrorEvent, MessageEvent } from "./event-types";
import { defineEventHandlers, Event, EventTarget, fire } from "./events";
import { fetch } from "./fetch";
import { parseMediaType } from "./mime";
import { normalizeUrl, URL } from "./url";
import { defineConstants, defineInterface, requireArguments } from "./webidl";

const CONNECTING = 0;
const OPEN = 1;
const CLOSED = 2;

// The host's refusals, which trying again cannot change.
const FINAL_CODES = new Set(["EACCES", "EMFILE", "ENOSYS", "ERR_EGRESS_LIMIT"]);

async function* linesOf(body: ByteSource | Uint8Array): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  const whole = body instanceof Uint8Array ? [body] : undefined;
  let partial = "";
  let afterReturn = false;
  for (let chunk; (chunk = whole ? whole.pop() : await (body as ByteSource).read());) {
    const text = decoder.decode(chunk, { stream: true });
    if (text === "") continue;
    const lines = (afterReturn && text.startsWith("\n") ? text.slice(1) : text).split(/\r\n?|\n/);
    afterReturn = text.endsWith("\r");
    lines[0] = partial + lines[0];
    partial = lines.pop() as string;
    yield* lines;
  }
}

export class EventSource extends EventTarget {
  readonly #url: string;
  readonly #withCredentials: boolean;
  readonly #controller = new AbortController();
  #state = CONNECTING;
  #lastId = "";
  #retryMs = 3000;
  #retry: Timer | undefined;

  constructor(url: unknown, init: { withCredentials?: unknown } | undefined = undefined) {
    requireArguments(arguments.length, 1, "EventSource");
    super();
    const href = normalizeUrl(`${url}`);
    if (href === undefined) throw new DOMException(`Invalid URL: '${url}'`, "SyntaxError");
    this.#url = href;
    this.#withCredentials = Boolean(init?.withCredentials);
    void this.#connect();
  }

  async #connect(): Promise<void> {
    const headers = [["accept", "text/event-stream"]];
    if (this.#lastId) {
      headers.push([
        "last-event-id",
        Array.from(encodeUtf8(this.#lastId), (byte) => String.fromCharCode(byte)).join(""),
      ]);
    }
    try {
      const response = await fetch(this.#url, { headers, cache: "no-store", signal: this.#controller.signal });
      if (response.status !== 200) return this.#lost(`The server answered with status ${response.status}`, false);
      if (parseMediaType(response.headers.get("content-type"))?.essence !== "text/event-stream") {
        return this.#lost("The response is not text/event-stream", false);
      }
      if (this.#state === CLOSED) return;
      this.#state = OPEN;
      fire(this, new Event("open"));
      const body = takePayload(response);
      await this.#listen(body as ByteSource | Uint8Array, new URL(response.url).origin);
      this.#lost("The server ended the stream", !isWhole(body));
    } catch (error) {
      const { message, code, cause } = error as Error & { code: string };
      this.#lost(message, cause !== undefined && !FINAL_CODES.has(code));
    }
  }

  async #listen(body: ByteSource | Uint8Array, origin: string): Promise<void> {
    let type = "";
    let data: string[] = [];
    let id = this.#lastId;
    for await (const line of linesOf(body)) {
      if (this.#state === CLOSED) return;
      const [field] = line.split(":", 1);
      const value = line.slice(field.length + (line[field.length + 1] === " " ? 2 : 1));
      if (field === "event") type = value;
      else if (field === "data") data.push(value);
      else if (field === "id" && !value.includes("\0")) id = value;
      else if (field === "retry" && /^\d+$/.test(value)) this.#retryMs = Math.min(Number(value), 2 ** 31 - 1);
      if (line !== "") continue;
      this.#lastId = id;
      if (data.length > 0) {
        fire(this, new MessageEvent(type || "message", { data: data.join("\n"), origin, lastEventId: id }));
      }
      type = "";
      data = [];
    }
  }

  #lost(message: string, reconnect: boolean): void {
    if (this.#state === CLOSED) return;
    if (reconnect) {
      this.#state = CONNECTING;
      this.#retry = new Timer(() => void this.#connect(), this.#retryMs);
    } else {
      this.close();
    }
    fire(this, new ErrorEvent("error", { message }));
  }

  get url(): string {
    return this.#url;
  }

  get withCredentials(): boolean {
    return this.#withCredentials;
  }

  get readyState(): number {
    return this.#state;
  }

  close(): void {
    this.#state = CLOSED;
    this.#retry?.stop();
    this.#controller.abort();
  }
}

defineEventHandlers(EventSource, ["open", "message", "error"]);
defineInterface(EventSource, "EventSource", ["url", "readyState"]);
defineConstants(EventSource, { CONNECTING, OPEN, CLOSED });
