import { load } from "../core/native";
import { decodeUtf8, encodeUtf8, stripBom } from "./encoding";
import { extractMediaType, serializeMediaType } from "./mime";
import type { ByteSource } from "./payload";
import type { ReadableStream } from "./streams";
import {
  type BufferSource,
  type Bytes,
  concatBytes,
  defineInterface,
  isBufferSource,
  isObject,
  registerBrand,
  requireArguments,
  toDictionary,
  toEnum,
  toLongLong,
  toSequence,
  toUSVString,
  viewBytes,
} from "./webidl";
import type * as bodyStreamsUnit from "./body-streams";

const STREAM_CHUNK = 64 << 10;

type BlobOptions = Partial<Record<"type" | "endings" | "lastModified", unknown>>;

const bodyStreams = () => load<typeof bodyStreamsUnit>("web/body-streams");

function sourceOf(bytes: Bytes): ByteSource {
  let offset = 0;
  return {
    read: async () => (offset < bytes.length ? bytes.slice(offset, (offset += STREAM_CHUNK)) : null),
    close() {},
  };
}

function toType(value: unknown): string {
  const type = value === undefined ? "" : `${value}`;
  return /[^ -~]/.test(type) ? "" : type.toLowerCase();
}

function toOffset(value: unknown): number {
  const number = +(value as number) || 0;
  // [Clamp] rounds a half to the even side.
  return Math.abs(number % 1) === 0.5 ? 2 * Math.round(number / 2) : Math.round(number);
}

let isBlob: (value: unknown) => value is Blob;
/** A blob's own bytes, which must never change or reach user code. */
let blobBytes: (blob: Blob) => Bytes;
let fill: <T extends Blob>(blob: T, bytes: Bytes) => T;

function toParts(parts: unknown): (BufferSource | string)[] {
  return toSequence(parts, "The parts of a Blob", (part) =>
    isBlob(part) ? blobBytes(part) : isBufferSource(part) ? part : `${part}`,
  );
}

export class Blob {
  #bytes: Bytes;
  readonly #type: string;

  constructor(parts: unknown = [], options: BlobOptions | undefined = undefined) {
    const items = toParts(parts);
    const { endings = "transparent", type } = toDictionary(options, "The options of a Blob");
    const native = toEnum(endings, ["transparent", "native"], "endings") === "native";
    this.#type = toType(type);
    this.#bytes = concatBytes(
      items.map((item) =>
        typeof item === "string" ? encodeUtf8(native ? item.replace(/\r\n?/g, "\n") : item) : viewBytes(item, "A part"),
      ),
    );
  }

  get size(): number {
    return this.#bytes.length;
  }

  get type(): string {
    return this.#type;
  }

  slice(start: unknown = 0, end: unknown = Infinity, type: unknown = ""): Blob {
    return blobOf(this.#bytes.subarray(toOffset(start), toOffset(end)), `${type}`);
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return this.#bytes.slice().buffer;
  }

  async bytes(): Promise<Bytes> {
    return this.#bytes.slice();
  }

  async text(): Promise<string> {
    return stripBom(decodeUtf8(this.#bytes));
  }

  stream(): ReadableStream<Uint8Array> {
    return bodyStreams().streamOf(sourceOf(this.#bytes));
  }

  textStream(): ReadableStream<string> {
    return bodyStreams().textStreamOf(sourceOf(this.#bytes));
  }

  static {
    isBlob = (value): value is Blob => isObject(value) && #bytes in value;
    blobBytes = (blob) => blob.#bytes;
    fill = (blob, bytes) => {
      blob.#bytes = bytes;
      return blob;
    };
  }
}

export class File extends Blob {
  readonly #name: string;
  readonly #lastModified: number;

  constructor(parts: unknown, name: unknown, options: BlobOptions | undefined = undefined) {
    requireArguments(arguments.length, 2, "File");
    const items = toParts(parts);
    const text = toUSVString(name);
    super(items, options);
    const lastModified = options?.lastModified;
    this.#name = text;
    this.#lastModified = lastModified === undefined ? Date.now() : toLongLong(lastModified);
  }

  get name(): string {
    return this.#name;
  }

  get lastModified(): number {
    return this.#lastModified;
  }
}

/** Makes a blob that shares these bytes. */
export function blobOf(bytes: Bytes, type: string): Blob {
  return fill(new Blob([], { type }), bytes);
}

export function fileOf(bytes: Bytes, name: string, type: string, lastModified?: number): File {
  return fill(new File([], name, { type, lastModified }), bytes);
}

export function blobOfBody(bytes: Bytes, contentType: string | null): Blob {
  const type = extractMediaType(contentType);
  return blobOf(bytes, type ? serializeMediaType(type) : "");
}

export { blobBytes, isBlob };
registerBrand("Blob", isBlob);
defineInterface(Blob, "Blob", ["size", "type"]);
defineInterface(File, "File", ["name", "size", "type", "lastModified"]);
