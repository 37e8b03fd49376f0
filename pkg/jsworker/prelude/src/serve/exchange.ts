// One request and its response. Its task lasts until the response is out and all that waitUntil got has settled.
import { describeThrown } from "../core/format";
import { load } from "../core/native";
import { writeLine } from "../core/output";
import { type HostStream, taskStream } from "../core/stream";
import { runAs, type Task } from "../core/task";
import { Timer } from "../core/timers";
import { type ByteSource, sourceOfWhole } from "../web/payload";
import { abortRequest, incomingRequest, type Request } from "../web/request";
import { isResponse, type Response, takeResponse } from "../web/response";
import { toResponse } from "./values";
import { web } from "./web";
import type * as websocketUnit from "./websocket";

export type Handler = (exchange: Exchange) => unknown;

/** A body of up to this many bytes or characters goes in one message with its head. */
const WHOLE_LIMIT = 64 << 10;
const CHUNK_LIMIT = 64 << 10;
const END_OF_BODY = "";
/** In place of a response, this and an error's text, which the gateway logs and keeps from the client. */
const THROWN = "!";
const THROWN_LIMIT = 16 << 10;

function incomingBody(stream: HostStream): ByteSource {
  return {
    async read() {
      const chunk = await stream.read().catch(() => new Uint8Array());
      if (chunk?.length === 0) throw new TypeError("The request's body was cut off");
      return chunk;
    },
    close() {}, // the stream also carries the response
  };
}

function isStillOpen(stream: HostStream): Promise<boolean> {
  return stream.drained().then(
    () => true,
    () => false,
  );
}

export class Exchange {
  readonly request: Request;
  readonly method: string;
  /** The client's address, as host:port. */
  readonly client: string;
  /** Which of a routed app's entry points is to answer; empty for the main one. */
  readonly entry: string;
  /** The response, and each promise of waitUntil. */
  private pending = 1;
  private readonly asksForSocket: boolean;
  private left = false;
  private source: ByteSource | undefined = undefined;
  private onanswered: (() => void) | undefined = undefined;

  constructor(
    private readonly task: Task,
    head: string,
    body: Uint8Array<ArrayBuffer> | undefined,
  ) {
    const afterMethod = head.indexOf("\n", 33);
    const afterURL = head.indexOf("\n", afterMethod + 1);
    const afterClient = head.indexOf("\n", afterURL + 1);
    const afterEntry = head.indexOf("\n", afterClient + 1);
    task.label = head.slice(1, 33);
    task.request = this;
    this.method = head.slice(33, afterMethod);
    this.client = head.slice(afterURL + 1, afterClient);
    this.entry = head.slice(afterClient + 1, afterEntry);
    this.asksForSocket = head[0] === "^";
    const content =
      head[0] === "~" ? incomingBody(taskStream(task)) : head[0] === "=" ? (body ?? new Uint8Array()) : null;
    this.request = incomingRequest(
      this.method,
      head.slice(afterMethod + 1, afterURL),
      head.slice(afterEntry + 1),
      content,
    );
    task.oncancel = () => this.leave();
  }

  run(handler: Handler): void {
    try {
      const result = handler(this);
      if (isResponse(result)) this.send(result);
      else void this.sendLater(result);
    } catch (error) {
      this.sendThrown(error);
    }
  }

  waitUntil(promise: unknown): void {
    this.pending++;
    void Promise.resolve(promise)
      .catch((error: unknown) => writeLine("error", `Uncaught (in waitUntil) ${describeThrown(error)}`, this.task))
      .then(() => this.release());
  }

  /** Resolves when the response has been handed over in full. Call it once. */
  answered(): Promise<void> {
    return new Promise((resolve) => (this.onanswered = resolve));
  }

  sendError(status: number, error: string): void {
    this.sendLast(`${status}=\n\ncontent-type\napplication/json\n\n`, JSON.stringify({ error }));
  }

  private async sendLater(result: unknown): Promise<void> {
    try {
      const value = await result;
      this.send(isResponse(value) ? value : await toResponse(value));
    } catch (error) {
      this.sendThrown(error);
    }
  }

  private sendThrown(error: unknown): void {
    this.sendLast(THROWN, `Uncaught ${describeThrown(error).slice(0, THROWN_LIMIT)}`);
  }

  private send(response: Response): void {
    const { status, statusText, headers, body } = takeResponse(response);
    if (status < 200 && status !== 101) throw new TypeError(`A response with status ${status} cannot be sent`);
    let rest = `\n${statusText}\n`;
    for (let i = 0; i < headers.length; i++) rest += `${headers[i]}\n`;
    rest += "\n";
    if (status === 101) return this.sendSocket(`101^${rest}`, response.webSocket);
    if (body === null) return this.sendLast(`${status}=${rest}`, undefined);
    if (typeof body !== "string" && !ArrayBuffer.isView(body)) return void this.sendStream(`${status}~${rest}`, body);
    if (body.length <= WHOLE_LIMIT) return this.sendLast(`${status}=${rest}`, body);
    const bytes = typeof body === "string" ? new web.TextEncoder().encode(body) : body;
    void this.sendStream(`${status}~${bytes.length}${rest}`, sourceOfWhole(bytes));
  }

  private sendSocket(head: string, webSocket: unknown): void {
    if (!this.asksForSocket) throw new TypeError("A WebSocket can only answer a GET with `Upgrade: websocket`");
    const connection = load<typeof websocketUnit>("serve/websocket").connectionOf(webSocket);
    taskStream(this.task).write(head);
    void connection.run(this.task, (work) => this.waitUntil(work)).then(() => this.sendLast(END_OF_BODY, undefined));
  }

  private async sendStream(head: string, source: ByteSource): Promise<void> {
    const stream = taskStream(this.task);
    this.source = source;
    try {
      if (!stream.write(head)) await stream.drained();
      for (let chunk; !this.left && (chunk = await source.read());) {
        for (let at = 0; at < chunk.length; at += CHUNK_LIMIT) {
          if (!stream.write(chunk.length <= CHUNK_LIMIT ? chunk : chunk.subarray(at, at + CHUNK_LIMIT))) {
            await stream.drained();
          }
        }
      }
    } catch (error) {
      // Unless the host has closed the stream, it is the body that failed.
      const bodyFailed = !this.left && (await isStillOpen(stream));
      if (bodyFailed) return this.task.fail(describeThrown(error));
      this.leave();
    }
    if (this.left) this.cancelSource();
    this.source = undefined;
    this.sendLast(END_OF_BODY, undefined);
  }

  private sendLast(message: string, more: string | Uint8Array | undefined): void {
    if (this.pending === 1 && !this.left && !this.onanswered) return this.task.finish(message, more);
    if (!this.left) taskStream(this.task).write(message, more);
    this.task.oncancel = () => {};
    this.onanswered?.();
    // A turn of the event loop lets listeners and a stream's cancel run, and call waitUntil.
    runAs(this.task, undefined, () => new Timer(() => this.release(), 0));
  }

  private release(): void {
    this.pending--;
    if (this.pending === 0) this.task.finish();
  }

  private leave(): void {
    if (this.left) return;
    this.left = true;
    abortRequest(this.request);
    this.cancelSource();
  }

  private cancelSource(): void {
    const source = this.source;
    this.source = undefined;
    source?.close(new web.DOMException("The client has left", "AbortError"));
  }
}
