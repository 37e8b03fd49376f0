// What a workflow can call: the globals, `ctx` and the `tide` module.
// Users' types for it are internal/workflow/tide.d.ts.
import { createConsole } from "../core/console";
import type { FileRequest } from "./files";
import { S } from "./schema";
import { currentScope } from "./scope";
import { asJson } from "./values";

const MAX_NAME = 4096;
const MAX_LINE = 2 ** 20;
const MAX_REQUEST = 2 ** 20;
const MAX_SLEEP = 100 * 365.25 * 24 * 3600 * 1000;

/** Makes an operation reject where it would throw. */
function rejecting<Args extends unknown[]>(
  operation: (...args: Args) => Promise<unknown>,
): (...args: Args) => Promise<unknown> {
  return (...args) => {
    try {
      return operation(...args);
    } catch (error) {
      return Promise.reject(error);
    }
  };
}

function checkName(name: unknown, what: string): string {
  if (typeof name !== "string") throw new TypeError(`${what} must be a string`);
  if (name.length > MAX_NAME) throw new RangeError(`${what} is over the limit of ${MAX_NAME} characters`);
  return (name as string & { toWellFormed(): string }).toWellFormed(); // as the journal will give it back
}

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

function faultInOptions(name: string, options: unknown): TypeError | undefined {
  if (options === undefined || options === null) return undefined;
  const step = `step ${JSON.stringify(name)}`;
  if (typeof options !== "object") return new TypeError(`the options of ${step} must be an object, as { retries: 2 }`);
  const unknown = Object.keys(options).find((key) => key !== "retries");
  if (unknown === undefined) return undefined;
  return new TypeError(`${step} has the unknown option ${JSON.stringify(unknown)}; the only option is retries`);
}

const step = rejecting((name: unknown, body: unknown, options?: { retries?: unknown }) => {
  const retries = options?.retries ?? 0;
  if (typeof body !== "function") throw new TypeError("step takes a name and a function");
  if (typeof retries !== "number" || !(Number.isInteger(retries) || retries === Infinity) || retries < 0) {
    throw new TypeError("the retries of a step must be an integer of 0 or more");
  }
  const stepName = checkName(name, "the name of a step");
  const fault = faultInOptions(stepName, options);
  // The fault takes the place of the body, so that a step whose outcome is in the journal still replays.
  if (fault) return currentScope().step({ name: stepName, body: () => Promise.reject(fault), retries: 0 });
  return currentScope().step({ name: stepName, body: body as () => unknown, retries });
});

const sleep = rejecting((ms: unknown) => {
  if (typeof ms !== "number" || !(ms <= MAX_SLEEP)) {
    throw new TypeError("sleep takes a number of milliseconds, up to 100 years");
  }
  return currentScope().sleep(Math.max(Math.ceil(ms), 0));
});

const hitl = {
  wait: rejecting((request?: { title?: unknown }) => {
    if (typeof request?.title !== "string" || request.title === "") {
      throw new TypeError("hitl.wait takes a request with a title");
    }
    const stored = asJson(request, "the request of hitl.wait");
    if (JSON.stringify(stored).length > MAX_REQUEST) {
      throw new RangeError("the request of hitl.wait is over the limit of 1 MiB");
    }
    return currentScope().wait(stored);
  }),
};

const console = createConsole(
  (level, text) =>
    currentScope().log(
      level,
      text.length > MAX_LINE ? `${text.slice(0, MAX_LINE)}… (${text.length - MAX_LINE} more characters)` : text,
    ),
  () => 0,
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
    llm: unsupported("llm"),
    ...(definition.argon === undefined ? {} : { argon: unsupported("argon") }),
  };
  return { schema: definition.input ?? S.object({}), main: (input: unknown) => definition.run?.(input, context) };
}

export const tide = { defineWorkflow, S };
