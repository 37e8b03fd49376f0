// Between a body and a ReadableStream.
import { type ByteSource, isWhole, type Payload, sourceOfWhole } from "./payload";
import { encodeUtf8, TextDecoder } from "./encoding";
import { ReadableStream, type ReadableStreamDefaultController } from "./streams";
import { type Bytes, viewBytes } from "./webidl";

type Stream = ReadableStream<Uint8Array>;

// The library keeps the standard's [[disturbed]] slot here, and has no API for it.
const slots = (stream: Stream) => stream as unknown as { _disturbed: boolean };

/** What each stream was made from, so that a body that is only passed on never runs through it. */
const origins = new WeakMap<Stream, Payload>();

export function isDisturbed(stream: Stream): boolean {
  // oxlint-disable-next-line no-underscore-dangle
  return slots(stream)._disturbed;
}

/** The stream takes over the payload's buffers. */
export function streamOf(payload: NonNullable<Payload>): Stream {
  const source = isWhole(payload) ? sourceOfWhole(payload) : payload;
  const foreign = source instanceof StreamSource;
  let cancelled = false;
  const stream: Stream = new ReadableStream({
    type: "bytes",
    async pull(controller) {
      let chunk = await source.read();
      while (chunk?.length === 0) chunk = await source.read();
      if (cancelled) return;
      if (chunk) return controller.enqueue(foreign ? new Uint8Array(chunk) : (chunk as Bytes));
      controller.close();
      controller.byobRequest?.respond(0);
    },
    cancel(reason) {
      cancelled = true;
      if (origins.has(stream)) source.close(reason);
    },
  });
  origins.set(stream, payload);
  return stream;
}

/** The payload as UTF-8 text. */
export function textStreamOf(payload: Payload): ReadableStream<string> {
  const source = isWhole(payload) ? sourceOfWhole(payload ?? "") : payload;
  const decoder = new TextDecoder();
  let cancelled = false;
  async function pull(controller: ReadableStreamDefaultController<string>): Promise<void> {
    for (let text = ""; text === "";) {
      const chunk = await source.read();
      if (cancelled) return;
      text = chunk ? decoder.decode(chunk, { stream: true }) : decoder.decode();
      if (text) controller.enqueue(text);
      if (!chunk) return controller.close();
    }
  }
  function cancel(reason: unknown): void {
    cancelled = true;
    source.close(reason);
  }
  return new ReadableStream<string>({ pull, cancel }, { highWaterMark: 0 });
}

/** What `body` shows once a body has been used. */
export function spentStream(): Stream {
  const stream = new ReadableStream<Uint8Array>();
  void stream.getReader().cancel();
  return stream;
}

export function streamOfIterable(iterable: AsyncIterable<unknown>): Stream {
  async function* chunks(): AsyncGenerator<Uint8Array> {
    for await (const chunk of iterable) {
      yield typeof chunk === "string" ? encodeUtf8(chunk) : viewBytes(chunk, "A chunk of a body");
    }
  }
  return ReadableStream.from(chunks());
}

/** Reads a user's stream, whose chunks the user may still hold. */
class StreamSource implements ByteSource {
  readonly #reader;

  constructor(stream: Stream) {
    this.#reader = stream.getReader();
  }

  read(): Promise<Uint8Array | null> {
    return this.#reader.read().then(({ done, value }) => {
      if (done) return null;
      if (value instanceof Uint8Array) return value;
      const error = new TypeError(
        "Each chunk of a body's stream must be a Uint8Array; pass text through a TextEncoderStream",
      );
      this.close(error);
      throw error;
    });
  }

  close(reason?: unknown): void {
    this.#reader.cancel(reason).catch(() => {});
  }
}

/** Locks the stream for good, and returns what it holds. */
export function payloadOf(stream: Stream): Payload {
  const origin = origins.get(stream);
  if (origin === undefined) return new StreamSource(stream);
  origins.delete(stream);
  void stream.getReader().cancel();
  return origin;
}
