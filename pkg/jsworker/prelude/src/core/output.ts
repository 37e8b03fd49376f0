// Where console output goes: the worker's stdout and stderr for a script, else the host's log.
import { op } from "./ops";
import { blamedTask } from "./task";

export type Level = "debug" | "log" | "info" | "warn" | "error";

const write = op<(level: Level, label: string, data: string | Uint8Array, line: boolean) => void>("output.write");

/** Writes one entry. For a script, "warn" and "error" go to stderr. */
export function writeLine(level: Level, text: string, task = blamedTask()): void {
  write(level, task.label, text, true);
}

/** Writes with no line ending added, for `process.stdout` and `process.stderr`. */
export function writeRaw(level: Level, data: string | Uint8Array): void {
  write(level, blamedTask().label, data, false);
}
