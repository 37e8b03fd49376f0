// Types for nativesandbox workflows. Keep this file where your tsconfig.json includes it,
// with "lib": ["es2023", "webworker"] and "types": [], since a workflow has Web APIs, but no DOM and no Node.

declare namespace Tide {
  /** A plain JSON descriptor of values of type T. */
  interface Schema<T = unknown> {
    readonly type: string;
    /** Carries T for `Infer`, and is never present. */
    readonly "~infer"?: { value: T };
  }

  interface OptionalSchema<T> extends Schema<T | undefined> {
    readonly type: "optional";
  }

  type Flatten<T> = { [K in keyof T]: T[K] };
  type ObjectOf<F extends Record<string, Schema>> = Flatten<
    { [K in keyof F as F[K] extends { type: "optional" } ? never : K]: Infer<F[K]> } & {
      [K in keyof F as F[K] extends { type: "optional" } ? K : never]?: Infer<F[K]>;
    }
  >;

  interface Money {
    amount: string | number;
    /** Three capital letters, such as "EUR". */
    currency: string;
  }

  interface SchemaBuilder {
    text(): Schema<string>;
    integer(): Schema<number>;
    int(): Schema<number>;
    /** An integer of 0 or more. */
    nat(): Schema<number>;
    conceptRef(): Schema<number>;
    individualRef(): Schema<number>;
    /** A number, or a string that holds one. */
    decimal(): Schema<string | number>;
    real(): Schema<string | number>;
    money(): Schema<Money>;
    /** YYYY-MM-DD. */
    date(): Schema<string>;
    /** ISO 8601, such as 2030-01-31T09:30:00Z. */
    dateTime(): Schema<string>;
    boolean(): Schema<boolean>;
    /** A string that is not empty. */
    iri(): Schema<string>;
    object<F extends Record<string, Schema>>(fields: F): Schema<ObjectOf<F>>;
    list<T>(element: Schema<T>): Schema<T[]>;
    /** An array with no two items equal. */
    set<T>(element: Schema<T>): Schema<T[]>;
    optional<T>(inner: Schema<T>): OptionalSchema<T>;
    default<T>(inner: Schema<T>, value: NoInfer<T>): Schema<T>;
  }

  /** Out of scope: calling it, or anything beneath it, throws. */
  interface Unsupported {
    (...args: unknown[]): never;
    readonly [name: string]: Unsupported;
  }

  /** The variables that the operator granted. A bound secret is its placeholder. */
  type Env = Readonly<Record<string, string | undefined>>;

  /** What the body of a step is called with. */
  interface StepInfo {
    /** The same for each attempt at this step, across crashes too, and for no other step. */
    readonly idempotencyKey: string;
    /** Counts from 1. */
    readonly attempt: number;
    /** Aborts when the attempt ends, as at its timeout or a cancel. */
    readonly signal: AbortSignal;
  }

  /** Times are in milliseconds. */
  interface StepOptions {
    /** How many more times to try. */
    retries?: number;
    /** For each attempt. */
    timeout?: number;
    /** A number is `initial`. `jitter` is the share of a pause that may be taken off it at random. */
    backoff?: number | { initial?: number; factor?: number; max?: number; jitter?: number | boolean };
  }

  /** A number is of mebibytes, and text has its unit. */
  type Size = number | string;

  interface SandboxSpec {
    memory?: Size;
    cpus?: number;
    pids?: number;
    disk?: Size;
    image?: string;
    runtime?: "node" | "python";
    env?: Record<string, string>;
    network?: "none" | "bridge";
  }

  interface ExecOptions {
    env?: Record<string, string>;
    cwd?: string;
    timeoutMs?: number;
    maxOutput?: Size;
  }

  interface ExecResult {
    /** Null after a timeout. */
    code: number | null;
    stdout: string;
    stderr: string;
    timedOut: boolean;
    reason: string;
    signal?: string;
    pidsLimitHit: boolean;
    oomKilled: boolean;
    stdoutTruncated: boolean;
    stderrTruncated: boolean;
    durationMs: number;
    cpuTimeMs: number;
    peakMemoryBytes: number;
  }

  /** Outside a step, each call is a step of its own. */
  interface Sandbox {
    exec(command: string, options?: ExecOptions): Promise<ExecResult>;
    writeFile(path: string, data: string | Uint8Array): Promise<void>;
    readFile(path: string): Promise<Uint8Array & { toString(encoding?: string): string }>;
    exists(path: string): Promise<boolean>;
  }

  interface Context {
    now: typeof now;
    sleepUntil: typeof sleepUntil;
    waitFor: typeof waitFor;
    child: typeof child;
    sandbox: typeof sandbox;
    env: Env;
    NonRetryableError: typeof NonRetryableError;
    CancelledError: typeof CancelledError;
    step: typeof step;
    sleep: typeof sleep;
    hitl: typeof hitl;
    log: typeof log;
    readFile: typeof readFile;
    readFileBytes: typeof readFileBytes;
    writeFile: typeof writeFile;
    writeFileBytes: typeof writeFileBytes;
    removeFile: typeof removeFile;
    listFiles: typeof listFiles;
    ai: Unsupported;
    llm: Unsupported;
    argon?: Unsupported;
  }

