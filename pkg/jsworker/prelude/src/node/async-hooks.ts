// node:async_hooks. The context value that follows running code maps each storage to its store, and only
// `disable` changes it in place.
import { contextValue, setContextValue } from "../core/task";
import { type Callback, checkFunction, unsupported } from "./errors";

type Stores = ReadonlyMap<object, unknown> | undefined;

const DISPOSE = (Symbol as unknown as { dispose: symbol }).dispose;

const currentStores = (): Stores => contextValue() as Stores;

function runWith<T>(stores: Stores, run: () => T): T {
  const outer = currentStores();
  setContextValue(stores);
  try {
    return run();
  } finally {
    setContextValue(outer);
  }
}

export class AsyncLocalStorage {
  readonly name: string;
  readonly #defaultValue: unknown;

  constructor(options?: { name?: string; defaultValue?: unknown }) {
    this.name = options?.name ?? "";
    this.#defaultValue = options?.defaultValue;
  }

  static bind(callback: unknown): Callback {
    return AsyncResource.bind(callback);
  }

  static snapshot(): Callback {
    return AsyncResource.bind((callback: Callback, ...args: unknown[]) => callback(...args));
  }

  getStore(): unknown {
    const stores = currentStores();
    return stores?.has(this) ? stores.get(this) : this.#defaultValue;
  }

  run(store: unknown, callback: Callback, ...args: unknown[]): unknown {
    const outer = this.getStore();
    this.enterWith(store);
    try {
      return callback(...args);
    } finally {
      // Only its own store is put back: what the callback entered in another storage stays.
      this.enterWith(outer);
    }
  }

  withScope(store: unknown): object {
    const outer = this.getStore();
    let open = true;
    const dispose = (): void => {
      if (open) this.enterWith(outer);
      open = false;
    };
    this.enterWith(store);
    return { dispose, [DISPOSE]: dispose };
  }

  exit(callback: Callback, ...args: unknown[]): unknown {
    return this.run(undefined, callback, ...args);
  }

  enterWith(store: unknown): void {
    setContextValue(new Map(currentStores()).set(this, store));
  }

  /** As in Node, this forgets the store in the current context and in those that share it. */
  disable(): void {
    (currentStores() as Map<object, unknown> | undefined)?.delete(this);
  }
}

/** Only a resource has an id. Other code has 0, as a promise's has in Node while no hook is set. */
let lastId = 0;
let running: { id: number; triggerId: number } = { id: 0, triggerId: 0 };

export class AsyncResource {
  readonly #stores = currentStores();
  readonly #ids: typeof running;

  static {
    Object.defineProperty(this, "name", { value: "AsyncResource" });
  }

  constructor(_type?: unknown, options?: number | { triggerAsyncId?: number }) {
    const triggerId = typeof options === "number" ? options : (options?.triggerAsyncId ?? running.id);
    this.#ids = { id: ++lastId, triggerId };
  }

  static bind(callback: unknown, _type?: string, self?: unknown): Callback {
    return new AsyncResource().bind(callback, self);
  }

  runInAsyncScope(callback: Callback, self?: unknown, ...args: unknown[]): unknown {
    const outer = running;
    running = this.#ids;
    try {
      return runWith(this.#stores, () => Reflect.apply(callback, self, args));
    } finally {
      running = outer;
    }
  }

  bind(callback: unknown, self?: unknown): Callback {
    const run = checkFunction(callback, "fn");
    const runInScope = this.runInAsyncScope.bind(this);
    function bound(this: unknown, ...args: unknown[]): unknown {
      return runInScope(run, self ?? this, ...args);
    }
    return Object.defineProperty(bound, "length", { value: run.length });
  }

  emitDestroy(): this {
    return this;
  }

  asyncId(): number {
    return this.#ids.id;
  }

  triggerAsyncId(): number {
    return this.#ids.triggerId;
  }
}

export default {
  AsyncLocalStorage,
  AsyncResource,
  executionAsyncId: (): number => running.id,
  triggerAsyncId: (): number => running.triggerId,
  ...unsupported("async_hooks", "createHook executionAsyncResource", "use AsyncLocalStorage"),
};
