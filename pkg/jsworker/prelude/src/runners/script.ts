// Runs a module until nothing is left for it to wait on. The reply is its exit status.
import { describeThrown } from "../core/format";
import { writeLine } from "../core/output";
import { importEntry } from "../core/program";
import { currentTask, type Task } from "../core/task";
import { whenQuiet } from "../core/ticks";

const UNCAUGHT = 1;

/** How `process` has a say in a normal end. */
interface Ending {
  /** Called each time that nothing is left to wait for. It may start more. */
  beforeExit(): void;
  status(): number;
}

let ending: Ending | undefined;

export function onNormalEnd(given: Ending): void {
  ending = given;
}

export function start(task: Task): void {
  let evaluated = false;
  importEntry().then(
    () => (evaluated = true),
    (error: unknown) => uncaught(error, task, false),
  );
  const endIfIdle = (): void => {
    if (task.holds > 0) return;
    if (evaluated) return exit(ending?.status() ?? 0);
    writeLine("error", "Uncaught: a top-level await never resolved, and nothing is left to wait for");
    exit(UNCAUGHT);
  };
  task.afterEachTurn(() => {
    if (task.holds > 0) return;
    whenQuiet(endIfIdle);
    ending?.beforeExit();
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
