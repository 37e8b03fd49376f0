// The forms that the bytes of a body take.
import { encodeUtf8 } from "./encoding";
import type { ReadableStream } from "./streams";

/** Bytes that arrive over time. */
export interface ByteSource {
  /** Resolves to the next chunk, or null after the last. One read at a time. */
  read(): Promise<Uint8Array | null>;
  /** Abandons the rest. */
  close(reason?: unknown): void;
}

/** A body that has been taken out of its owner. */
export type Payload = string | Uint8Array | ByteSource | null;

/** A body in its owner. The owner alone holds its bytes, and the chunks of its ByteSource. */
export type Content = Payload | ReadableStream<Uint8Array>;

/** Whether all of it is in memory. */
export function isWhole(content: Content): content is string | Uint8Array | null {
  return typeof content === "string" || content === null || content instanceof Uint8Array;
}

export function sourceOfWhole(whole: string | Uint8Array): ByteSource {
  let rest: string | Uint8Array | null = whole;
  return {
    async read() {
      const chunk = typeof rest === "string" ? encodeUtf8(rest) : rest;
      rest = null;
      return chunk;
    },
    close: () => void (rest = null),
  };
}
