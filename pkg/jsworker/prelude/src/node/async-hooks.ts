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

export class AsyncResource {
  readonly #stores = currentStores();

  static bind(callback: unknown, _type?: string, self?: unknown): Callback {
    return new AsyncResource().bind(callback, self);
  }

  runInAsyncScope(callback: Callback, self?: unknown, ...args: unknown[]): unknown {
    return runWith(this.#stores, () => Reflect.apply(callback, self, args));
  }

  bind(callback: unknown, self?: unknown): Callback {
    const [run, stores] = [checkFunction(callback, "fn"), this.#stores];
    function bound(this: unknown, ...args: unknown[]): unknown {
      return runWith(stores, () => Reflect.apply(run, self ?? this, args));
    }
    return Object.defineProperty(bound, "length", { value: run.length });
  }

  emitDestroy(): this {
    return this;
  }

  asyncId(): number {
    return 0;
  }

  triggerAsyncId(): number {
    return 0;
  }
}

export default {
  AsyncLocalStorage,
  AsyncResource,
  executionAsyncId: (): number => 0,
  triggerAsyncId: (): number => 0,
  ...unsupported("async_hooks", "createHook executionAsyncResource", "use AsyncLocalStorage"),
};
