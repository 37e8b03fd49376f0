// Types for nativesandbox workflows. Keep this file where your tsconfig.json includes it,
// with "lib": ["es2023"] and "types": [], since a workflow has no DOM and no Node.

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

  interface Context {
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
 * The result comes back as JSON would carry it, or as a Uint8Array.
 */
declare function step<T>(name: string, body: () => T | Promise<T>, options?: { retries?: number }): Promise<T>;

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
  /** Always 0. */
  now(): number;
}
declare var performance: Performance;

declare module "tide" {
  export const S: Tide.SchemaBuilder;
  export function defineWorkflow<Input = Record<string, never>, Result = unknown>(definition: {
    input?: Tide.Schema<Input>;
    argon?: unknown;
    run(input: Input, ctx: Tide.Context): Result;
  }): Tide.Workflow<Input, Result>;
}
