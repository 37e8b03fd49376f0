// Writes a response as HTTP/1.1 to a socket that the program supplied, as adapters for other hosts do.
import { toEntries, type PairList } from "../web/pairs";
import { adopt } from "./buffer";
import type { ResponseBody } from "./http-response-body";

export interface Wire {
  write(data: string | Uint8Array, encoding?: string, done?: () => void): unknown;
}

export interface Head {
  statusLine: string;
  headers: PairList;
  sendDate: boolean;
  /** Whether the client understands a body in chunks. */
  mayChunk: boolean;
}

const LAST_CHUNK = "0\r\n\r\n";

function sendChunk(wire: Wire, bytes: Uint8Array, chunked: boolean, done?: () => void): void {
  if (chunked) wire.write(`${bytes.length.toString(16)}\r\n`);
  wire.write(adopt(bytes), undefined, done);
  if (chunked) wire.write("\r\n");
}

/** Reading the body's end makes the response finish on the next tick, by when the last chunk is written. */
async function pump(wire: Wire, body: ResponseBody, chunked: boolean): Promise<void> {
  for (let bytes = await body.read(); bytes; bytes = await body.read()) {
    const chunk = bytes;
    await new Promise<void>((done) => sendChunk(wire, chunk, chunked, done));
  }
  if (chunked) wire.write(LAST_CHUNK);
}

export function writeResponse(wire: Wire, head: Head, content: Uint8Array | ResponseBody | null): void {
  const headers = new Map<string, string>();
  const lines = toEntries(head.headers).map(([name, value]) => {
    headers.set(name.toLowerCase(), value);
    return `${name}: ${value}\r\n`;
  });
  if (head.sendDate && !headers.has("date")) lines.push(`Date: ${new Date().toUTCString()}\r\n`);
  const isFramed = headers.has("content-length") || headers.has("transfer-encoding");
  const needsFraming = head.mayChunk && content !== null && !isFramed;
  const whole = content instanceof Uint8Array;
  if (needsFraming) lines.push(whole ? `Content-Length: ${content.length}\r\n` : "Transfer-Encoding: chunked\r\n");
  wire.write(`${head.statusLine}${lines.join("")}\r\n`, "latin1");
  const chunked = (needsFraming && !whole) || /\bchunked\b/i.test(headers.get("transfer-encoding") ?? "");
  if (content === null) return;
  // A body fails only when its response is destroyed, which the program hears of.
  if (!whole) return void pump(wire, content, chunked).catch(() => {});
  if (content.length > 0) sendChunk(wire, content, chunked);
  if (chunked) wire.write(LAST_CHUNK);
}
