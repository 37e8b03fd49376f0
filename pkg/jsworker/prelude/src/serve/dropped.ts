// Tells the gateway's log of work that a request left unfinished.
import { writeLine } from "../core/output";
import type { Task } from "../core/task";

/** These entries share the console's budget, and a function that leaves a timer at each request must not use it up. */
const ENTRIES_PER_SECOND = 20;

let windowEnd = 0;
let entries = 0;
let unlogged = 0;

export function logDroppedWork(task: Task, count: number): void {
  const now = Date.now();
  if (now >= windowEnd) {
    windowEnd = now + 1000;
    entries = 0;
  }
  entries++;
  if (entries > ENTRIES_PER_SECOND) {
    unlogged += count;
    return;
  }
  const others = unlogged > 0 ? `, and ${unlogged} of earlier requests` : "";
  unlogged = 0;
  writeLine("dropped", `${count} of its timers and calls${others}`, task);
}
