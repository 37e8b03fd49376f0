// As much of the untyped libraries as the node: modules use.

declare module "readable-stream/lib/stream.js" {
  // A declared module can reach one of our files in no other way.
  /* oxlint-disable typescript/consistent-type-imports */
  const EventEmitter: import("./events/emitter").EventEmitterClass;
  type EventEmitter = import("./events/emitter").EventEmitter;

  export type Done = (error?: Error | null) => void;
  class Base extends EventEmitter {
    readonly destroyed: boolean;
    destroy(error?: unknown): this;
    _destroy(error: Error | null, done: Done): void;
  }
  export class Readable extends Base {
    readonly readableObjectMode: boolean;
    readonly readableHighWaterMark: number;
    push(chunk: unknown, encoding?: string): boolean;
    read(size?: number): unknown;
    resume(): this;
    pause(): this;
    _read(): void;
    [Symbol.asyncIterator](): AsyncGenerator<unknown>;
  }
  export class Writable extends Base {
    readonly writableEnded: boolean;
    readonly writableFinished: boolean;
    write(chunk: unknown, done?: Done): boolean;
    end(chunk?: unknown, done?: Done): this;
    _write(chunk: never, encoding: string, done: Done): void;
    _final(done: Done): void;
  }
  export class Duplex extends Readable {
    readonly writableEnded: boolean;
    write(chunk: unknown, done?: Done): boolean;
    write(chunk: unknown, encoding: string, done: Done): boolean;
    end(chunk?: unknown, done?: Done): this;
    _write(chunk: never, encoding: string, done: Done): void;
    _final(done: Done): void;
  }
  export class Transform extends Duplex {
    _transform(chunk: never, encoding: string, done: Done): void;
    _flush(done: Done): void;
  }
  const Stream: {
    new (): EventEmitter;
    Readable: typeof Readable;
    Writable: typeof Writable;
    Duplex: typeof Duplex;
    Transform: typeof Transform;
    finished(stream: Base, options: object, callback: (error?: Error) => unknown): void;
    finished(stream: Base, callback: (error?: Error) => unknown): void;
    setDefaultHighWaterMark(objectMode: boolean, value: number): void;
    promises: { finished(stream: Base, options?: object): Promise<void> };
  };
  export default Stream;
}
