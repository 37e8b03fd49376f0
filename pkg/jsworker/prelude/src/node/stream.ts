// node:stream and node:stream/promises: the library's copy of Node 18's, and what Node has gained since.
import Stream, { type Done, type Duplex as DuplexType } from "readable-stream/lib/stream.js";
import { load } from "../core/native";
import { viewBytes } from "../web/webidl";
import { adopt } from "./buffer";
import { aborted, type Callback } from "./errors";
import { ASYNC_DISPOSE, nextTick, PROMISIFIED } from "./later";
import type * as hooksUnit from "./async-hooks";

export { type Done, Stream };
export const { Readable, Writable, Duplex, Transform, promises } = Stream;

type AdaptersUnit = { adapters: Record<string, Record<string, Callback>> };
type States = Partial<Record<"_readableState" | "_writableState", { destroyed: boolean; objectMode: boolean }>>;

Stream.setDefaultHighWaterMark(false, 64 << 10);

for (const name of ["Readable", "Writable", "Duplex"] as const) {
  const adapters = () => load<AdaptersUnit>("node/stream/web-adapters").adapters[name];
  for (const way of ["fromWeb", "toWeb"]) {
    Object.assign(Stream[name], { [way]: (...args: unknown[]): unknown => adapters()[way](...args) });
  }
}

/** Lets a method take any view of bytes as its chunk. The library takes only a Uint8Array. */
function takeAnyView(prototype: object, name: string, side: keyof States): void {
  const method = Reflect.get(prototype, name) as Callback;
  function withView(this: States, chunk: unknown, encoding: unknown, done: unknown): unknown {
    const isOtherView = ArrayBuffer.isView(chunk) && !(chunk instanceof Uint8Array) && !this[side]?.objectMode;
    return method.call(this, isOtherView ? adopt(viewBytes(chunk, "chunk")) : chunk, encoding, done);
  }
  Reflect.set(prototype, name, withView);
}

for (const name of ["push", "unshift"]) takeAnyView(Readable.prototype, name, "_readableState");
for (const { prototype } of [Writable, Duplex]) {
  for (const name of ["write", "end"]) takeAnyView(prototype, name, "_writableState");
}

function dispose(this: DuplexType & { readableEnded?: boolean; writableFinished?: boolean }): Promise<void> {
  const error = this.destroyed || (this.readableEnded ?? this.writableFinished) ? null : aborted(undefined);
  this.destroy(error);
  return promises.finished(this).catch((cause: unknown) => (cause === error ? undefined : Promise.reject(cause)));
}

for (const { prototype } of [Readable, Writable]) Object.assign(prototype, { [ASYNC_DISPOSE]: dispose });

/** What is written to one of the two is read from the other. */
function duplexPair(options?: object): DuplexType[] {
  const waiting: (Done | undefined)[] = [];
  const side = (own: number, other: number): DuplexType =>
    new Duplex({
      ...options,
      read() {
        const done = waiting[other];
        waiting[other] = undefined;
        done?.();
      },
      write(chunk: { length?: number }, _encoding: string, done: Done) {
        if (chunk.length === 0) return nextTick(done);
        waiting[own] = done;
        sides[other].push(chunk);
      },
      final(done: Done) {
        sides[other].on("end", done).push(null);
      },
    });
  const sides = [side(0, 1), side(1, 0)];
  return sides;
}

function isDestroyed(stream: (States & { destroyed?: boolean }) | undefined): boolean | null {
  if (!(stream instanceof Stream)) return null;
  return Boolean(stream.destroyed || (stream._writableState ?? stream._readableState)?.destroyed);
}

/** Has a helper call back in its caller's async context, and not in that of whoever ended the stream. */
function keepContext(name: string): void {
  const helper = Reflect.get(Stream, name) as Callback;
  function inContext(...args: unknown[]): unknown {
    const { AsyncResource } = load<typeof hooksUnit>("node/async-hooks");
    if (typeof args.at(-1) === "function") args.push(AsyncResource.bind(args.pop()));
    return helper(...args);
  }
  Object.defineProperty(inContext, "name", { value: name });
  Reflect.set(Stream, name, Object.assign(inContext, { [PROMISIFIED]: Reflect.get(promises, name) }));
}

for (const name of ["finished", "pipeline"]) keepContext(name);

// Bundling the library numbers these names.
for (const [name, type] of Object.entries({ Stream, Readable, Writable, Duplex, Transform })) {
  Object.defineProperty(type, "name", { value: name });
}

Object.assign(Stream, { duplexPair, isDestroyed, _isArrayBufferView: ArrayBuffer.isView });

export default Stream;
