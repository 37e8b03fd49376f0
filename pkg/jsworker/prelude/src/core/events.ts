// What the worker asks of an isolate. Microtasks run after each event.
import { describeThrown } from "./format";
import { op } from "./ops";
import { beginEvent, beginTask, type Task } from "./task";
import { afterMicrotasks, runTicks } from "./ticks";
import { reportUncaught, runner } from "./uncaught";

// The same as eventKind in the worker.
const AFTER_MICROTASKS = 0;
const PREPARE = 1;
const START = 2;
const SETTLE = 3;
const CANCEL = 4;
const TURN = 5;
const RELEASE = 6;

const prepared = op<() => void>("isolate.prepared");

async function prepare(root: Task): Promise<void> {
  try {
    await runner().prepare?.();
    prepared();
  } catch (error) {
    root.fail(describeThrown(error));
  }
}

function start(task: Task, head: string, body: Uint8Array<ArrayBuffer> | undefined): void {
  try {
    runner().start(task, head, body);
  } catch (error) {
    task.fail(describeThrown(error));
  }
}

export function dispatch(kind: number, id: number, a: unknown, b: unknown, c: unknown): void {
  if (kind === START) return start(beginTask(id), a as string, b as Uint8Array<ArrayBuffer> | undefined);
  if (kind === PREPARE) return void prepare(beginTask(id));
  if (kind === AFTER_MICROTASKS) return afterMicrotasks();
  const task = beginEvent(id);
  if (!task) return;
  try {
    if (kind === SETTLE) task.takeWaiter(a as number)?.settle(b as boolean, c);
    else if (kind === TURN) task.onturn?.();
    else if (kind === RELEASE) task.release();
    else if (kind === CANCEL) (task.oncancel ?? (() => task.finish()))();
  } catch (error) {
    reportUncaught(error, task);
  }
  runTicks();
}
