// What a workflow can call: the globals, `ctx` and the `tide` module.
// Users' types for it are internal/workflow/tide.d.ts.
import { createConsole } from "../core/console";
import { checkDelay, checkJson, checkName, checkOptions, MAX_DELAY, rejecting } from "./arguments";
import { performance } from "./clock";
import { CancelledError, NonRetryableError } from "./errors";
import type { FileRequest } from "./files";
import { env } from "./grant";
import { sandbox } from "./sandbox";
import { S } from "./schema";
import { currentScope, type Step } from "./scope";
import { readStepOptions } from "./step-options";

const MAX_LINE = 2 ** 20;

function file(op: FileRequest["op"], path: unknown, data?: FileRequest["data"]): Promise<unknown> {
  return currentScope().file({ op, name: checkName(path, "a path"), data });
}

const files = {
  readFile: rejecting((path: unknown) => file("op_read_file", path)),
  readFileBytes: rejecting((path: unknown) => file("op_read_file_bytes", path)),
  removeFile: rejecting((path: unknown) => file("op_remove_file", path)),
  listFiles: rejecting((path: unknown = "") => file("op_list_files", path)),
  writeFile: rejecting((path: unknown, text: unknown) => {
    if (typeof text !== "string") throw new TypeError("writeFile takes a string; use writeFileBytes for bytes");
    return file("op_write_file", path, text);
  }),
  writeFileBytes: rejecting((path: unknown, data: unknown) => {
    if (!(data instanceof Uint8Array)) throw new TypeError("writeFileBytes takes a Uint8Array; use writeFile for text");
    // A replay may get to the write after the caller reuses it.
    return file("op_write_file_bytes", path, new Uint8Array(data));
  }),
};

function stepOf(name: string, body: Step["body"], retries: number, options: unknown): Step {
  // It takes a folder, which the step's own argument is not.
  const run = body === files.listFiles ? () => files.listFiles() : body;
  try {
    return { name, body: run, ...readStepOptions(name, retries, options) };
  } catch (fault) {
    // The fault takes the place of the body, so that a step whose outcome is in the journal still replays.
    return { name, body: () => Promise.reject(fault), retries: 0 };
  }
}

const step = rejecting((name: unknown, body: unknown, options?: { retries?: unknown }) => {
  const retries = options?.retries ?? 0;
  if (typeof body !== "function") throw new TypeError("step takes a name and a function");
  if (typeof retries !== "number" || !(Number.isInteger(retries) || retries === Infinity) || retries < 0) {
    throw new TypeError("the retries of a step must be an integer of 0 or more");
  }
  return currentScope().step(stepOf(checkName(name, "the name of a step"), body as Step["body"], retries, options));
});

const sleep = rejecting((ms: unknown) => {
  if (typeof ms !== "number" || !(ms <= MAX_DELAY)) {
    throw new TypeError("sleep takes a number of milliseconds, up to 100 years");
  }
  return currentScope().sleep((now) => now + Math.max(Math.ceil(ms), 0));
});

const sleepUntil = rejecting((date: unknown) => {
  const isTime = date instanceof Date || typeof date === "number" || typeof date === "string";
  const at = isTime ? new Date(date).getTime() : NaN;
  if (!(at <= Date.now() + MAX_DELAY)) {
    throw new TypeError("sleepUntil takes a Date, its text or its Unix milliseconds, up to 100 years ahead");
  }
  return currentScope().sleep((now) => Math.max(at, now));
});

const now = rejecting(() => currentScope().now());

const hitl = {
  wait: rejecting((request?: { title?: unknown }) => {
    if (typeof request?.title !== "string" || request.title === "") {
      throw new TypeError("hitl.wait takes a request with a title");
    }
    return currentScope().wait(checkJson(request, "the request of hitl.wait", 1));
  }),
};

const waitFor = rejecting((name: unknown, options?: unknown) => {
  const { timeout = Infinity } = checkOptions(options, ["timeout"], "waitFor");
  const limit = timeout === Infinity ? undefined : checkDelay(timeout, "the timeout of waitFor");
  return currentScope().waitFor(checkName(name, "the name of a signal"), limit);
});

const child = rejecting((workflow: unknown, input?: unknown) =>
  currentScope().child(checkName(workflow, "the name of a workflow"), checkJson(input, "the input of a child", 4)),
);

type Console = Record<string, (...args: never[]) => void>;

function newConsole(): Console {
  const cut = (text: string): string =>
    text.length > MAX_LINE ? `${text.slice(0, MAX_LINE)}… (${text.length - MAX_LINE} more characters)` : text;
  return createConsole(
    (level, text) => currentScope().log(level, cut(text)),
    () => performance.now(),
  );
}

let consoleOfRun: Console | undefined;

/** Forgets the counts, timers and groups of an earlier run. */
export function resetConsole(): void {
  consoleOfRun = undefined;
}

const console = Object.fromEntries(
  Object.keys(newConsole()).map((name) => [name, (...args: never[]) => (consoleOfRun ??= newConsole())[name](...args)]),
);

/** Stands in for a part of Tide that is out of scope: anything beneath it can be named, and calling it says so. */
function unsupported(name: string): object {
  const refuse = (): never => {
    throw new Error(`${name} is not supported: Tide's ai, state and Argon calls are out of scope for nativesandbox`);
  };
  return new Proxy(refuse, {
    get: (target, key) =>
      typeof key === "symbol" || key === "then" || key in target
        ? Reflect.get(target, key)
        : unsupported(`${name}.${key}`),
  });
}

const capabilities = { step, sleep, hitl, log: console.log, ...files, ai: unsupported("ai") };

export const globals = { ...capabilities, console, S, state: unsupported("state") };

/** These are globals too, but programs may have their own of the same names. */
export const laterCapabilities = { now, sleepUntil, waitFor, child, sandbox, CancelledError, NonRetryableError };

export const random = (): number => currentScope().random();

interface Definition {
  input?: unknown;
  argon?: unknown;
  run?: (input: unknown, context: object) => unknown;
}

function defineWorkflow(definition?: Definition): object {
  if (typeof definition?.run !== "function") throw new TypeError("defineWorkflow takes an object with a run function");
  const context = {
    ...capabilities,
    ...laterCapabilities,
    env: env(),
    llm: unsupported("llm"),
    ...(definition.argon === undefined ? {} : { argon: unsupported("argon") }),
  };
  return { schema: definition.input ?? S.object({}), main: (input: unknown) => definition.run?.(input, context) };
}

export const tide = { defineWorkflow, S, CancelledError, NonRetryableError };
