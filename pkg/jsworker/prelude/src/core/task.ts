// A task is one script run, request or invocation. It owns its timers, ops and streams,
// and when it ends they are dropped: their callbacks never run and their promises never settle.
import { native, type OpArgument } from "./native";
import { op } from "./ops";

/** Something that the worker will report on: a timer, or an asynchronous op. */
export interface Waiter {
  /** Whether it keeps a script running. */
  held: boolean;
  settle(ok: boolean, value: unknown): void;
}

const finishTask = op<(id: number, message?: OpArgument, more?: OpArgument) => void>("task.finish");
const failTask = op<(id: number, message: string) => void>("task.fail");
const watchTurns = op<(id: number) => void>("task.watchTurns");
const pauseClock = op<(id: number, paused: boolean) => void>("task.pauseClock");

/** The id of an isolate's own task, in which a runner's `prepare` runs. It lasts as long as the isolate. */
export const ROOT_TASK = 1;

const tasks = new Map<number, Task>();
let eventTask: Task | undefined;
let lastWaiter = 0;

export class Task {
  /** Names the task in logs. */
  label = "";
  ended = false;
  /** Called if the host closes the task's stream. Without it, that ends the task. */
  oncancel: (() => void) | undefined = undefined;
  /** How many held waiters it has. With none, nothing more of its own will happen. */
  holds = 0;
  onturn: (() => void) | undefined = undefined;
  /** Told of held waiters that are left when it finishes, and of each timer or op that is started after its end. */
  ondropped: ((task: Task, count: number) => void) | undefined = undefined;
  private waiters: Map<number, Waiter> | undefined = undefined;
  private cleanups: (() => void)[] | undefined = undefined;

  constructor(readonly id: number) {
    tasks.set(id, this);
  }

  /** Ends the task, after what it has written. A last message may go with it: `message` then `more`, joined. */
  finish(message?: OpArgument, more?: OpArgument): void {
    if (this.ended) return;
    if (this.holds > 0) this.ondropped?.(this, this.holds);
    finishTask(this.id, message, more);
    this.release();
  }

  /** Ends the task with a failure whose code is "exception". */
  fail(message: string): void {
    if (this.ended) return;
    failTask(this.id, message);
    this.release();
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

  /** Forgets a task that the worker has ended. */
  release(): void {
    this.ended = true;
    tasks.delete(this.id);
    const cleanups = this.cleanups;
    this.waiters = this.cleanups = this.oncancel = this.onturn = undefined;
    if (cleanups) for (const cleanup of cleanups) cleanup();
  }
}

/** Finds the task that an event is for. */
export function beginEvent(id: number): Task | undefined {
  return (eventTask = tasks.get(id));
}

export function beginTask(id: number): Task {
  return (eventTask = new Task(id));
}

/**
 * The task that the running code belongs to, across `await`. Code of a task that has
 * ended belongs to the task whose event woke it. Check `ended`: that one may be over too.
 */
export function currentTask(): Task {
  return tasks.get(native.taskId()) ?? (eventTask as Task);
}

/** The value that follows running code across `await` and timers, for AsyncLocalStorage. */
export const contextValue = native.contextValue;

export function setContextValue(value: unknown): void {
  native.setContext(native.taskId(), value);
}

const pendingOps = new WeakMap<Promise<unknown>, [Task, number]>();

/** Returns the function that calls an asynchronous op. */
export function asyncOp<Signature extends (...args: never[]) => Promise<unknown>>(name: string): Signature {
  const start = op<(waiter: number, ...args: OpArgument[]) => void>(name);
  const call = (...args: OpArgument[]): Promise<unknown> => {
    const task = currentTask();
    let id = 0;
    const promise = new Promise((resolve, reject) => {
      if (task.ended) return task.ondropped?.(task, 1);
      id = task.addWaiter({ held: true, settle: (ok, value) => (ok ? resolve(value) : reject(value)) });
      try {
        start(id, ...args);
      } catch (error) {
        task.takeWaiter(id);
        throw error;
      }
    });
    pendingOps.set(promise, [task, id]);
    return promise;
  };
  return call as unknown as Signature;
}

/** Says whether the very promise that an asyncOp returned keeps a script running, as Node's ref and unref do. */
export function setHeld(promise: Promise<unknown>, held: boolean): void {
  const pending = pendingOps.get(promise);
  pending?.[0].setHeld(pending[1], held);
}
