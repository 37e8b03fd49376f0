// The library refuses a hostname or a port with stray characters, where the standard
// now reads them as URL's setters do. So those two are put through the setters first.
import { URLPattern as Library } from "urlpattern-polyfill/urlpattern";
import { URL } from "./url";
import { defineInterface, isObject } from "./webidl";

const PARTS = ["protocol", "username", "password", "hostname", "port", "pathname", "search", "hash"];

type Init = Record<string, string>;

function canonical(part: "hostname" | "port", value: string): string {
  // A scheme with no default port, for the port.
  const url = new URL(part === "port" ? "any://host/" : "https://unset.invalid/");
  const before = url[part];
  url[part] = value;
  return url[part] === before ? value : url[part];
}

function prepare(input: unknown, isPattern: boolean): unknown {
  if (!isObject(input)) return input === undefined || input === null ? undefined : `${input}`;
  const init: Init = {};
  for (const part of [...PARTS, "baseURL"]) {
    const value = (input as Record<string, unknown>)[part];
    if (value !== undefined) init[part] = `${value}`;
  }
  for (const part of ["hostname", "port"] as const) {
    const value = init[part];
    if (value && !(isPattern && /[*:(){}?+\\]/.test(value))) init[part] = canonical(part, value);
  }
  return init;
}

const withBase = (rest: unknown[]): unknown[] => rest.map((item) => (item instanceof URL ? item.href : item));

const Base = Library as unknown as new (...args: unknown[]) => {
  test(...args: unknown[]): boolean;
  exec(...args: unknown[]): { inputs: unknown[] } | null;
};

export class URLPattern extends Base {
  constructor(input: unknown = undefined, ...rest: unknown[]) {
    super(prepare(input, true), ...withBase(rest));
  }

  override test(input: unknown = undefined, ...rest: unknown[]): boolean {
    return super.test(prepare(input, false), ...withBase(rest));
  }

  override exec(input: unknown = undefined, ...rest: unknown[]): { inputs: unknown[] } | null {
    const result = super.exec(prepare(input, false), ...withBase(rest));
    if (result && isObject(input)) result.inputs[0] = input;
    return result;
  }
}

defineInterface(URLPattern, "URLPattern", PARTS);
