// Node's encodings of text as bytes, and of bytes as text.
import { op } from "../core/ops";
import { decodeUtf8, encodeUtf8 } from "../web/encoding";
import { coded } from "./errors";

type Bytes = Uint8Array<ArrayBuffer>;

export interface Codec {
  name: string;
  toBytes(text: string): Bytes;
  toText(bytes: Uint8Array): string;
}

const UNITS_PER_CALL = 8192;

const toText = (name: string) => op<(bytes: Uint8Array) => string>(`buffer.to.${name}`);
const toBytes = (name: string) => op<(text: string) => Bytes>(`buffer.from.${name}`);

function codeUnits<T extends Uint8Array | Uint16Array>(text: string, units: T): T {
  for (let i = 0; i < text.length; i++) units[i] = text.charCodeAt(i);
  return units;
}

const lowBytes = (text: string): Bytes => codeUnits(text, new Uint8Array(text.length));

// UTF-16 stays in JavaScript because an op would replace lone surrogates.
function fromUtf16(bytes: Uint8Array): string {
  const units = new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >>> 1);
  let text = "";
  for (let i = 0; i < units.length; i += UNITS_PER_CALL) {
    text += String.fromCharCode(...units.subarray(i, i + UNITS_PER_CALL));
  }
  return text;
}

export const utf8: Codec = { name: "utf8", toBytes: encodeUtf8, toText: decodeUtf8 };
const utf16le: Codec = {
  name: "utf16le",
  toBytes: (text) => new Uint8Array(codeUnits(text, new Uint16Array(text.length)).buffer),
  toText: fromUtf16,
};
const latin1: Codec = { name: "latin1", toBytes: lowBytes, toText: toText("latin1") };

const codecs = new Map<string, Codec>(
  Object.entries({
    utf8,
    "utf-8": utf8,
    utf16le,
    "utf-16le": utf16le,
    ucs2: utf16le,
    "ucs-2": utf16le,
    latin1,
    binary: latin1,
    ascii: { name: "ascii", toBytes: lowBytes, toText: toText("ascii") },
    hex: { name: "hex", toBytes: toBytes("hex"), toText: toText("hex") },
    base64: { name: "base64", toBytes: toBytes("base64"), toText: toText("base64") },
    base64url: { name: "base64url", toBytes: toBytes("base64"), toText: toText("base64url") },
  }),
);

export function findCodec(encoding: unknown): Codec | undefined {
  return typeof encoding === "string" ? (codecs.get(encoding) ?? codecs.get(encoding.toLowerCase())) : undefined;
}

/** The codec of an encoding, or UTF-8 where none is given. */
export function codecOf(encoding: unknown): Codec {
  const codec = encoding ? findCodec(String(encoding)) : utf8;
  if (!codec) throw coded("ERR_UNKNOWN_ENCODING", `Unknown encoding: ${String(encoding)}`, TypeError);
  return codec;
}
