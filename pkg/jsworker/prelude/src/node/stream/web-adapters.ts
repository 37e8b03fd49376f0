// fromWeb and toWeb, which the library leaves out.
import type {
  Done,
  Duplex as DuplexType,
  Readable as ReadableType,
  Writable as WritableType,
} from "readable-stream/lib/stream.js";
import { ReadableStream, WritableStream } from "../../web/streams";
import { findCodec } from "../codecs";
import { aborted, checkBoolean, checkObject, checkOneOf, invalidType, invalidValue } from "../errors";
import { nextTick } from "../later";
import { Duplex, Readable, Stream, Writable } from "../stream";

type Pair = { readable: ReadableStream; writable: WritableStream };

const ignore = (): void => {};

/** What a callback throws must be uncaught, and not a rejection. */
function report(promise: Promise<unknown>, done: Done): void {
  promise.then(
    () => nextTick(done),
    (error: unknown) => nextTick(done, error ?? aborted(error)),
  );
}

function checkClass<T>(value: unknown, name: string, type: typeof ReadableStream | typeof WritableStream): T {
  const typeName = type === ReadableStream ? "ReadableStream" : "WritableStream";
  if (!(value instanceof type)) throw invalidType(name, `an instance of ${typeName}`, value);
  return value as T;
}

function toStreamOptions(given: unknown = {}): object {
  const {
    highWaterMark,
    encoding,
    objectMode = false,
    decodeStrings = true,
    allowHalfOpen = false,
    signal,
  } = checkObject(given, "options");
  if (encoding !== undefined && !findCodec(encoding)) throw invalidValue("options.encoding", "is invalid", encoding);
  checkBoolean(objectMode, "options.objectMode");
  checkBoolean(decodeStrings, "options.decodeStrings");
  return { highWaterMark, encoding, objectMode, decodeStrings, allowHalfOpen, signal };
}

function readingFrom(source: ReadableStream, owner: () => ReadableType) {
  const reader = source.getReader();
  reader.closed.catch((error: unknown) => owner().destroy(error));
  return {
    read: (): void => void reader.read().then(({ done, value }) => owner().push(done ? null : value), ignore),
    destroy: (error: Error | null, done: Done): void => report(reader.cancel(error), () => done(error)),
  };
}

function writingTo(sink: WritableStream, owner: () => WritableType | DuplexType) {
  const writer = sink.getWriter();
  writer.closed.catch((error: unknown) => owner().destroy(error));
  return {
    write: (chunk: unknown, _encoding: string, done: Done): void => report(writer.write(chunk), done),
    final: (done: Done): void => report(writer.close(), done),
    destroy: (error: Error | null, done: Done): void =>
      report(error ? writer.abort(error) : writer.close(), () => done(error)),
  };
}

function readableFromWeb(source: unknown, options?: unknown): ReadableType {
  const checked = checkClass<ReadableStream>(source, "readableStream", ReadableStream);
  const stream: ReadableType = new Readable({ ...toStreamOptions(options), ...readingFrom(checked, () => stream) });
  return stream;
}

function writableFromWeb(sink: unknown, options?: unknown): WritableType {
  const checked = checkClass<WritableStream>(sink, "writableStream", WritableStream);
  const stream: WritableType = new Writable({ ...toStreamOptions(options), ...writingTo(checked, () => stream) });
  return stream;
}

function duplexFromWeb(pair: unknown, given?: unknown): DuplexType {
  const { readable, writable } = checkObject(pair, "pair");
  const source = checkClass<ReadableStream>(readable, "pair.readable", ReadableStream);
  const sink = checkClass<WritableStream>(writable, "pair.writable", WritableStream);
  const options = toStreamOptions(given);
  const [reading, writing] = [readingFrom(source, () => stream), writingTo(sink, () => stream)];
  const destroy = (error: Error | null, done: Done): void => reading.destroy(error, () => writing.destroy(error, done));
  const stream: DuplexType = new Duplex({ ...options, ...reading, ...writing, destroy });
  return stream;
}

/** Calls back when one side of a stream is done. To close too soon is to be aborted. */
function whenDone(stream: ReadableType | WritableType, side: object, callback: (error?: unknown) => void): void {
  Stream.finished(stream, side, (error?: Error & { code?: string }) => {
    stream.on("error", ignore);
    callback(error?.code === "ERR_STREAM_PREMATURE_CLOSE" ? aborted(error) : error);
  });
}

function readableToWeb(source: ReadableType, options: unknown = {}): ReadableStream {
  if (typeof source?.read !== "function") throw invalidType("streamReadable", "an stream.Readable", source);
  const { type, strategy } = checkObject<{ type?: "bytes"; strategy?: object }>(options, "options");
  checkOneOf(type, "options.type", ["bytes", undefined]);
  const { readableObjectMode: ofObjects, readableHighWaterMark: highWaterMark } = source;
  const size = (chunk: { length: number }): number => (ofObjects ? 1 : chunk.length);
  let cancelled = false;
  source.pause();
  return new ReadableStream(
    {
      type: type as undefined,
      start(controller) {
        source.on("data", (chunk: { length: number }) => {
          if (cancelled) return;
          controller.enqueue(chunk instanceof Uint8Array && !ofObjects ? new Uint8Array(chunk) : chunk);
          if ((controller.desiredSize ?? 0) <= 0) source.pause();
        });
        whenDone(source, { writable: false }, (error) => {
          if (error) return controller.error(error);
          if (cancelled) return;
          controller.close();
          (controller as { byobRequest?: { respond(count: number): void } }).byobRequest?.respond(0);
        });
      },
      pull: () => void source.resume(),
      cancel(reason: unknown) {
        cancelled = true;
        source.destroy(reason ?? aborted(reason));
      },
    },
    strategy ?? (type ? { highWaterMark } : { highWaterMark, size }),
  );
}

function writableToWeb(sink: WritableType | DuplexType): WritableStream {
  if (typeof sink?.write !== "function") throw invalidType("streamWritable", "an stream.Writable", sink);
  let waiting: { resolve(): void; reject(error: unknown): void } | undefined;
  let closing = false;
  const wait = (): Promise<void> => new Promise((resolve, reject) => (waiting = { resolve, reject }));
  return new WritableStream({
    start(controller) {
      sink.on("drain", () => closing || waiting?.resolve());
      whenDone(sink, { readable: false }, (error) => {
        if (closing && !error) return waiting?.resolve();
        waiting?.reject(error ?? aborted(undefined));
        controller.error(error ?? aborted(undefined));
      });
    },
    write(chunk) {
      const hasRoom = sink.write(chunk instanceof ArrayBuffer ? new Uint8Array(chunk) : chunk);
      return hasRoom ? undefined : wait();
    },
    close() {
      const finished = wait();
      closing = true;
      sink.end();
      return finished;
    },
    abort: (reason: unknown) => void sink.destroy(reason ?? aborted(reason)),
  });
}

function duplexToWeb(duplex: DuplexType, options?: { readableType?: string; type?: string }): Pair {
  if (typeof duplex?.read !== "function" || typeof duplex.write !== "function") {
    throw invalidType("duplex", "an stream.Duplex", duplex);
  }
  const type = options?.readableType ?? options?.type;
  return { readable: readableToWeb(duplex, { type }), writable: writableToWeb(duplex) };
}

export const adapters = {
  Readable: { fromWeb: readableFromWeb, toWeb: readableToWeb },
  Writable: { fromWeb: writableFromWeb, toWeb: writableToWeb },
  Duplex: { fromWeb: duplexFromWeb, toWeb: duplexToWeb },
};
