import { SandboxError } from "./errors.js";

const PIECE_BYTES = 1 << 20;

/** Text, bytes, or a stream of either, such as a `Readable`. A stream is read no faster than it is taken. */
export type Input = string | Uint8Array | AsyncIterable<string | Uint8Array>;

/** Cuts an input into pieces that each fit a request, in base64. */
export async function* piecesOf(input: Input): AsyncGenerator<string> {
  const isStream = typeof input === "object" && input !== null && Symbol.asyncIterator in input;
  for await (const chunk of isStream ? input : [input]) {
    const bytes = bytesOf(chunk);
    for (let start = 0; start < bytes.length; start += PIECE_BYTES) {
      yield bytes.toString("base64", start, start + PIECE_BYTES);
    }
  }
}

function bytesOf(chunk: string | Uint8Array): Buffer {
  if (typeof chunk === "string") return Buffer.from(chunk);
  if (ArrayBuffer.isView(chunk)) return Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  throw new SandboxError("refused", "An input is a string, a Uint8Array, or an async iterable of those");
}
