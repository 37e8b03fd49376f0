// Says, for each kind of object, what the inspector shows of it besides its properties.
import { native } from "../core/native";
import * as is from "./brands";

/** What a shape needs of the inspector. */
export interface Printer {
  readonly maxItems: number;
  /** Formats a value one level down. */
  child(value: unknown): string;
  /** Formats an own property's value one level down, without running a getter. */
  slot(owner: object, key: PropertyKey): string;
  stylize(text: string, style: string): string;
}

export interface Shape {
  /** Its class and size, such as `Map(2)`. */
  prefix?: string;
  /** Stands for the whole object if that has no properties, such as a date. */
  summary?: string;
  isList?: boolean;
  items?(): string[];
  /** Whether the last item only says how many were left out. */
  cutShort?: boolean;
  /** Whether its index properties are among the items. */
  indexed?: boolean;
  /** Properties to show although they are not enumerable, and ones to leave out. */
  extraKeys?: string[];
  hiddenKeys?: string[];
}

const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** The name of the nearest constructor, or null if the object has no prototype. */
export function className(value: object): string | null {
  for (let owner: object | null = value; owner; owner = Object.getPrototypeOf(owner)) {
    const type: unknown = Object.hasOwn(owner, "constructor") ? owner.constructor : undefined;
    if (typeof type === "function" && type.name && Object.prototype.isPrototypeOf.call(type.prototype ?? {}, value)) {
      return String(type.name);
    }
  }
  return Object.getPrototypeOf(value) ? "Object" : null;
}

/** Names an object by its class and, where that says more, its tag. */
export function label(value: object, kind = "Object", size = ""): string {
  const name = className(value);
  const tag: unknown = (value as Record<symbol, unknown>)[Symbol.toStringTag];
  const base = name === null ? `[${kind}${size}: null prototype]` : name + size;
  const tagShows =
    typeof tag === "string" &&
    tag !== "" &&
    tag !== (name ?? kind) &&
    !Object.prototype.propertyIsEnumerable.call(value, Symbol.toStringTag);
  return tagShows ? `${base} [${tag}]` : base;
}

function limited<T>(values: Iterable<T>, count: number, printer: Printer, show: (value: T) => string): string[] {
  const items: string[] = [];
  for (const value of values) {
    if (items.length >= printer.maxItems) return [...items, `... ${plural(count - items.length, "more item")}`];
    items.push(show(value));
  }
  return items;
}

function arrayItems(array: ArrayLike<unknown>, printer: Printer): string[] {
  const items: string[] = [];
  let filled: number[] | undefined;
  let index = 0;
  while (index < array.length && items.length < printer.maxItems) {
    if (Object.hasOwn(array, index)) {
      items.push(printer.slot(array, index++));
      continue;
    }
    filled ??= Object.keys(array).map(Number);
    const gapEnd = filled.find((other) => other > index) ?? array.length;
    items.push(printer.stylize(`<${plural(gapEnd - index, "empty item")}>`, "undefined"));
    index = gapEnd;
  }
  return index < array.length ? [...items, `... ${plural(array.length - index, "more item")}`] : items;
}

function list(array: ArrayLike<unknown>, prefix: string, printer: Printer): Shape {
  return {
    prefix,
    isList: true,
    indexed: true,
    cutShort: array.length > printer.maxItems,
    items: () => arrayItems(array, printer),
  };
}

