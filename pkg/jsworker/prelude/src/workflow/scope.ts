// Where an operation happens: in the workflow itself, or in an attempt at a step.
import type { Level } from "../core/output";
import { contextValue } from "../core/task";
import type { FileRequest } from "./files";
import type { StepOptions } from "./step-options";

/** What the body of a step is called with. */
export interface StepInfo {
  readonly idempotencyKey: string;
  readonly attempt: number;
  readonly signal: object;
}

export interface Step extends StepOptions {
  name: string;
  body: (info: StepInfo) => unknown;
}

export interface Scope {
  readonly hasRealClock: boolean;
  random(): number;
  log(level: Level, message: string): void;
  file(request: FileRequest): Promise<unknown>;
  now(): Promise<number>;
  /** `end` turns the time at which the sleep begins into that at which it ends. */
  sleep(end: (now: number) => number): Promise<unknown>;
  step(step: Step): Promise<unknown>;
  wait(request: unknown): Promise<unknown>;
  waitFor(name: string, timeout: number | undefined): Promise<unknown>;
  child(workflow: string, input: unknown): Promise<unknown>;
  /** Takes what was thrown in a callback, or with `promise` a rejection that has no handler yet. */
  uncaught(error: unknown, promise: Promise<unknown> | undefined): void;
}

let workflow: Scope | undefined;

export function setWorkflowScope(scope: Scope | undefined): void {
  workflow = scope;
}

/** An attempt's scope follows its code across `await`. */
export function currentScope(): Scope {
  return (contextValue() ?? workflow) as Scope;
}
