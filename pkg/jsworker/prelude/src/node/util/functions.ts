// The helpers of node:util that wrap a function or a class.
import { format } from "../../core/format";
import { load } from "../../core/native";
import { writeLine } from "../../core/output";
import { type Callback, checkFunction, checkString, coded, invalidType } from "../errors";
import { nextTick, PROMISIFIED } from "../later";
import type * as processUnit from "../process";

const warnedCodes = new Set<string>();

const nodeProcess = () => load<typeof processUnit>("node/process").process;

/** A frozen function's properties are copied so that they can be set again. */
function descriptorsOf(original: Callback): PropertyDescriptorMap {
  const descriptors: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(original);
  for (const key of ["prototype", "arguments", "caller"]) delete descriptors[key];
  return descriptors;
}

export function promisify(original: unknown): Callback {
  const run = checkFunction(original, "original");
  const custom: unknown = Reflect.get(run, PROMISIFIED);
  function promisified(this: unknown, ...args: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      run.call(this, ...args, (error: unknown, value: unknown) => (error ? reject(error) : resolve(value)));
    });
  }
  const result = custom ? checkFunction(custom, "util.promisify.custom") : promisified;
  Reflect.defineProperty(result, PROMISIFIED, { value: result, configurable: true });
  if (custom) return result;
  return Object.defineProperties(
    Object.setPrototypeOf(result, Object.getPrototypeOf(run)),
    descriptorsOf(run),
  ) as Callback;
}
promisify.custom = PROMISIFIED;

export function callbackify(original: unknown): Callback {
  const run = checkFunction(original, "original");
  const truthy = (reason: unknown): unknown =>
    reason || Object.assign(coded("ERR_FALSY_VALUE_REJECTION", "Promise was rejected with falsy value"), { reason });
  function callbackified(this: unknown, ...args: unknown[]): void {
    const callback = checkFunction(args.pop(), "last argument").bind(this);
    (run.apply(this, args) as Promise<unknown>).then(
      (value) => nextTick(callback, null, value),
      (reason: unknown) => nextTick(callback, truthy(reason)),
    );
  }
  const descriptors = descriptorsOf(run);
  if (typeof descriptors.length?.value === "number") descriptors.length.value++;
  if (typeof descriptors.name?.value === "string") descriptors.name.value += "Callbackified";
  return Object.defineProperties(callbackified, descriptors);
}

export function inherits(child: Callback, parent: Callback): void {
  if (child === undefined || child === null) checkFunction(child, "ctor");
  if (parent === undefined || parent === null) checkFunction(parent, "superCtor");
  if (parent.prototype === undefined) throw invalidType("superCtor.prototype", "of type object", undefined);
  Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

export function deprecate(original: Callback, message: string, code?: string): Callback {
  if (code !== undefined) checkString(code, "code");
  let warned = false;
  function deprecated(this: unknown, ...args: unknown[]): unknown {
    if (!warned && !warnedCodes.has(code as string)) nodeProcess().emitWarning(message, "DeprecationWarning", code);
    warned = true;
    if (code !== undefined) warnedCodes.add(code);
    return new.target ? Reflect.construct(original, args, new.target) : original.apply(this, args);
  }
  deprecated.prototype = original.prototype;
  Object.defineProperty(deprecated, "length", { value: original.length });
  return Object.setPrototypeOf(deprecated, original) as Callback;
}

export function debuglog(section: string, onFirstUse?: Callback): Callback {
  const name = section.toUpperCase();
  const matches = (pattern: string): boolean =>
    new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`, "i").test(name);
  const enabled = (nodeProcess().env.NODE_DEBUG ?? "").split(",").some((pattern) => pattern && matches(pattern));
  let announce = onFirstUse;
  function log(...args: unknown[]): void {
    const first = announce;
    announce = undefined;
    first?.(log);
    if (enabled) writeLine("error", `${name} ${nodeProcess().pid}: ${format(args)}`);
  }
  return Object.assign(log, { enabled });
}
