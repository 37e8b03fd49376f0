import { Codec } from "./codec";
import { ReadableStream, type ReadableStreamDefaultController, WritableStream } from "./streams";
import { type Bytes, defineInterface, toEnum, unsharedBytes } from "./webidl";

const FORMATS = ["gzip", "deflate", "deflate-raw", "brotli"] as const;

interface Pair {
  readable: ReadableStream<Bytes>;
  writable: WritableStream<unknown>;
}

// A TransformStream cannot pause within a chunk, and one small chunk can hold gigabytes.
function connect(format: unknown, compress: boolean): Pair {
  const codec = new Codec(toEnum(format, FORMATS, "The compression format"), compress);
  let output: ReadableStreamDefaultController<Bytes>;
  let failInput: (reason: unknown) => void;
  let wake: (() => void) | undefined;
  let failure: { reason: unknown } | undefined;

  function fail(reason: unknown): void {
    failure ??= { reason };
    codec.close();
    output.error(reason);
    failInput(reason);
    wake?.();
  }

  async function feed(give: () => void): Promise<void> {
    try {
      give();
      for (let chunk; (chunk = codec.pull()) !== undefined;) {
        if (chunk === null) return output.close();
        output.enqueue(chunk);
        if ((output.desiredSize ?? 0) <= 0) await new Promise<void>((resolve) => (wake = resolve));
        if (failure) throw failure.reason;
      }
    } catch (error) {
      fail(error);
      throw error;
    }
  }

  // Room for a megabyte lets code that writes and closes before it reads get through small inputs.
  const readable = new ReadableStream<Bytes>(
    { start: (controller) => void (output = controller), pull: () => wake?.(), cancel: fail },
    { highWaterMark: 1 << 20, size: (chunk) => chunk.length },
  );
  const writable = new WritableStream<unknown>({
    start: (controller) => void (failInput = (reason) => controller.error(reason)),
    write: (chunk) => feed(() => codec.push(unsharedBytes(chunk, "A chunk to compress or decompress").slice())),
    close: () => feed(() => codec.finish()),
    abort: fail,
  });
  return { readable, writable };
}

export class CompressionStream {
  readonly #pair: Pair;

  constructor(format: unknown) {
    this.#pair = connect(format, true);
  }

  get readable(): ReadableStream<Bytes> {
    return this.#pair.readable;
  }

  get writable(): WritableStream<unknown> {
    return this.#pair.writable;
  }
}

export class DecompressionStream {
  readonly #pair: Pair;

  constructor(format: unknown) {
    this.#pair = connect(format, false);
  }

  get readable(): ReadableStream<Bytes> {
    return this.#pair.readable;
  }

  get writable(): WritableStream<unknown> {
    return this.#pair.writable;
  }
}

defineInterface(CompressionStream, "CompressionStream", ["readable", "writable"]);
defineInterface(DecompressionStream, "DecompressionStream", ["readable", "writable"]);
