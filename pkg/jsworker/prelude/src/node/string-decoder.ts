// node:string_decoder. The library's takes only Buffers, and lacks base64url.
import { StringDecoder as Decoder } from "string_decoder";
import { Buffer, bytesOf } from "./buffer";
import { codecOf } from "./codecs";

interface State {
  encoding: string;
  decoder: Decoder;
}

// Not a class, because libraries inherit from it with `StringDecoder.call(this)`.
export function StringDecoder(this: State, encoding?: string): void {
  this.encoding = codecOf(encoding).name;
  this.decoder = new Decoder(this.encoding === "base64url" ? "base64" : this.encoding);
}

function respell({ encoding }: State, text: string): string {
  return encoding === "base64url" ? Buffer.from(text, "base64").toString(encoding) : text;
}

function write(this: State, chunk: unknown): string {
  if (typeof chunk === "string") return chunk;
  const { buffer, byteOffset, length } = bytesOf(chunk, undefined, "buf");
  return respell(this, this.decoder.write(Buffer.from(buffer as ArrayBuffer, byteOffset, length)));
}

function end(this: State, chunk?: unknown): string {
  const text = (chunk === undefined ? "" : write.call(this, chunk)) + respell(this, this.decoder.end());
  StringDecoder.call(this, this.encoding);
  return text;
}

Object.assign(StringDecoder.prototype, { write, end });

export default { StringDecoder };
