// node:stream and node:stream/promises: the library's copy of Node's, which leaves out the Web adapters.
import Stream, {
  type Done,
  type Duplex as DuplexType,
  type Readable as ReadableType,
  type Writable as WritableType,
} from "readable-stream/lib/stream.js";
import type { ReadableStream, WritableStream } from "../web/streams";
import { load } from "../core/native";
import { aborted } from "./errors";
import type * as streamsUnit from "../web/streams";

export { type Done, Stream };
export const { Readable, Writable, Duplex, Transform, promises } = Stream;

type Pair = { readable: ReadableStream; writable: WritableStream };

const webStreams = () => load<typeof streamsUnit>("web/streams");
const report = (promise: Promise<unknown>, done: Done): void => void promise.then(() => done(), done);

function readingFrom(source: ReadableStream) {
  const reader = source.getReader();
  return {
    read(this: ReadableType): void {
      reader.read().then(
        ({ done, value }) => this.push(done ? null : value),
        (error: unknown) => this.destroy(error),
      );
    },
    destroy: (error: Error | null, done: Done): void =>
      void reader.cancel(error).then(
        () => done(error),
        () => done(error),
      ),
  };
}

function writingTo(sink: WritableStream) {
  const writer = sink.getWriter();
  return {
    write: (chunk: unknown, _encoding: string, done: Done): void => report(writer.write(chunk), done),
    final: (done: Done): void => report(writer.close(), done),
    destroy: (error: Error | null, done: Done): void =>
      void writer.abort(error).then(
        () => done(error),
        () => done(error),
      ),
  };
}

function duplexFromWeb({ readable, writable }: Pair, options?: object): DuplexType {
  const [reading, writing] = [readingFrom(readable), writingTo(writable)];
  const destroy = (error: Error | null, done: Done): void => reading.destroy(error, () => writing.destroy(error, done));
  return new Duplex({ ...options, ...reading, ...writing, destroy });
}

function readableToWeb(source: ReadableType): ReadableStream {
  const chunks = (source as unknown as { iterator(options: object): AsyncGenerator<unknown> }).iterator({
    destroyOnReturn: false,
  });
  return new (webStreams().ReadableStream)({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else {
        controller.enqueue(value instanceof Uint8Array && !source.readableObjectMode ? new Uint8Array(value) : value);
      }
    },
    cancel: (reason: unknown) => void source.on("error", () => {}).destroy(reason ?? aborted(reason)),
  });
}

function writableToWeb(sink: WritableType | DuplexType): WritableStream {
  const settling = (run: (done: Done) => void): Promise<void> =>
    new Promise((resolve, reject) => run((error) => (error ? reject(error) : resolve())));
  return new (webStreams().WritableStream)({
    start: (controller) => void sink.on("error", (error) => controller.error(error)),
    write: (chunk) => settling((done) => sink.write(chunk, done)),
    close: () => settling((done) => sink.end(done)),
    abort: (reason: unknown) => void sink.destroy(reason ?? aborted(reason)),
  });
}

Object.assign(Readable, {
  fromWeb: (source: ReadableStream, options?: object) => new Readable({ ...options, ...readingFrom(source) }),
  toWeb: readableToWeb,
});
Object.assign(Writable, {
  fromWeb: (sink: WritableStream, options?: object) => new Writable({ ...options, ...writingTo(sink) }),
  toWeb: writableToWeb,
});
Object.assign(Duplex, {
  fromWeb: duplexFromWeb,
  toWeb: (duplex: DuplexType): Pair => ({ readable: readableToWeb(duplex), writable: writableToWeb(duplex) }),
});

export default Stream;