function functionSummary(value: object & { name: unknown }): string {
  const name = typeof value.name === "string" ? value.name : "";
  if (/^class\b[^(]*[{(]/.test(Function.prototype.toString.call(value)) && Object.hasOwn(value, "prototype")) {
    const parent: unknown = Object.getPrototypeOf(value)?.name;
    return `[class ${name || "(anonymous)"}${parent ? ` extends ${String(parent)}` : ""}]`;
  }
  const kind = `${is.isAsyncFunction(value) ? "Async" : ""}${is.isGeneratorFunction(value) ? "Generator" : ""}Function`;
  const bare = Object.getPrototypeOf(value) ? "" : " (null prototype)";
  return name ? `[${kind}${bare}: ${name}]` : `[${kind}${bare} (anonymous)]`;
}

function errorShape(error: Error): Shape {
  let text = typeof error.stack === "string" && error.stack ? error.stack : Error.prototype.toString.call(error);
  const subclass = className(error);
  if (subclass?.endsWith("Error") && error.name === "Error" && text.startsWith("Error")) {
    text = subclass + text.slice("Error".length);
  }
  return {
    summary: text.includes("\n    at ") ? text : `[${text}]`,
    extraKeys: ["cause", "errors"].filter((key) => Object.hasOwn(error, key)),
    hiddenKeys: (["name", "message", "stack"] as const).filter(
      (key) => key === "stack" || text.includes(String(error[key])),
    ),
  };
}

function promiseItem(promise: Promise<unknown>, printer: Printer): string {
  const [state, value] = native.promiseState(promise) ?? [0];
  if (state === 0) return printer.stylize("<pending>", "special");
  return (state === 2 ? `${printer.stylize("<rejected>", "special")} ` : "") + printer.child(value);
}

function bufferContents(buffer: ArrayBufferLike, printer: Printer): string {
  const shown = Math.min(buffer.byteLength, printer.maxItems);
  const hex =
    shown === 0 ? [] : Array.from(new Uint8Array(buffer, 0, shown), (byte) => byte.toString(16).padStart(2, "0"));
  if (shown < buffer.byteLength) hex.push(`... ${plural(buffer.byteLength - shown, "more byte")}`);
  return `${printer.stylize("[Uint8Contents]", "special")}: <${hex.join(" ")}>`;
}

export function shapeOf(value: object, printer: Printer): Shape {
  if (Array.isArray(value)) {
    const prefix = label(value, "Array", `(${value.length})`);
    return list(value, prefix === `Array(${value.length})` ? "" : prefix, printer);
  }
  if (typeof value === "function") return { summary: printer.stylize(functionSummary(value), "special") };
  if (is.isNativeError(value)) return errorShape(value);
  if (is.isTypedArray(value)) return list(value, label(value, is.typedArrayName(value), `(${value.length})`), printer);
  if (is.isArgumentsObject(value)) return list(value as ArrayLike<unknown>, "[Arguments]", printer);
  if (is.isSet(value)) {
    const items = (): string[] => limited(value, value.size, printer, (item) => printer.child(item));
    return { prefix: label(value, "Set", `(${value.size})`), items };
  }
  if (is.isMap(value)) {
    const items = (): string[] =>
      limited(value, value.size, printer, ([key, item]) => `${printer.child(key)} => ${printer.child(item)}`);
    return { prefix: label(value, "Map", `(${value.size})`), items };
  }
  if (is.isRegExp(value)) return { summary: printer.stylize(RegExp.prototype.toString.call(value), "regexp") };
  if (is.isDate(value)) {
    const time = Number.isNaN(value.getTime()) ? "Invalid Date" : value.toISOString();
    const name = label(value, "Date");
    return { summary: printer.stylize(name === "Date" ? time : `${name} ${time}`, "date") };
  }
  if (is.isBoxedPrimitive(value)) {
    return { summary: `[${className(value)}: ${printer.child(value.valueOf())}]`, indexed: true };
  }

  const prefix = label(value, is.isModuleNamespaceObject(value) ? "Module" : "Object");
  if (is.isPromise(value)) return { prefix, items: () => [promiseItem(value, printer)] };
  if (is.isWeakMap(value) || is.isWeakSet(value)) {
    return { prefix, items: () => [printer.stylize("<items unknown>", "special")] };
  }
  if (is.isAnyArrayBuffer(value)) {
    return { prefix, items: () => [bufferContents(value, printer)], extraKeys: ["byteLength"] };
  }
  if (is.isDataView(value)) return { prefix, extraKeys: ["byteLength", "byteOffset", "buffer"] };
  return { prefix: prefix === "Object" ? "" : prefix };
}
