// A task is one script run, request or invocation. It owns its timers, ops and streams. When a request finishes or
// fails, they pass to the isolate's root task, as background work. When a task ends in any other way, as at a limit,
// they are lost: their callbacks never run and their promises never settle.
import { native, type OpArgument } from "./native";
import { op } from "./ops";

/** Something that the worker will report on: a timer, or an asynchronous op. */
export interface Waiter {
  /** Whether it keeps a script running. */
  held: boolean;
  settle(ok: boolean, value: unknown): void;
  /** Called in place of `settle` if it is lost. It must not call user code. */
  lose?(): void;
}

/** A task's stream to a host service. */
export interface OwnedStream {
  /** Whether something waits for the host's next message. */
  reading: boolean;
  /** Closes it for its user, and says why. It must not call user code. */
  lose(why: string): void;
}

const finishTask = op<(id: number, message?: OpArgument, more?: OpArgument) => boolean>("task.finish");
const failTask = op<(id: number, message: string) => boolean>("task.fail");
const watchTurns = op<(id: number) => void>("task.watchTurns");
const pauseClock = op<(id: number, paused: boolean) => void>("task.pauseClock");

/** The id of an isolate's own task, in which a runner's `prepare` runs. It lasts as long as the isolate. */
export const ROOT_TASK = 1;

/** How many streams background work may have. Most of those past this have only been forgotten. */
const MAX_BACKGROUND_STREAMS = 128;

const tasks = new Map<number, Task>();
let eventTask: Task | undefined;
let root: Task | undefined;
/** Whether the program has loaded, so that what the root task does is background work. */
let loaded = false;
let lastWaiter = 0;

export class Task {
  /** Names the task in logs. */
  label = "";
  /** The request that it answers, if any. */
  request: { client: string; waitUntil(promise: unknown): void } | undefined = undefined;
  ended = false;
  /** It has ended, and the root task has not taken over its work. */
  lost = false;
  /** Called if the host closes the task's stream. Without it, that ends the task. */
  oncancel: (() => void) | undefined = undefined;
  /** How many held waiters it has. With none, nothing more of its own will happen. */
  holds = 0;
  onturn: (() => void) | undefined = undefined;
  private waiters: Map<number, Waiter> | undefined = undefined;
  /** The one that was used last comes last. */
  private streams: Set<OwnedStream> | undefined = undefined;
  private cleanups: (() => void)[] | undefined = undefined;

  constructor(readonly id: number) {
    tasks.set(id, this);
    if (id === ROOT_TASK) root = tasks.get(id);
  }

  /** The task that has this one's timers, ops and streams. */
  get owner(): Task {
    return this.ended && !this.lost ? rootTask() : this;
  }

  /** Ends the task, after what it has written. A last message may go with it: `message` then `more`, joined. */
  finish(message?: OpArgument, more?: OpArgument): void {
    if (this.ended) return;
    const handedOver = finishTask(this.id, message, more);
    if (handedOver) this.handOver();
    else this.release();
  }

  /** Ends the task with a failure whose code is "exception". */
  fail(message: string): void {
    if (this.ended) return;
    const handedOver = failTask(this.id, message);
    if (handedOver) this.handOver();
    else this.release();
  }

  /** Runs `cleanup` when the task ends, by a limit too. It must not call user code. */
  defer(cleanup: () => void): void {
    (this.cleanups ??= []).push(cleanup);
  }

  /** Calls `callback` after each of this task's events, once no microtask is left. */
  afterEachTurn(callback: () => void): void {
    this.onturn = callback;
    watchTurns(this.id);
  }

  /** Stops or restarts the task's wall clock. Time spent running code always counts. */
  pauseWallClock(paused: boolean): void {
    pauseClock(this.id, paused);
  }

  addWaiter(waiter: Waiter): number {
    (this.waiters ??= new Map()).set(++lastWaiter, waiter);
    if (waiter.held) this.holds++;
    return lastWaiter;
  }

  takeWaiter(id: number): Waiter | undefined {
    const waiter = this.waiters?.get(id);
    if (waiter) {
      this.waiters?.delete(id);
      if (waiter.held) this.holds--;
    }
    return waiter;
  }

  setHeld(id: number, held: boolean): void {
    const waiter = this.waiters?.get(id);
    if (!waiter || waiter.held === held) return;
    waiter.held = held;
    this.holds += held ? 1 : -1;
  }

  /** Adds a stream, or notes that it was used. */
  addStream(stream: OwnedStream): void {
    this.streams?.delete(stream);
    (this.streams ??= new Set()).add(stream);
    if (this === root && this.streams.size > MAX_BACKGROUND_STREAMS && loaded) this.dropStream(this.streams, stream);
  }

