import { load } from "../core/native";
import { op } from "../core/ops";
import { type Bytes, concatBytes, defineInterface, requireArguments, toDictionary, viewBytes } from "./webidl";
import type * as multiByteUnit from "./multi-byte";

const encode = op<(text: string) => Bytes>("text.encode");
const decode = op<(bytes: Uint8Array, fatal: boolean) => string>("text.decodeUTF8");
const encodingOf = op<(label: string) => string | undefined>("text.encodingOf");
const decodeLegacy =
  op<(encoding: string, bytes: Uint8Array, fatal: boolean, stream: boolean) => string>("text.decodeLegacy");

const MULTI_BYTE = ["big5", "euc-jp", "euc-kr", "gb18030", "gbk", "iso-2022-jp", "shift_jis"];

// V8 keeps a typed array of up to this size in its heap, which is far cheaper than an op's result.
const SMALL = 64;

export function encodeUtf8(text: string): Bytes {
  if (text.length > SMALL) return encode(text);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    if (unit > 0x7f) return encode(text);
    bytes[i] = unit;
  }
  return bytes;
}

/** Replaces what is malformed, and keeps a byte order mark. */
export function decodeUtf8(bytes: Uint8Array): string {
  return decode(bytes, false);
}

export function stripBom(text: string): string {
  return text.charCodeAt(0) === 0xfeff ? text.slice(1) : text;
}

const isContinuation = (byte: number): boolean => (byte & 0xc0) === 0x80;

/** How many bytes at the end are the valid start of a character. */
function unfinishedUtf8(bytes: Uint8Array): number {
  for (let held = 1; held <= 3 && held <= bytes.length; held++) {
    const lead = bytes[bytes.length - held];
    if (isContinuation(lead)) continue;
    if (lead < 0xc2 || lead > 0xf4 || held >= (lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4)) return 0;
    const second = bytes[bytes.length - held + 1];
    const outOfRange =
      (lead === 0xe0 && second < 0xa0) ||
      (lead === 0xed && second > 0x9f) ||
      (lead === 0xf0 && second < 0x90) ||
      (lead === 0xf4 && second > 0x8f);
    return outOfRange ? 0 : held;
  }
  return 0;
}

export class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(input: unknown = ""): Bytes {
    return encodeUtf8(`${input}`);
  }

  encodeInto(source: unknown, destination: Uint8Array): { read: number; written: number } {
    requireArguments(arguments.length, 2, "TextEncoder.encodeInto");
    if (!(destination instanceof Uint8Array)) throw new TypeError("The destination of encodeInto must be a Uint8Array");
    // One unit more than can fit, so that a surrogate pair that is cut here is not written.
    const bytes = encodeUtf8(`${source}`.slice(0, destination.length + 1));
    let written = Math.min(bytes.length, destination.length);
    while (written < bytes.length && isContinuation(bytes[written])) written--;
    let read = 0;
    for (let i = 0; i < written; i++) if (!isContinuation(bytes[i])) read += bytes[i] >= 0xf0 ? 2 : 1;
    if (written > 0) destination.set(written < bytes.length ? bytes.subarray(0, written) : bytes);
    return { read, written };
  }
}

export interface TextDecoderOptions {
  fatal: boolean;
  ignoreBOM: boolean;
}

export class TextDecoder {
  readonly #encoding: string;
  readonly #fatal: boolean;
  readonly #ignoreBOM: boolean;
  #pending: Uint8Array | undefined;
  #started = false;
  readonly #multiByte: multiByteUnit.Decode | undefined;

  constructor(label: unknown = "utf-8", options?: Partial<TextDecoderOptions>) {
    const name = `${label}`;
    const { fatal, ignoreBOM } = toDictionary(options, "The options of TextDecoder");
    const encoding = name === "utf-8" || name === "utf8" ? "utf-8" : encodingOf(name);
    if (encoding === undefined) {
      const code = "ERR_ENCODING_NOT_SUPPORTED";
      throw Object.assign(new RangeError(`The encoding "${name}" is not supported`), { code });
    }
    this.#encoding = encoding;
    this.#fatal = Boolean(fatal);
    this.#ignoreBOM = Boolean(ignoreBOM);
    if (encoding !== "utf-8" && MULTI_BYTE.includes(encoding)) {
      this.#multiByte = load<typeof multiByteUnit>("web/multi-byte").multiByteDecoder(encoding, this.#fatal);
    }
  }

  get encoding(): string {
    return this.#encoding;
  }

  get fatal(): boolean {
    return this.#fatal;
  }

  get ignoreBOM(): boolean {
    return this.#ignoreBOM;
  }

  decode(input: unknown = undefined, options?: { stream?: boolean }): string {
    const stream = Boolean(toDictionary(options, "The options of decode").stream);
    let bytes =
      input instanceof Uint8Array
        ? input
        : input === undefined
          ? new Uint8Array(0)
          : viewBytes(input, "The input of decode");
    if (this.#multiByte) return this.#multiByte(bytes, stream);
    if (this.#pending) bytes = concatBytes([this.#pending, bytes]);
    const started = this.#started;
    this.#pending = undefined;
    this.#started &&= stream;

    let text: string;
    let held: number;
    if (this.#encoding === "utf-8") {
      held = stream ? unfinishedUtf8(bytes) : 0;
      text = decode(held > 0 ? bytes.subarray(0, -held) : bytes, this.#fatal);
    } else {
      const result = decodeLegacy(this.#encoding, bytes, this.#fatal, stream);
      const space = result.indexOf(" ");
      held = Number(result.slice(0, space));
      text = result.slice(space + 1);
    }
    if (held > 0) this.#pending = new Uint8Array(bytes.subarray(-held));
    this.#started = stream && (started || text !== "");
    return started || this.#ignoreBOM || !this.#encoding.startsWith("utf-") ? text : stripBom(text);
  }
}

defineInterface(TextEncoder, "TextEncoder", ["encoding"]);
defineInterface(TextDecoder, "TextDecoder", ["encoding", "fatal", "ignoreBOM"]);
