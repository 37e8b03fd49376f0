// Node's util.inspect, for the console of both profiles. The ports of Node's own code
// copy the built-ins' property descriptors as they load, which the lockdown has changed.
import { type Frame, grid, manyLines, oneLine } from "./layout";
import { label, type Printer, type Shape, shapeOf } from "./shape";
import { colors, escape, paint, quote, styles } from "./text";

export interface InspectOptions {
  depth?: number | null;
  colors?: boolean;
  showHidden?: boolean;
  customInspect?: boolean;
  getters?: boolean | "get" | "set";
  numericSeparator?: boolean;
  sorted?: boolean | ((a: string, b: string) => number);
  maxArrayLength?: number | null;
  maxStringLength?: number | null;
  breakLength?: number;
  /** How many innermost levels may share a line. */
  compact?: number | boolean;
}

type Fields = Record<PropertyKey, unknown>;

const CUSTOM = Symbol.for("nodejs.util.inspect.custom");
const MIN_GRID_ITEMS = 7;
const MIN_SPLIT_LENGTH = 17;
/** Listing a longer array's keys, only to find any that is no index, would cost too much. */
const MAX_LENGTH_WITH_KEYS = 10_000;

const defaultOptions: Required<InspectOptions> = {
  depth: 2,
  colors: false,
  showHidden: false,
  customInspect: true,
  getters: false,
  numericSeparator: false,
  sorted: false,
  maxArrayLength: 100,
  maxStringLength: 10_000,
  breakLength: 80,
  compact: 3,
};

const isIndex = (key: PropertyKey): boolean => typeof key === "string" && String(Number(key) >>> 0) === key;

class Inspector implements Printer {
  readonly maxItems: number;
  private readonly maxDepth: number;
  private readonly ancestors: object[] = [];
  private readonly references = new Map<object, number>();
  /** The level of the object that was opened last. */
  private lastOpened = 0;

  constructor(private readonly options: Required<InspectOptions>) {
    this.maxItems = options.maxArrayLength ?? Infinity;
    this.maxDepth = options.depth ?? Infinity;
  }

  private get indent(): number {
    return this.ancestors.length * 2;
  }

  readonly stylize = (text: string, style: string): string => (this.options.colors ? paint(text, styles[style]) : text);

  child(value: unknown): string {
    switch (typeof value) {
      case "string":
        return this.string(value);
      case "bigint":
        return this.stylize(`${this.number(String(value))}n`, "bigint");
      case "number":
        return this.stylize(Object.is(value, -0) ? "-0" : this.number(String(value)), "number");
      case "object":
      case "function":
        return value === null ? this.stylize("null", "null") : (this.custom(value) ?? this.object(value));
      default:
        return this.stylize(String(value), typeof value);
    }
  }

  slot(owner: object, key: PropertyKey): string {
    const descriptor = Object.getOwnPropertyDescriptor(owner, key);
    if (!descriptor || "value" in descriptor) return this.child(descriptor ? descriptor.value : (owner as Fields)[key]);
    const kind = [descriptor.get && "Getter", descriptor.set && "Setter"].filter(Boolean).join("/");
    const { getters } = this.options;
    const reads = descriptor.get && (getters === true || getters === (descriptor.set ? "set" : "get"));
    if (!reads) return this.stylize(`[${kind}]`, "special");
    try {
      const value = (owner as Fields)[key];
      const shown = this.child(value);
      return typeof value === "object" && value !== null ? `[${kind}] ${shown}` : `[${kind}: ${shown}]`;
    } catch (error) {
      return `[${kind}: <Inspection threw (${(error as Error | undefined)?.message})>]`;
    }
  }

  private number(digits: string): string {
    if (!this.options.numericSeparator || digits.includes("e")) return digits;
    const [whole, fraction] = digits.split(".");
    const grouped = whole.replace(/\B(?=(\d{3})+$)/g, "_");
    return fraction ? `${grouped}.${fraction.replace(/\d{3}(?!$)/g, "$&_")}` : grouped;
  }

  private string(whole: string): string {
    const text = whole.slice(0, this.options.maxStringLength ?? Infinity);
    const left = whole.length - text.length;
    const splits =
      this.options.compact !== true &&
      text.length >= MIN_SPLIT_LENGTH &&
      text.length > this.options.breakLength - this.indent - 4;
    const lines = (splits ? text.split(/(?<=\n)/) : [text]).map((line) => this.stylize(quote(line), "string"));
    return (
      lines.join(` +\n${" ".repeat(this.indent + 2)}`) +
      (left > 0 ? `... ${left} more character${left === 1 ? "" : "s"}` : "")
    );
  }

  private indented(text: string): string {
    return text.replaceAll("\n", `\n${" ".repeat(this.indent)}`);
  }