  removeStream(stream: OwnedStream): void {
    this.streams?.delete(stream);
  }

  /** Closes the stream that is least likely to be missed, such as a body that nobody reads. */
  private dropStream(streams: Set<OwnedStream>, added: OwnedStream): void {
    const others = [...streams].filter((stream) => stream !== added);
    const dropped = others.find((stream) => !stream.reading) ?? others[0];
    streams.delete(dropped);
    dropped.lose(`more than ${MAX_BACKGROUND_STREAMS} calls were left open outside any request`);
  }

  private handOver(): void {
    const { waiters, streams } = this;
    const heir = rootTask();
    heir.holds += this.holds;
    if (waiters) for (const [id, waiter] of waiters) (heir.waiters ??= new Map()).set(id, waiter);
    this.end();
    if (streams) for (const stream of streams) heir.addStream(stream);
  }

  /** Forgets a task that the worker has ended, and all its work. */
  release(): void {
    const { waiters, streams } = this;
    this.lost = true;
    this.end();
    if (waiters) for (const waiter of waiters.values()) waiter.lose?.();
    if (streams) for (const stream of streams) stream.lose("the request that opened it hit a limit");
  }

  private end(): void {
    this.ended = true;
    tasks.delete(this.id);
    const cleanups = this.cleanups;
    this.waiters = this.streams = this.cleanups = this.oncancel = this.onturn = undefined;
    if (cleanups) for (const cleanup of cleanups) cleanup();
  }
}

/** The task that loads the program, and then runs its background work. */
export function rootTask(): Task {
  return root as Task;
}

/** Finds the task that an event is for. */
export function beginEvent(id: number): Task | undefined {
  const task = tasks.get(id);
  eventTask = task ?? root;
  return task;
}

export function beginTask(id: number): Task {
  loaded = id !== ROOT_TASK;
  return (eventTask = new Task(id));
}

/**
 * The task that the running code belongs to, across `await`. Code of a task that has ended is background work,
 * except in the rest of the event in which that task was lost. Check `ended`: the result may be over too.
 */
export function currentTask(): Task {
  const event = eventTask as Task;
  return tasks.get(native.taskId()) ?? (event.lost || rootTask().lost ? event : rootTask());
}

/** The task to name in a log: the running code's own, or else the one whose event woke it. */
export function blamedTask(): Task {
  return tasks.get(native.taskId()) ?? (eventTask as Task);
}

/** The value that follows running code across `await` and timers, for AsyncLocalStorage. */
export const contextValue = native.contextValue;

export function setContextValue(value: unknown): void {
  native.setContext(native.taskId(), value);
}

/** Runs code, and whatever that starts, in a task and with a context value. */
export function runAs<T>(task: Task, value: unknown, run: () => T): T {
  const outerId = native.taskId();
  const outerValue = native.contextValue();
  native.setContext(task.id, value);
  try {
    return run();
  } finally {
    native.setContext(outerId, outerValue);
  }
}

/** As a base class, it has its heirs put their fields on an object that exists. */
// oxlint-disable-next-line no-extraneous-class
class Existing {
  constructor(object: object) {
    return object;
  }
}

/** Marks a promise with the op that it is for. A WeakMap would cost each op several times as much. */
class PendingOp extends Existing {
  readonly #task: Task;
  readonly #id: number;

  constructor(promise: Promise<unknown>, task: Task, id: number) {
    super(promise);
    this.#task = task;
    this.#id = id;
  }

  static setHeld(promise: object, held: boolean): void {
    if (#task in promise) promise.#task.owner.setHeld(promise.#id, held);
  }
}

/** Returns the function that calls an asynchronous op. */
export function asyncOp<Signature extends (...args: never[]) => Promise<unknown>>(name: string): Signature {
  const start = op<(waiter: number, ...args: OpArgument[]) => void>(name);
  const call = (...args: OpArgument[]): Promise<unknown> => {
    const task = currentTask();
    let id = 0;
    const promise = new Promise((resolve, reject) => {
      if (task.ended) return;
      id = task.addWaiter({ held: true, settle: (ok, value) => (ok ? resolve(value) : reject(value)) });
      try {
        start(id, ...args);
      } catch (error) {
        task.takeWaiter(id);
        throw error;
      }
    });
    void new PendingOp(promise, task, id);
    return promise;
  };
  return call as unknown as Signature;
}

/** Says whether the very promise that an asyncOp returned keeps a script running, as Node's ref and unref do. */
export function setHeld(promise: Promise<unknown>, held: boolean): void {
  PendingOp.setHeld(promise, held);
}
