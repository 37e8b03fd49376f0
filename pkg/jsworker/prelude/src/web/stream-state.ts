// The symbols by which node:stream watches and fails a Web stream without locking it.

/** As much of the library's streams as it takes. */
interface State {
  _state: string;
  _storedError: unknown;
  _disturbed?: boolean;
  _readableStreamController?: { error(reason: unknown): void };
  _writableStreamController?: { error(reason: unknown): void };
}

const endings = new WeakMap<State, Promise<void>>();

/** The library tells only a reader or a writer of a stream's end, so this looks on as it sets the state. */
function watchEnd(stream: State): Promise<void> {
  return new Promise((resolve, reject) => {
    let state = stream._state;
    const set = (next: string): void => {
      state = next;
      if (next === "closed") resolve();
      // The error is stored just after the state.
      if (next === "errored") void Promise.resolve().then(() => reject(stream._storedError));
    };
    Object.defineProperty(stream, "_state", { get: () => state, set });
    set(state);
  });
}

const READERS: Record<string, (stream: State) => unknown> = {
  "stream.errored": (stream) => stream._state === "errored",
  "stream.disturbed": (stream) => stream._disturbed,
  "stream.readable": (stream) => (stream._readableStreamController ? stream._state === "readable" : undefined),
  "stream.writable": (stream) => (stream._writableStreamController ? stream._state === "writable" : undefined),
  "webstream.isClosedPromise": (stream) => {
    if (!endings.has(stream)) endings.set(stream, watchEnd(stream));
    return { promise: endings.get(stream) };
  },
  "webstream.controllerErrorFunction": (stream) => (reason: unknown) => {
    const controller = stream._readableStreamController ?? stream._writableStreamController;
    controller?.error(reason);
  },
};

export function exposeState(prototype: object): void {
  for (const [name, read] of Object.entries(READERS)) {
    Object.defineProperty(prototype, Symbol.for(`nodejs.${name}`), {
      get(this: State) {
        return Object.hasOwn(this, "_state") ? read(this) : undefined;
      },
    });
  }
}
