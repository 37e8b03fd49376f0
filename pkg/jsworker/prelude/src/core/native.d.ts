// What the shim and the loader give to the rest of the prelude. No user code can reach it.

/** What crosses into an op. Send a structure as JSON text. */
export type OpArgument = undefined | null | boolean | number | string | ArrayBufferLike | ArrayBufferView;

export interface Native {
  /** Calls the op with this number. Op 0 looks up the number of a name. */
  op(id: number, ...args: OpArgument[]): unknown;
  /**
   * Clones with V8's serialiser. `copy` copies an object of ours, and gives undefined for any other; `refuse`
   * throws.
   */
  cloneValue<T>(value: T, copy: (object: object) => object | undefined, refuse: (message: string) => never): T;
  /** Empties an ArrayBuffer for good, and returns false if it cannot be. */
  detachBuffer(buffer: ArrayBuffer): boolean;
  /** Compiles a unit as a function of (exports, require, module). */
  compileUnit(name: string, source: string, cache: Uint8Array | undefined): (...args: unknown[]) => void;
  /** Links and runs an ES module, and resolves to its namespace. */
  evaluateModule(name: string, source: string): [evaluated: Promise<unknown>, namespace: Record<string, unknown>];
  /** The task and the value that follow running code across `await`. */
  taskId(): number;
  contextValue(): unknown;
  setContext(taskId: number, value: unknown): void;
  /** Asks for one more call of `dispatch` in this event, once no microtask is left. */
  callAfterMicrotasks(): void;
  /** The state is 0 for pending, 1 for fulfilled and 2 for rejected. */
  promiseState(value: unknown): [state: 0 | 1 | 2, result: unknown] | undefined;
  isProxy(value: unknown): boolean;
}

export const native: Native;

/** Loads a unit on first use, by its path beneath src/ without an extension. */
export function load<Exports>(name: string): Exports;

/** Sets what is done to the exports of each unit outside core/, once it and its imports have run. */
export function onUnitLoaded(callback: (exports: object) => void): void;
