// What Request and Response share. A body stays the string or the bytes that it was
// given as, and the streams library is loaded only when somebody asks for a stream.
import { load } from "../core/native";
import type { Blob } from "./blob";
import { decodeUtf8, encodeUtf8, stripBom } from "./encoding";
import type { FormData } from "./form-data";
import type { Headers } from "./headers";
import { indexOfName, type PairList } from "./pairs";
import { type ByteSource, type Content, isWhole, type Payload } from "./payload";
import type { ReadableStream } from "./streams";
import { isSearchParams, serializeSearchParams } from "./url-search-params";
import {
  type Bytes,
  concatBytes,
  copyBytes,
  defineInterface,
  hasBrand,
  isBufferSource,
  isObject,
  toUSVString,
} from "./webidl";
import type * as bodyStreamsUnit from "./body-streams";
import type * as blobUnit from "./blob";
import type * as formEncodingUnit from "./form-encoding";

const bodyStreams = () => load<typeof bodyStreamsUnit>("web/body-streams");
const blobs = () => load<typeof blobUnit>("web/blob");
const forms = () => load<typeof formEncodingUnit>("web/form-encoding");

export function isBlob(value: unknown): value is Blob {
  return hasBrand("Blob", value);
}

export function isReadableStream(value: unknown): value is ReadableStream<Uint8Array> {
  return hasBrand("ReadableStream", value);
}

export function defaultContentType(headers: PairList, type: string): void {
  if (type !== "" && indexOfName(headers, "content-type") < 0) headers.push("content-type", type);
}

/** Converts what a user gave as a body, and adds the Content-Type that goes with it. */
export function extractContent(body: unknown, headers: PairList): Content {
  if (isObject(body)) {
    if (isBufferSource(body)) return copyBytes(body, "A body");
    if (isReadableStream(body)) {
      if (body.locked || bodyStreams().isDisturbed(body)) {
        throw new TypeError("A stream that is locked or has been read from cannot be a body");
      }
      return body;
    }
    if (isSearchParams(body)) {
      defaultContentType(headers, "application/x-www-form-urlencoded;charset=UTF-8");
      return serializeSearchParams(body);
    }
    if (isBlob(body)) {
      defaultContentType(headers, body.type);
      return blobs().blobBytes(body).slice();
    }
    if (hasBrand("FormData", body)) {
      const { bytes, type } = forms().encodeMultipart(body as FormData);
      defaultContentType(headers, type);
      return bytes;
    }
    if (Symbol.asyncIterator in body) return bodyStreams().streamOfIterable(body as AsyncIterable<unknown>);
  }
  defaultContentType(headers, "text/plain;charset=UTF-8");
  return `${body}`;
}

async function readAll(source: ByteSource): Promise<Bytes> {
  const chunks: Uint8Array[] = [];
  for (let chunk; (chunk = await source.read()) !== null;) chunks.push(chunk);
  return concatBytes(chunks);
}

function toBytes(payload: Payload): Bytes | Promise<Bytes> {
  if (typeof payload === "string") return encodeUtf8(payload);
  if (!isWhole(payload)) return readAll(payload);
  const bytes = (payload ?? new Uint8Array(0)) as Bytes;
  return bytes.length === bytes.buffer.byteLength ? bytes : bytes.slice();
}

function toText(payload: Payload): string | Promise<string> {
  if (!isWhole(payload)) return readAll(payload).then(toText);
  return stripBom(payload instanceof Uint8Array ? decodeUtf8(payload) : toUSVString(payload ?? ""));
}

let hasBody: (body: Body) => boolean;
/** Takes the body out, which leaves it used. */
let takePayload: (body: Body) => Payload;
let cloneContent: (body: Body) => Content;

export abstract class Body {
  #content: Content;
  #taken = false;

  abstract readonly headers: Headers;

  constructor(content: Content) {
    this.#content = content;
  }

  #requireUsable(): void {
    const content = this.#content;
    if (
      this.#taken ||
      (!isWhole(content) && isReadableStream(content) && (content.locked || bodyStreams().isDisturbed(content)))
    ) {
      throw new TypeError("The body has already been used; call clone() first to read it twice");
    }
  }

  #stream(): ReadableStream<Uint8Array> | null {
    const content = this.#content;
    if (content === null || isReadableStream(content)) return content;
    return (this.#content = this.#taken ? bodyStreams().spentStream() : bodyStreams().streamOf(content));
  }

  get body(): ReadableStream<Uint8Array> | null {
    return this.#stream();
  }

  get bodyUsed(): boolean {
    return this.#taken || (isReadableStream(this.#content) && bodyStreams().isDisturbed(this.#content));
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await toBytes(takePayload(this))).buffer;
  }

  async blob(): Promise<Blob> {
    return blobs().blobOfBody(await toBytes(takePayload(this)), this.headers.get("content-type"));
  }

  async bytes(): Promise<Bytes> {
    return toBytes(takePayload(this));
  }

  async formData(): Promise<FormData> {
    return forms().decodeForm(await toBytes(takePayload(this)), this.headers.get("content-type"));
  }

  async json(): Promise<unknown> {
    const text = toText(takePayload(this));
    return JSON.parse(typeof text === "string" ? text : await text);
  }

  async text(): Promise<string> {
    return toText(takePayload(this));
  }

  textStream(): ReadableStream<string> {
    return bodyStreams().textStreamOf(takePayload(this));
  }

  static {
    hasBody = (body) => body.#content !== null;
    takePayload = (body) => {
      const content = body.#content;
      if (content === null) return null;
      body.#requireUsable();
      body.#taken = true;
      if (typeof content !== "string" && isReadableStream(content)) return bodyStreams().payloadOf(content);
      body.#content = "";
      return content;
    };
    cloneContent = (body) => {
      body.#requireUsable();
      const content = body.#content;
      if (isWhole(content)) return content instanceof Uint8Array ? content.slice() : content;
      const [kept, copy] = (body.#stream() as ReadableStream<Uint8Array>).tee();
      body.#content = kept;
      return copy;
    };
  }
}

export { cloneContent, hasBody, takePayload };
defineInterface(Body, "Body");
