// `process`. It describes the isolate, and tells nothing of the host.
import { mutable } from "../core/harden";
import { load } from "../core/native";
import { type Level, writeLine, writeRaw } from "../core/output";
import { settings } from "../core/program";
import { interceptUncaught, runner, watchLateHandlers } from "../core/uncaught";
import { onNormalEnd } from "../runners/script";
import { now } from "../web/clock";
import { clonedAs } from "../web/webidl";
import { codecOf, utf8 } from "./codecs";
import { changeDirectory, cwd } from "./cwd";
import { checkInteger, checkString, invalidType, notImplemented, unsupported } from "./errors";
import { EventEmitter } from "./events";
import { named } from "./fs/failures";
import { getBuiltinModule } from "./index";
import { nextTick } from "./later";
import type * as streamUnit from "./stream";

/** The release of Node whose behaviour the node: modules follow. */
const NODE_VERSION = "24.0.0";

/** Enough of a writable stream to be piped to, without the cost of loading node:stream. */
export class Output extends EventEmitter {
  readonly isTTY = false;
  readonly writable = true;
  readonly #level: Level;

  constructor(readonly fd: number) {
    super();
    this.#level = fd === 1 ? "log" : "error";
  }

  write(chunk: unknown, ...rest: unknown[]): boolean {
    if (typeof chunk !== "string" && !(chunk instanceof Uint8Array)) {
      throw invalidType("chunk", "of type string or an instance of Uint8Array", chunk);
    }
    const codec = typeof rest[0] === "string" ? codecOf(rest[0]) : utf8;
    writeRaw(this.#level, typeof chunk === "string" && codec !== utf8 ? codec.toBytes(chunk) : chunk);
    if (typeof rest.at(-1) === "function") nextTick(rest.at(-1));
    return true;
  }

  end(...args: unknown[]): this {
    if (typeof args[0] === "function") this.write("", ...args);
    else this.write(args[0] ?? "", ...args.slice(1));
    nextTick(() => this.emit("finish"));
    return this;
  }

  cork(): void {}
  uncork(): void {}
}

type Variables = Record<string, string>;

/** As in Node, what is assigned to a variable becomes a string. */
function holdingText(held: Variables): Variables {
  const proxy: Variables = new Proxy(held, {
    set: (target, name, value, receiver) =>
      Reflect.set(target, name, receiver === proxy ? `${value}` : value, receiver),
  });
  clonedAs.set(proxy, held);
  return proxy;
}

const { env, args, entry } = settings();
let variables = holdingText({ ...env });
let exitCode: number | undefined;
let exiting = false;
let stdin: object | undefined;

const toExitCode = (code: unknown): number | undefined =>
  code === undefined || code === null
    ? undefined
    : checkInteger(typeof code === "string" && code ? Number(code) : code, "code", -(2 ** 31), 2 ** 31);

function announceExit(): number {
  if (!exiting) {
    exiting = true;
    process.emit("exit", exitCode ?? 0);
  }
  return exitCode ?? 0;
}

function exit(code?: unknown): void {
  const { exit: endScript } = runner();
  if (!endScript) throw notImplemented("process.exit", "a function ends by returning its response");
  exitCode = toExitCode(code) ?? exitCode;
  endScript(announceExit());
}

function hrtime([seconds, nanoseconds] = [0, 0]): [number, number] {
  const elapsed = Math.round(now() * 1e6) - seconds * 1e9 - nanoseconds;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}

type WarningOptions = { type?: unknown; code?: unknown; detail?: unknown };

function emitWarning(warning: unknown, second?: unknown, third?: unknown): void {
  const hasOptions = typeof second === "object" && second !== null && !Array.isArray(second);
  const { type, code, detail }: WarningOptions = hasOptions ? second : { type: second, code: third };
  const name = type === undefined || typeof type === "function" ? "" : checkString(type, "type");
  const details = {
    name: name || "Warning",
    ...(code !== undefined && typeof code !== "function" && { code: checkString(code, "code") }),
    ...(typeof detail === "string" && { detail }),
  };
  const error = typeof warning === "string" ? Object.assign(new Error(warning), details) : warning;
  if (!(error instanceof Error)) throw invalidType("warning", "of type string or an instance of Error", warning);
  writeLine("warn", `${error.name}: ${error.message}`);
  nextTick(() => process.emit("warning", error));
}

const members = {
  title: "nativesandbox",
  version: `v${NODE_VERSION}`,
  versions: { node: NODE_VERSION },
  release: { name: "node" },
  features: {},
  platform: "linux",
  arch: "x64",
  pid: 1,
  ppid: 0,
  argv0: "nativesandbox",
  execPath: "nativesandbox",
  execArgv: [],
  argv: mutable(["nativesandbox", `/bundle/${entry}`, ...(args ?? [])]),
  get env(): Variables {
    return variables;
  },
  set env(replacement: Variables) {
    variables = replacement;
  },
  stdout: mutable(new Output(1)),
  stderr: mutable(new Output(2)),
  get stdin(): object {
    const { Readable } = load<typeof streamUnit>("node/stream");
    return (stdin ??= Object.assign(new Readable({ read: () => (stdin as InstanceType<typeof Readable>).push(null) }), {
      fd: 0,
      isTTY: false,
    }));
  },
  get exitCode(): number | undefined {
    return exitCode;
  },
  set exitCode(code: unknown) {
    exitCode = toExitCode(code);
  },
  exit,
  cwd,
  chdir: named("chdir", (path: unknown) => changeDirectory(String(path))),
  umask: (): number => 0o022,
  nextTick,
  emitWarning,
  getBuiltinModule,
  hrtime: Object.assign(hrtime, { bigint: (): bigint => BigInt(Math.round(now() * 1e6)) }),
  uptime: (): number => now() / 1000,
  memoryUsage: Object.assign(() => ({ rss: 0, heapTotal: 0, heapUsed: 0, external: 0, arrayBuffers: 0 }), {
    rss: () => 0,
  }),
  cpuUsage: () => ({ user: 0, system: 0 }),
  ...unsupported("process", "abort binding dlopen kill"),
};

export const process = Object.create(
  EventEmitter.prototype,
  Object.getOwnPropertyDescriptors(members),
) as EventEmitter & typeof members;

// `process` is frozen, so what an emitter changes is kept beside it.
for (const [key, initial] of Object.entries(new EventEmitter())) {
  let value: unknown = initial;
  Object.defineProperty(process, key, {
    get: () => value,
    set(changed) {
      value = changed;
    },
  });
}
Object.defineProperty(process, Symbol.toStringTag, { value: "process" });

function emitUncaught(error: unknown, promise: Promise<unknown> | undefined): boolean {
  if (promise !== undefined && process.emit("unhandledRejection", error, promise)) return true;
  const origin = promise ? "unhandledRejection" : "uncaughtException";
  process.emit("uncaughtExceptionMonitor", error, origin);
  return process.emit("uncaughtException", error, origin);
}

onNormalEnd({ beforeExit: () => process.emit("beforeExit", exitCode ?? 0), status: announceExit });
interceptUncaught(emitUncaught);
watchLateHandlers((promise) => process.emit("rejectionHandled", promise));

export default process;
