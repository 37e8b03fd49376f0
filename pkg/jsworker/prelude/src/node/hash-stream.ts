// Makes a hash a stream too. Most are never used as one, so node:stream loads only when one is.
import { load } from "../core/native";
import type { Callback } from "./errors";
import type * as streamUnit from "./stream";

export interface Digestible {
  update(data: unknown): unknown;
  digest(encoding?: unknown): unknown;
}

const METHODS = `addListener compose cork destroy emit end eventNames isPaused iterator listenerCount listeners off on
  once pause pipe prependListener prependOnceListener read removeAllListeners removeListener resume setDefaultEncoding
  setEncoding setMaxListeners toArray uncork unpipe unshift write`.split(/\s+/);
const PROPERTIES = `_readableState _writableState closed destroyed errored readable readableEnded readableFlowing
  readableLength writable writableEnded writableFinished writableLength writableNeedDrain`.split(/\s+/);

const streams = new WeakMap<object, object>();

/** `result` gives what the stream ends with. */
export function actAsStream<T extends Digestible>(prototype: T, result: (hash: T) => Uint8Array): void {
  function streamOf(hash: T): object {
    let stream = streams.get(hash);
    if (stream) return stream;
    stream = new (load<typeof streamUnit>("node/stream").Transform)({
      transform(chunk: Uint8Array, _encoding: string, done: Callback) {
        hash.update(chunk);
        done();
      },
      flush: (done: Callback) => done(null, result(hash)),
    });
    // Its listeners get it as `this`.
    Object.assign(stream, { digest: (encoding?: unknown) => hash.digest(encoding) });
    streams.set(hash, stream);
    return stream;
  }

  for (const name of [...METHODS, Symbol.asyncIterator]) {
    function forward(this: T, ...args: unknown[]): unknown {
      const stream = streamOf(this);
      const returned = (Reflect.get(stream, name) as Callback).apply(stream, args);
      return returned === stream ? this : returned;
    }
    Object.defineProperty(prototype, name, { value: forward, writable: true, configurable: true });
  }
  for (const name of PROPERTIES) {
    Object.defineProperty(prototype, name, {
      get(this: T): unknown {
        return Object.hasOwn(this, "constructor") ? undefined : Reflect.get(streamOf(this), name);
      },
    });
  }
}
