// As much of the untyped libraries as the node: modules use.

declare module "events" {
  // oxlint-disable-next-line no-explicit-any
  export type Listener = (...args: any[]) => unknown;
  export class EventEmitter {
    constructor(options?: object);
    on(name: string | symbol, listener: Listener): this;
    once(name: string | symbol, listener: Listener): this;
    off(name: string | symbol, listener: Listener): this;
    emit(name: string | symbol, ...args: unknown[]): boolean;
    listeners(name: string | symbol): Listener[];
    listenerCount(name: string | symbol): number;
    setMaxListeners(count: number): this;
    getMaxListeners(): number;
  }
}

declare module "readable-stream/lib/stream.js" {
  import type { EventEmitter } from "events";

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
    _read(): void;
    [Symbol.asyncIterator](): AsyncGenerator<unknown>;
  }
  export class Writable extends Base {
    readonly writableEnded: boolean;
    write(chunk: unknown, done?: Done): boolean;
    end(chunk?: unknown, done?: Done): this;
    _write(chunk: never, encoding: string, done: Done): void;
    _final(done: Done): void;
  }
  export class Duplex extends Readable {
    readonly writableEnded: boolean;
    write(chunk: unknown, done?: Done): boolean;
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
    promises: { finished(stream: Base, options?: object): Promise<void> };
  };
  export default Stream;
}

declare module "string_decoder" {
  export class StringDecoder {
    constructor(encoding: string);
    write(bytes: Uint8Array): string;
    end(): string;
  }
}

declare module "path-browserify" {
  const path: {
    sep: string;
    resolve(...paths: string[]): string;
    join(...paths: string[]): string;
    format(parts: { ext?: string }): string;
  };
  export default path;
}
