// Turns values into text as Node's console does. Only objects need the inspector, which loads on first use.
import type { InspectOptions } from "../inspect/inspect";
import { load } from "./native";
import type * as inspectUnit from "../inspect/inspect";

export function inspect(value: unknown, options?: InspectOptions): string {
  return load<typeof inspectUnit>("inspect/inspect").inspect(value, options);
}

function showNumber(value: number | bigint): string {
  return typeof value === "bigint" ? `${value}n` : Object.is(value, -0) ? "-0" : String(value);
}

function show(value: unknown, options: InspectOptions | undefined): string {
  if (typeof value === "string") return value;
  if (options || typeof value === "function" || (typeof value === "object" && value !== null)) {
    return inspect(value, options);
  }
  return typeof value === "number" || typeof value === "bigint" ? showNumber(value) : String(value);
}

const builtInToStrings = new Set<unknown>(
  [Object, Array, Error, Date, RegExp, Uint8Array].map((type) => type.prototype.toString),
);

function asString(value: unknown, options: InspectOptions | undefined): string {
  if (typeof value === "number" || typeof value === "bigint") return showNumber(value);
  if (typeof value !== "object" || value === null) return String(value);
  const converts = Symbol.toPrimitive in value && !(value instanceof Date);
  const plain = !converts && (typeof value.toString !== "function" || builtInToStrings.has(value.toString));
  return plain ? inspect(value, { ...options, depth: 0, colors: false }) : String(value);
}

function asNumber(value: unknown, convert: (text: string) => number): string {
  return showNumber(typeof value === "bigint" ? value : typeof value === "symbol" ? NaN : convert(value as string));
}

function asJson(value: unknown): string {
  try {
    return String(JSON.stringify(value));
  } catch (error) {
    if (error instanceof TypeError && error.message.includes("circular")) return "[Circular]";
    throw error;
  }
}

const placeholders: Record<string, (value: unknown, options: InspectOptions | undefined) => string> = {
  s: asString,
  d: (value) => asNumber(value, Number),
  i: (value) => asNumber(value, Number.parseInt),
  f: (value) => asNumber(typeof value === "bigint" ? Number(value) : value, Number.parseFloat),
  j: asJson,
  o: (value, options) => inspect(value, { ...options, showHidden: true, depth: 4 }),
  O: inspect,
  c: () => "",
};

/** Fills in the template that is `args[0]`, and returns it with the index of the first argument that is left. */
function fillIn(args: unknown[], options: InspectOptions | undefined): [string, number] {
  const template = args[0] as string;
  let text = "";
  let copied = 0;
  let next = 1;
  for (let at = template.indexOf("%"); at >= 0; at = template.indexOf("%", at + 2)) {
    const letter = template.charAt(at + 1);
    const convert = next < args.length ? placeholders[letter] : undefined;
    if (!convert && letter !== "%") continue;
    text += template.slice(copied, at) + (convert ? convert(args[next++], options) : "%");
    copied = at + 2;
  }
  return [text + template.slice(copied), next];
}

/** Formats the arguments of `console.log`. */
export function format(args: unknown[], options?: InspectOptions): string {
  if (args.length <= 1) return args.length === 0 ? "" : show(args[0], options);
  let [text, next] = typeof args[0] === "string" ? fillIn(args, options) : [show(args[0], options), 1];
  for (; next < args.length; next++) text += ` ${show(args[next], options)}`;
  return text;
}

/** Describes a thrown value, with its stack. It never throws. */
export function describeThrown(error: unknown): string {
  try {
    return format([error]);
  } catch {
    return "a value that cannot be printed";
  }
}