  private custom(value: object): string | undefined {
    const method = this.options.customInspect ? (value as Fields)[CUSTOM] : undefined;
    if (typeof method !== "function" || method === inspect || value.constructor?.prototype === value) return undefined;
    const depth = this.maxDepth - this.ancestors.length;
    const shown: unknown = method.call(value, depth, { ...this.options, depth, stylize: this.stylize }, inspect);
    if (shown === value) return undefined;
    return typeof shown === "object" && shown !== null ? this.child(shown) : this.indented(String(shown));
  }

  private keys(value: object, shape: Shape): PropertyKey[] {
    if (shape.indexed && (value as unknown[]).length > MAX_LENGTH_WITH_KEYS) return [];
    const shows = (key: string | symbol): boolean =>
      !(shape.indexed && isIndex(key)) &&
      !shape.hiddenKeys?.includes(key as string) &&
      (this.options.showHidden || Object.prototype.propertyIsEnumerable.call(value, key));
    return [...new Set([...Reflect.ownKeys(value).filter(shows), ...(shape.extraKeys ?? [])])];
  }

  private property(owner: object, key: PropertyKey): string {
    let name: string;
    if (typeof key !== "string") name = this.stylize(escape(String(key)), "symbol");
    else if (!Object.prototype.propertyIsEnumerable.call(owner, key)) name = `[${escape(key)}]`;
    else if (key === "__proto__") name = "['__proto__']";
    else name = /^[a-zA-Z_][a-zA-Z_0-9]*$/.test(key) ? key : this.stylize(quote(key), "string");
    return `${name}: ${this.slot(owner, key)}`;
  }

  private object(value: object): string {
    if (this.ancestors.includes(value)) {
      if (!this.references.has(value)) this.references.set(value, this.references.size + 1);
      return this.stylize(`[Circular *${this.references.get(value)}]`, "special");
    }
    const level = this.ancestors.length;
    const shape = shapeOf(value, this);
    const keys = this.keys(value, shape);
    const head = this.indented(shape.summary ?? shape.prefix ?? "");
    if (shape.summary !== undefined && keys.length === 0) return head;

    const open = (head && `${head} `) + (shape.isList ? "[" : "{");
    const close = shape.isList ? "]" : "}";
    const size = shape.items ? (shape.isList ? (value as unknown[]).length : (value as Set<unknown>).size) : 0;
    if (size === 0 && keys.length === 0) return open + close;
    if (level > this.maxDepth) {
      const name = label(value, shape.isList ? "Array" : "Object");
      return this.stylize(name.startsWith("[") ? name : `[${name}]`, "special");
    }

    this.ancestors.push(value);
    this.lastOpened = level;
    const items = shape.items?.() ?? [];
    const properties = keys.map((key) => this.property(value, key));
    this.ancestors.pop();

    const { sorted, breakLength } = this.options;
    if (sorted) {
      for (const part of shape.isList ? [properties] : [items, properties]) {
        part.sort(sorted === true ? undefined : sorted);
      }
    }
    const reference = this.references.has(value)
      ? `${this.stylize(`<ref *${this.references.get(value)}>`, "special")} `
      : "";
    return this.arrange(value, shape, [...items, ...properties], {
      open: reference + open,
      close,
      indent: this.indent,
      breakLength,
    });
  }

  private arrange(value: object, shape: Shape, entries: string[], frame: Frame): string {
    const levels = this.options.compact === true ? Infinity : Number(this.options.compact);
    if (shape.isList && entries.length >= MIN_GRID_ITEMS && levels >= 1 && this.options.compact !== true) {
      const cells = shape.cutShort ? entries.slice(0, -1) : entries;
      const numeric = cells.every((_, i) =>
        ["number", "bigint"].includes(typeof Object.getOwnPropertyDescriptor(value, i)?.value),
      );
      const rows = grid(cells, frame, levels * 4, numeric);
      if (rows) return manyLines([...rows, ...entries.slice(cells.length)], frame);
    }
    const shallow = this.lastOpened - this.ancestors.length < levels;
    return (shallow ? oneLine(entries, frame) : undefined) ?? manyLines(entries, frame);
  }
}

/** Takes options, or the older `showHidden, depth, colors`. */
export function inspect(
  value: unknown,
  options?: InspectOptions | boolean,
  depth?: number | null,
  colored?: boolean,
): string {
  const given =
    typeof options === "object" && options !== null ? options : { showHidden: options, depth, colors: colored };
  const defined = Object.entries(given).filter(([, setting]) => setting !== undefined);
  return new Inspector({ ...defaultOptions, ...Object.fromEntries(defined) }).child(value);
}

Object.assign(inspect, { custom: CUSTOM, defaultOptions, colors, styles });
