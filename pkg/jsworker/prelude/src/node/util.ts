// node:util and node:util/types.
import { format } from "../core/format";
import { load, native } from "../core/native";
import * as brands from "../inspect/brands";
import { inspect, type InspectOptions } from "../inspect/inspect";
import { colors, stripControls } from "../inspect/text";
import { TextDecoder, TextEncoder } from "../web/encoding";
import { toUSVString } from "../web/webidl";
import { deepEqual } from "./deep-equal";
import { diff as editsBetween, type Edit } from "./diff";
import {
  captureStackTrace,
  checkBoolean,
  checkInteger,
  checkObject,
  checkOneOf,
  checkSignal,
  checkString,
  invalidType,
  unsupported,
} from "./errors";
import { MIMEParams, MIMEType } from "./mime-type";
import { callbackify, debuglog, deprecate, inherits, promisify } from "./util/functions";
import type * as osUnit from "./os";
import type * as systemErrorsUnit from "./system-errors";
import type * as parseArgsUnit from "./util/parse-args";
import type * as parseEnvUnit from "./util/parse-env";

const TYPED_ARRAYS =
  "Int8 Uint8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float16 Float32 Float64 BigInt64 BigUint64".split(" ");

const systemErrors = () => load<typeof systemErrorsUnit>("node/system-errors");
const hasTag =
  (tag: string) =>
  (value: unknown): boolean =>
    Object.prototype.toString.call(value) === `[object ${tag}]` && !Object.hasOwn(value as object, Symbol.toStringTag);

const { typedArrayName, ...brandTests } = brands;

export const types = {
  ...brandTests,
  ...Object.fromEntries(
    TYPED_ARRAYS.map((kind) => [`is${kind}Array`, (value: unknown) => typedArrayName(value) === `${kind}Array`]),
  ),
  // To inherit from a prototype is not enough for these.
  isNativeError: (value: unknown): boolean =>
    hasTag("Error")(value) || (value instanceof Error && Symbol.toStringTag in value),
  isPromise: (value: unknown): boolean => native.promiseState(value) !== undefined,
  isCryptoKey: hasTag("CryptoKey"),
  isKeyObject: hasTag("KeyObject"),
  isExternal: (): boolean => false,
  isProxy: (value: unknown): boolean => native.isProxy(value),
};

/** Each style is turned on again after any part of the text that turns it off. */
function paintNested(text: string, style: string): string {
  const [on, off] = colors[style].map((code) => `\x1b[${code}m`);
  const again = style === "bold" || style === "dim" ? off + on : on;
  const ending = text.endsWith(off) ? off : "";
  return on + text.slice(0, text.length - ending.length).replaceAll(off, again) + ending + off;
}

/** Our own output is never a terminal. */
function styleText(style: unknown, text: unknown, options: unknown = {}): string {
  const plain = checkString(text, "text");
  const { validateStream = true, stream } = checkObject(options, "options");
  const isStream = stream === undefined || typeof (stream as { on?: unknown } | null)?.on === "function";
  if (checkBoolean(validateStream, "options.validateStream") && !isStream) {
    throw invalidType("stream", "an instance of ReadableStream, WritableStream, or Stream", stream);
  }
  const names = [style].flat().filter((name) => name !== "none");
  const styles = names.map((name) => checkOneOf(name, "format", Object.keys(colors)));
  return !validateStream || (stream as { isTTY?: boolean } | undefined)?.isTTY
    ? styles.reduceRight(paintNested, plain)
    : plain;
}

function formatWithOptions(options: InspectOptions, ...args: unknown[]): string {
  if (!Array.isArray(options)) checkObject(options, "inspectOptions");
  return format(args, options);
}

function diff(actual: unknown, expected: unknown): Edit[] {
  const check = (value: unknown, name: string): ArrayLike<string> =>
    Array.isArray(value) ? value.map((line, i) => checkString(line, `${name}[${i}]`)) : checkString(value, name);
  return actual === expected ? [] : editsBetween(check(actual, "actual"), check(expected, "expected"));
}

async function aborted(given: unknown, resource: unknown): Promise<unknown> {
  const signal = checkSignal(given, "signal");
  if (!signal) throw invalidType("signal", "an instance of AbortSignal", given);
  if (typeof resource !== "function" && !Array.isArray(resource)) checkObject(resource, "resource");
  return signal.aborted
    ? undefined
    : new Promise((resolve) => signal.addEventListener("abort", resolve, { once: true }));
}

/** Read from the text of a stack, since that has the places in the user's own sources. */
function getCallSites(count: unknown = 10, options: unknown = {}): object[] {
  if (typeof count === "object" && count !== null && !Array.isArray(count)) return callSites(10, count);
  return callSites(checkInteger(count, "frameCount", 1, 200), options);
}

function callSites(count: number, options: unknown): object[] {
  checkBoolean(checkObject(options, "options").sourceMap ?? false, "options.sourceMap");
  const traced = { stack: "" };
  captureStackTrace(traced, getCallSites);
  const frames = traced.stack.matchAll(/^ +at (?:async )?(?:(?:new )?(\S+).*? \()?(.+):(\d+):(\d+)\)?$/gm);
  return [...frames].slice(0, count).map(([, name = "", scriptName, line, column]) => ({
    functionName: name.replace(/^.*\.|<anonymous>/g, ""),
    scriptId: "0",
    scriptName,
    lineNumber: Number(line),
    columnNumber: Number(column),
    column: Number(column),
  }));
}

function convertProcessSignalToExitCode(signal: unknown): number {
  const { signals } = load<typeof osUnit>("node/os");
  return 128 + signals[checkOneOf(signal, "signalCode", Object.keys(signals))];
}

export default {
  types,
  inspect,
  format: (...args: unknown[]): string => format(args),
  formatWithOptions,
  promisify,
  callbackify,
  inherits,
  deprecate,
  debuglog,
  debug: debuglog,
  styleText,
  stripVTControlCharacters: (text: unknown): string => stripControls(checkString(text, "str")),
  toUSVString,
  isDeepStrictEqual: (a: unknown, b: unknown, skipPrototype?: unknown): boolean =>
    deepEqual(a, b, skipPrototype ? "anyPrototype" : "strict"),
  diff,
  aborted,
  getCallSites,
  convertProcessSignalToExitCode,
  parseArgs: (config?: object): object => load<typeof parseArgsUnit>("node/util/parse-args").parseArgs(config),
  parseEnv: (content: unknown): object => load<typeof parseEnvUnit>("node/util/parse-env").parseEnv(content),
  getSystemErrorMap: (): object => systemErrors().getSystemErrorMap(),
  getSystemErrorName: (error: unknown): string => systemErrors().getSystemErrorName(error),
  getSystemErrorMessage: (error: unknown): string => systemErrors().getSystemErrorMessage(error),
  isArray: Array.isArray,
  _extend: Object.assign,
  TextDecoder,
  TextEncoder,
  MIMEParams,
  MIMEType,
  ...unsupported("util", "setTraceSigInt transferableAbortController transferableAbortSignal"),
};
