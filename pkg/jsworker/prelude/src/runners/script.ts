// Runs a module until nothing is left for it to wait on. The reply is its exit status.
import { describeThrown } from "../core/format";
import { writeLine } from "../core/output";
import { importEntry } from "../core/program";
import { currentTask, type Task } from "../core/task";

const UNCAUGHT = 1;

let statusAtEnd: () => number = () => 0;

/** Lets `process.exitCode` and the `exit` event have a say in a normal end. */
export function onNormalEnd(status: () => number): void {
  statusAtEnd = status;
}

export function start(task: Task): void {
  let evaluated = false;
  importEntry().then(
    () => (evaluated = true),
    (error: unknown) => uncaught(error, task, false),
  );
  task.afterEachTurn(() => {
    if (task.holds > 0) return;
    if (evaluated) return exit(statusAtEnd());
    writeLine("error", "Uncaught: a top-level await never resolved, and nothing is left to wait for");
    exit(UNCAUGHT);
  });
}

export function uncaught(error: unknown, task: Task, rejection: boolean): void {
  if (task.ended) return;
  writeLine("error", `Uncaught ${rejection ? "(in promise) " : ""}${describeThrown(error)}`);
  exit(UNCAUGHT);
}

/** Ends the script. Its isolate is single-use, so the code that called this stops too. */
export function exit(status: number): void {
  currentTask().finish(String(status & 0xff));
}
