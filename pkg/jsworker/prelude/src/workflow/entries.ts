// The entries that both the workflow and its steps journal.
import type { Level } from "../core/output";
import type { StoredError } from "./errors";
import type { Entry } from "./host";
import type { Step } from "./scope";

export function consoleEntry(level: Level, message: string): Entry {
  return { op: "op_console", result: { level, message: `${message}\n` } };
}

export function beginEntry({ name }: Step): Entry {
  return { op: "op_step_begin", name, result: { step: name } };
}

export function failureEntry({ name }: Step, isLast: boolean, error: StoredError): Entry {
  return { op: isLast ? "op_step_complete" : "op_step_retry", name, is_error: true, result: { step: name, error } };
}

export function successEntry({ name }: Step, outcome: object): Entry {
  return { op: "op_step_complete", name, result: { step: name, ...outcome } };
}
