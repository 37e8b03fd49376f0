// The streams of node:zlib. They make output only as fast as it is read, so that a small input cannot fill the heap.
import { adopt, Buffer } from "../buffer";
import { type Callback, coded } from "../errors";
import { nextTick } from "../later";
import { type Done, Stream, Transform } from "../stream";
import { constants } from "./constants";
import { convert } from "./convert";
import { type Engine, type Family, numberOr, openSession, type Options, type Session, trailingJunk } from "./engine";

const STATE = Symbol("zlib");

interface State extends Session {
  family: Family;
  /** Acknowledges the input that the engine is working on. */
  done?: Done;
  waitsForReader: boolean;
  ended: boolean;
}

export interface ZlibStream extends InstanceType<typeof Transform> {
  [STATE]: State;
  _handle: Engine | null;
  bytesWritten: number;
  readonly writableFinished: boolean;
  readonly writableLength: number;
  flush(kind?: unknown, callback?: Callback): void;
}

/** A flush is an empty chunk, so that it keeps its place among the writes. */
const flushKinds = new WeakMap<Uint8Array, number>();

function engineOf(stream: ZlibStream): Engine {
  if (!stream._handle) throw coded("ERR_INTERNAL_ASSERTION", "zlib binding closed");
  return stream._handle;
}

function nextOutput(stream: ZlibStream): Uint8Array | undefined | null {
  const { engine, rejectsJunk } = stream[STATE];
  try {
    const output = engine.pull();
    if (output === null && rejectsJunk) throw trailingJunk();
    return output;
  } catch (error) {
    stream.destroy(error);
    return undefined;
  } finally {
    stream.bytesWritten = engine.consumed;
  }
}

/** A flush must get through while nobody reads, so it goes on until a second chunk finds the buffer full. */
function drain(stream: ZlibStream): void {
  const state = stream[STATE];
  let wasFull = false;
  while (!stream.destroyed) {
    const output = nextOutput(stream);
    if (!output) {
      state.ended = output === null;
      break;
    }
    const isFull = !stream.push(adopt(output));
    if (isFull && wasFull) return void (state.waitsForReader = true);
    wasFull = isFull;
  }
  const { done } = state;
  state.done = undefined;
  if (state.ended) stream.push(null);
  done?.();
}

function feed(stream: ZlibStream, chunk: Uint8Array, flush: number, done: Done): void {
  const state = stream[STATE];
  if (state.ended) return done();
  try {
    state.engine.push(chunk, flush);
  } catch (error) {
    return done(error as Error);
  }
  state.done = done;
  nextTick(drain, stream);
}

const methods: ThisType<ZlibStream> & object = {
  _transform(chunk: Uint8Array, _encoding: string, done: Done) {
    const { flush, finishFlush } = this[STATE];
    const isLast = this.writableEnded && this.writableLength === chunk.length;
    feed(this, chunk, isLast ? finishFlush : (flushKinds.get(chunk) ?? flush), done);
  },
  _flush(done: Done) {
    feed(this, new Uint8Array(), this[STATE].finishFlush, done);
  },
  // With its own `_final`, a Transform finishes without waiting for `_flush`.
  _final(done: Done) {
    done();
  },
  _read() {
    const state = this[STATE];
    if (state.waitsForReader) nextTick(drain, this);
    state.waitsForReader = false;
    Transform.prototype._read.call(this);
  },
  _destroy(error: Error | null, done: Done) {
    this._handle?.close();
    this._handle = null;
    done(error);
  },
  _processChunk(chunk: Uint8Array, flush: number, done?: Done) {
    return done ? feed(this, chunk, flush, done) : convert(this[STATE], chunk, flush);
  },
  get _closed() {
    return !this._handle;
  },
  flush(kind?: unknown, callback?: Callback) {
    if (typeof kind === "function") return this.flush(undefined, kind as Callback);
    const [full, , max] = this[STATE].family.flushes;
    const marker = Buffer.alloc(0);
    flushKinds.set(marker, numberOr(full, kind, "kind", 0, max));
    if (!this.writableEnded) this.write(marker, callback);
    else if (callback && this.writableFinished) nextTick(callback);
    else if (callback) this.once("end", callback);
  },
  params(level: unknown, strategy: unknown, callback?: Callback) {
    const newLevel = numberOr(constants.Z_DEFAULT_LEVEL, level, "level", -1, constants.Z_MAX_LEVEL);
    const newStrategy = numberOr(constants.Z_DEFAULT_STRATEGY, strategy, "strategy", 0, constants.Z_FIXED);
    this.flush(constants.Z_SYNC_FLUSH, () => {
      if (!this._handle) return;
      this._handle.setParams?.(newLevel, newStrategy);
      callback?.();
    });
  },
  reset() {
    engineOf(this).reset();
  },
  close(callback?: Callback) {
    if (callback) Stream.finished(this, callback);
    this.destroy();
  },
};

const base = Object.create(Transform.prototype, Object.getOwnPropertyDescriptors(methods)) as object;

/** Not a class, because Node's can be called without `new`, and inherited from with `call`. */
export function defineStream(name: string, family: Family): new (options?: unknown) => ZlibStream {
  function construct(this: ZlibStream, options?: Options): ZlibStream {
    if (!(this instanceof construct)) return Reflect.construct(construct, [options]) as ZlibStream;
    const session = openSession(family, options);
    const plain = { ...options, encoding: null, objectMode: false, writableObjectMode: false, flush: undefined };
    Reflect.apply(Transform, this, [plain]);
    this[STATE] = { ...session, family, waitsForReader: false, ended: false };
    this._handle = session.engine;
    this.bytesWritten = 0;
    return this;
  }
  Object.defineProperty(construct, "name", { value: name });
  Object.setPrototypeOf(construct.prototype, base);
  return Object.setPrototypeOf(construct, Transform) as new (options?: unknown) => ZlibStream;
}
