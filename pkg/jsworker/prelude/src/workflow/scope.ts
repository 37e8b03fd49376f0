// Where an operation happens: in the workflow itself, or in an attempt at a step.
import type { Level } from "../core/output";
import { contextValue } from "../core/task";
import type { FileRequest } from "./files";

export interface Step {
  name: string;
  body: () => unknown;
  retries: number;
}

export interface Scope {
  random(): number;
  log(level: Level, message: string): void;
  file(request: FileRequest): Promise<unknown>;
  sleep(ms: number): Promise<unknown>;
  step(step: Step): Promise<unknown>;
  wait(request: unknown): Promise<unknown>;
}

let workflow: Scope | undefined;

export function setWorkflowScope(scope: Scope): void {
  workflow = scope;
}

/** An attempt's scope follows its code across `await`. */
export function currentScope(): Scope {
  return (contextValue() ?? workflow) as Scope;
}
