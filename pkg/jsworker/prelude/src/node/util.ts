// node:util and node:util/types.
import { format } from "../core/format";
import { load } from "../core/native";
import { writeLine } from "../core/output";
import * as brands from "../inspect/brands";
import { inspect, type InspectOptions } from "../inspect/inspect";
import { colors, paint, stripControls } from "../inspect/text";
import { TextDecoder, TextEncoder } from "../web/encoding";
import { toUSVString } from "../web/webidl";
import { deepEqual } from "./deep-equal";
import { type Callback, checkFunction, coded, invalidType, invalidValue, unsupported } from "./errors";
import { PROMISIFIED, settleInto } from "./later";
import { MIMEParams, MIMEType } from "./mime-type";
import type * as processUnit from "./process";

const TYPED_ARRAYS =
  "Int8 Uint8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float16 Float32 Float64 BigInt64 BigUint64".split(" ");

const nodeProcess = () => load<typeof processUnit>("node/process").process;
const hasTag =
  (tag: string) =>
  (value: unknown): boolean =>
    Object.prototype.toString.call(value) === `[object ${tag}]`;

const { typedArrayName, ...brandTests } = brands;

export const types = {
  ...brandTests,
  ...Object.fromEntries(
    TYPED_ARRAYS.map((kind) => [`is${kind}Array`, (value: unknown) => typedArrayName(value) === `${kind}Array`]),
  ),
  isCryptoKey: hasTag("CryptoKey"),
  isKeyObject: hasTag("KeyObject"),
  isExternal: (): boolean => false,
  ...unsupported("util.types", "isProxy"),
};

function promisify(original: unknown): Callback {
  const run = checkFunction(original, "original");
  const custom = (run as unknown as Record<symbol, Callback | undefined>)[PROMISIFIED];
  if (custom) return custom;
  function promisified(this: unknown, ...args: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      run.call(this, ...args, (error: unknown, value: unknown) => (error ? reject(error) : resolve(value)));
    });
  }
  return Object.defineProperty(promisified, PROMISIFIED, { value: promisified, configurable: true });
}

function callbackify(original: unknown): Callback {
  const run = checkFunction(original, "original");
  const truthy = (reason: unknown): never => {
    throw (
      reason || Object.assign(coded("ERR_FALSY_VALUE_REJECTION", "Promise was rejected with falsy value"), { reason })
    );
  };
  return function (this: unknown, ...args) {
    const callback = checkFunction(args.pop(), "last argument");
    settleInto(Promise.resolve(run.apply(this, args)).catch(truthy), callback.bind(this));
  };
}

function inherits(child: unknown, parent: unknown): void {
  const [derived, base] = [checkFunction(child, "ctor"), checkFunction(parent, "superCtor")];
  Object.defineProperty(derived, "super_", { value: base, writable: true, configurable: true });
  Object.setPrototypeOf(derived.prototype, base.prototype);
}

function deprecate(original: Callback, message: string, code?: string): Callback {
  let warned = false;
  function deprecated(this: unknown, ...args: unknown[]): unknown {
    if (!warned) nodeProcess().emitWarning(message, "DeprecationWarning", code);
    warned = true;
    return new.target ? Reflect.construct(original, args, new.target) : original.apply(this, args);
  }
  deprecated.prototype = original.prototype;
  return deprecated;
}

function debuglog(section: string): Callback {
  const enabled = (nodeProcess().env.NODE_DEBUG ?? "")
    .toUpperCase()
    .split(",")
    .some((name) => name === "*" || name === section.toUpperCase());
  return Object.assign(
    (...args: unknown[]) => void (enabled && writeLine("error", `${section.toUpperCase()}: ${format(args)}`)),
    { enabled },
  );
}

/** Output is never a terminal, so it styles only when told not to check. */
function styleText(style: string | string[], text: unknown, options?: { validateStream?: boolean }): string {
  if (typeof text !== "string") throw invalidType("text", "of type string", text);
  const names = [style].flat().filter((name) => name !== "none");
  if (!names.every((name) => Object.hasOwn(colors, name))) {
    throw invalidValue("format", "must be a key of util.inspect.colors", style);
  }
  return options?.validateStream === false ? names.reduceRight(paint, text) : text;
}

export default {
  types,
  inspect,
  format: (...args: unknown[]): string => format(args),
  formatWithOptions: (options: InspectOptions, ...args: unknown[]): string => format(args, options),
  promisify: Object.assign(promisify, { custom: PROMISIFIED }),
  callbackify,
  inherits,
  deprecate,
  debuglog,
  debug: debuglog,
  styleText,
  stripVTControlCharacters: stripControls,
  toUSVString,
  isDeepStrictEqual: (a: unknown, b: unknown): boolean => deepEqual(a, b, true),
  isArray: Array.isArray,
  _extend: Object.assign,
  TextDecoder,
  TextEncoder,
  MIMEParams,
  MIMEType,
  ...unsupported(
    "util",
    "aborted diff getCallSites getSystemErrorMap getSystemErrorMessage getSystemErrorName parseArgs parseEnv",
  ),
};
