// Work that belongs to no request.
import { rootTask, runAs } from "./task";
import { IMMEDIATELY, Timer } from "./timers";

/** Runs a callback in a later turn of the root task, whatever becomes of the current one. */
export function inBackground(callback: () => void): void {
  runAs(rootTask(), undefined, () => new Timer(callback, IMMEDIATELY));
}
