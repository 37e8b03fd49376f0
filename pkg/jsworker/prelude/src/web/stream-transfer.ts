// Transferring a stream: its successor gets a clone of each chunk, as if it were in another realm.
import { DOMException } from "./dom-exception";
import { ReadableStream, type ReadableStreamDefaultReader, TransformStream, WritableStream } from "./streams";
import type { Transfer } from "./webidl";

// The unit of structuredClone loads this one, and hands itself in.
let structuredClone: (value: unknown) => unknown;

function requireUnlocked(stream: { locked: boolean }): void {
  if (stream.locked) {
    throw new DOMException("A stream that is locked cannot be transferred", "DataCloneError");
  }
}

function cloneReason(reason: unknown): unknown {
  try {
    return structuredClone(reason);
  } catch (error) {
    return error;
  }
}

const rethrowCloned = (reason: unknown): Promise<never> => Promise.reject(cloneReason(reason));
const ignore = (): void => {};

function transferReadable(stream: ReadableStream): Transfer {
  requireUnlocked(stream);
  let reader: ReadableStreamDefaultReader;
  const successor = new ReadableStream(
    {
      async pull(controller) {
        const { done, value } = await reader.read().catch(rethrowCloned);
        if (done) return controller.close();
        try {
          controller.enqueue(structuredClone(value));
        } catch (error) {
          reader.cancel(error).catch(ignore);
          throw error;
        }
      },
      cancel: (reason) => void reader.cancel(cloneReason(reason)).catch(ignore),
    },
    { highWaterMark: 0 },
  );
  return { successor, complete: () => void (reader = stream.getReader()) };
}

function transferWritable(stream: WritableStream): Transfer {
  requireUnlocked(stream);
  let writer: ReturnType<typeof stream.getWriter>;
  let fail: (reason: unknown) => void;
  const successor = new WritableStream({
    start: (controller) => void (fail = (reason) => controller.error(cloneReason(reason))),
    async write(chunk) {
      let clone: unknown;
      try {
        clone = structuredClone(chunk);
      } catch (error) {
        writer.abort(error).catch(ignore);
        throw error;
      }
      await writer.ready.catch(rethrowCloned);
      writer.write(clone).catch(ignore);
    },
    close: () => void writer.close().catch(ignore),
    abort: (reason) => void writer.abort(cloneReason(reason)).catch(ignore),
  });
  function complete(): void {
    writer = stream.getWriter();
    writer.closed.catch(fail);
  }
  return { successor, complete };
}

function transferTransform({ readable, writable }: TransformStream): Transfer {
  const halves = [transferReadable(readable), transferWritable(writable)];
  // The library has no API for a TransformStream of two given halves.
  const successor = Object.assign(new TransformStream(), {
    _readable: halves[0].successor,
    _writable: halves[1].successor,
  });
  return { successor, complete: () => halves.forEach((half) => half.complete()) };
}

export function transferStream(stream: object, clone: typeof structuredClone): Transfer {
  structuredClone = clone;
  if (stream instanceof ReadableStream) return transferReadable(stream);
  return stream instanceof WritableStream ? transferWritable(stream) : transferTransform(stream as TransformStream);
}