  interface Workflow<Input, Result> {
    schema: Schema<Input>;
    main(input: Input): Result;
  }

  /** What a test file exports as `tests`, for `nativesandbox workflow test`. */
  type Tests = Record<string, TestCase>;

  interface TestCase {
    input?: unknown;
    /** For the human waits, in the order that they begin. */
    answers?: { action: string; payload?: unknown; comment?: string; resolvedBy?: string }[];
    /** Sent before it starts. */
    signals?: { name: string; payload?: unknown }[];
    /** What each child workflow returns, by its name. */
    children?: Record<string, unknown>;
    /** What the workflow must return. */
    result?: unknown;
    /** Part of the message that it must fail with. */
    error?: string;
  }
}

/** The type of the values that a schema accepts, with defaults filled in. */
type Infer<S> = S extends Tide.Schema<infer T> ? T : never;

interface HitlWaitRequest {
  title: string;
  /** What an answer may call the wait, even before it begins. */
  name?: string;
  description?: string;
  tags?: string[];
  priority?: string;
  payload?: unknown;
  classification?: string;
  moduleName?: string;
  [other: string]: unknown;
}

interface HumanWaitOutcome {
  action: string;
  payload: unknown;
  comment: string | null;
  resolvedBy: string | null;
  /** ISO 8601. */
  resolvedAt: string;
}

declare const S: Tide.SchemaBuilder;

/**
 * Runs `body` once. Its result and its changes to files commit as one unit, and a replay skips it.
 * If it throws, its changes are dropped, and it is tried up to `retries` more times.
 * The result comes back as JSON would carry it, or as the Uint8Array or ArrayBuffer that it is.
 */
declare function step<T>(
  name: string,
  body: (step: Tide.StepInfo) => T | Promise<T>,
  options?: Tide.StepOptions,
): Promise<T>;

/** A step that throws it is not tried again. */
declare class NonRetryableError extends Error {}

/** What the operations in progress reject with when the invocation is cancelled. */
declare class CancelledError extends Error {}

/** The real time in Unix milliseconds, journaled. `Date` is frozen. */
declare function now(): Promise<number>;

declare function sleepUntil(date: Date | number | string): Promise<void>;

/** Gives the payload of the next signal of that name, or null after `timeout` milliseconds. */
declare function waitFor<T = unknown>(name: string): Promise<T>;
declare function waitFor<T = unknown>(name: string, options: { timeout?: number }): Promise<T | null>;

/** Starts another workflow, and gives its result. */
declare function child<T = unknown>(workflow: string, input?: unknown): Promise<T>;

/** Gives the invocation's own sandbox. It needs --allow-sandbox. */
declare function sandbox(spec?: Tide.SandboxSpec): Promise<Tide.Sandbox>;

/** Waits. After a restart it waits only for what is left. */
declare function sleep(ms: number): Promise<void>;

declare const hitl: {
  /** Suspends the invocation until someone answers. It cannot be called inside a step. */
  wait(request: HitlWaitRequest): Promise<HumanWaitOutcome>;
};

declare function log(...values: unknown[]): void;

declare function readFile(path: string): Promise<string>;
declare function readFileBytes(path: string): Promise<Uint8Array>;
/** Makes any missing folders. */
declare function writeFile(path: string, text: string): Promise<void>;
declare function writeFileBytes(path: string, data: Uint8Array): Promise<void>;
/** Rejects if there is no such file. */
declare function removeFile(path: string): Promise<void>;
/** Lists every file beneath a folder, by its path from the root, sorted. */
declare function listFiles(folder?: string): Promise<string[]>;

declare const ai: Tide.Unsupported;
declare const state: Tide.Unsupported;

interface Console {
  log(...values: unknown[]): void;
  info(...values: unknown[]): void;
  debug(...values: unknown[]): void;
  warn(...values: unknown[]): void;
  error(...values: unknown[]): void;
}
declare var console: Console;

interface Performance {
  /** 0, except in the body of a step that has a grant. */
  now(): number;
}
declare var performance: Performance;

/** The "webworker" library has the rest of it. */
interface AbortSignal {
  readonly aborted: boolean;
}

declare module "tide" {
  const nonRetryableError: typeof NonRetryableError;
  const cancelledError: typeof CancelledError;
  export { cancelledError as CancelledError, nonRetryableError as NonRetryableError };
  export const S: Tide.SchemaBuilder;
  export function defineWorkflow<Input = Record<string, never>, Result = unknown>(definition: {
    input?: Tide.Schema<Input>;
    argon?: unknown;
    run(input: Input, ctx: Tide.Context): Result;
  }): Tide.Workflow<Input, Result>;
}
