// node:console.
import { console, createConsole } from "../core/console";
import { format } from "../core/format";
import type { InspectOptions } from "../inspect/inspect";
import { type Callback, checkInteger, checkObject, checkOneOf, coded, invalidType } from "./errors";

interface Sink {
  isTTY?: boolean;
  write(text: string, done?: (error?: unknown) => void): unknown;
  listenerCount?(name: string): number;
  once?(name: string, listener: () => void): unknown;
}

interface Options {
  stdout: Sink;
  stderr?: Sink;
  ignoreErrors?: boolean;
  colorMode?: unknown;
  inspectOptions?: InspectOptions;
  groupIndentation?: number;
}

type Methods = Record<string, Callback>;

const methodsOf = new WeakMap<object, Methods>();

function checkSink(sink: Sink | undefined, name: string): Sink {
  if (typeof sink?.write === "function") return sink;
  throw coded("ERR_CONSOLE_WRITABLE_STREAM", `Console expects a writable stream instance for ${name}`, TypeError);
}

function writeQuietly(sink: Sink, text: string): void {
  try {
    // A stream emits its error after the callback.
    sink.write(text, (error) => error && sink.listenerCount?.("error") === 0 && sink.once?.("error", () => {}));
  } catch (error) {
    if (error instanceof RangeError && error.message.includes("call stack")) throw error;
  }
}

function createMethods(options: Options): Methods {
  const { ignoreErrors = true, colorMode = "auto", inspectOptions, groupIndentation = 2 } = options;
  const stdout = checkSink(options.stdout, "stdout");
  const stderr = checkSink(options.stderr ?? stdout, "stderr");
  checkOneOf(colorMode, "colorMode", ["auto", true, false]);
  checkInteger(groupIndentation, "groupIndentation", 0, 1000);
  if (inspectOptions !== undefined) checkObject(inspectOptions, "options.inspectOptions");
  if (inspectOptions?.colors !== undefined && options.colorMode !== undefined) {
    const message = 'Option "options.inspectOptions.color" cannot be used in combination with option "colorMode"';
    throw coded("ERR_INCOMPATIBLE_OPTION_PAIR", message, TypeError);
  }
  const sinkOf = (level: string): Sink => (level === "warn" || level === "error" ? stderr : stdout);
  const styleOf = (sink: Sink): InspectOptions => ({
    colors: colorMode === "auto" ? Boolean(sink.isTTY) : colorMode === true,
    ...inspectOptions,
  });
  let indent = "";
  const plain = createConsole((level, text) => {
    const line = `${indent}${text.replaceAll("\n", `\n${indent}`)}\n`;
    if (ignoreErrors) writeQuietly(sinkOf(level), line);
    else sinkOf(level).write(line);
  }) as unknown as Methods;
  const methods = { ...plain };
  for (const level of ["log", "info", "debug", "dirxml", "warn", "error"]) {
    methods[level] = (...args) => plain[level](format(args, styleOf(sinkOf(level))));
  }
  methods.dir = (value, given) => plain.dir(value, { ...styleOf(stdout), ...(given as object) });
  methods.group = methods.groupCollapsed = (...label) => {
    if (label.length > 0) methods.log(...label);
    indent += " ".repeat(groupIndentation);
  };
  methods.groupEnd = () => void (indent = indent.slice(groupIndentation));
  methods.table = (data, columns) => {
    if (columns !== undefined && !Array.isArray(columns)) {
      throw invalidType("properties", "an instance of Array", columns);
    }
    plain.table(data, columns);
  };
  return methods;
}

function Console(this: Methods, ...args: unknown[]): object {
  if (!new.target) return Reflect.construct(Console, args) as object;
  const [stdout, stderr, ignoreErrors] = args as [Sink, Sink, boolean];
  const isSink = !stdout || typeof stdout.write === "function";
  methodsOf.set(this, createMethods(isSink ? { stdout, stderr, ignoreErrors } : (stdout as object as Options)));
  // Bound, with any that a subclass has put in their place.
  for (const name of Object.keys(console)) {
    this[name] = Object.defineProperty(this[name].bind(this), "name", { value: name });
  }
  return this;
}

for (const name of Object.keys(console)) {
  Console.prototype[name] = {
    method(this: object, ...args: unknown[]): void {
      methodsOf.get(this)?.[name](...args);
    },
  }.method;
}

const members = { ...console, Console };

Object.defineProperty(Console, Symbol.hasInstance, {
  value(this: typeof Console, value: object): boolean {
    const isGlobal = this === Console && (value === console || value === members);
    return isGlobal || Object.prototype.isPrototypeOf.call(this.prototype, value);
  },
});

export default members;
