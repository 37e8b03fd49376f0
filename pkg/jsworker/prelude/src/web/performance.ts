import { now, timeOrigin } from "./clock";
import { DOMException } from "./dom-exception";
import { EventTarget } from "./events";
import { defineInterface, INTERNAL, isObject, requireArguments, requireInternal, toDictionary } from "./webidl";

// An isolate outlives its requests, so entries that nobody clears must not pile up.
const MAX_ENTRIES = 10_000;

interface Entry {
  name: string;
  entryType: string;
  startTime: number;
  duration: number;
  detail: unknown;
}

let fieldsOf: (entry: PerformanceEntry) => Entry;

export class PerformanceEntry {
  readonly #fields: Entry;

  constructor(token: unknown = undefined, fields?: Entry) {
    requireInternal(token);
    this.#fields = fields as Entry;
  }

  get name(): string {
    return this.#fields.name;
  }

  get entryType(): string {
    return this.#fields.entryType;
  }

  get startTime(): number {
    return this.#fields.startTime;
  }

  get duration(): number {
    return this.#fields.duration;
  }

  toJSON(): Entry {
    return { ...this.#fields };
  }

  static {
    fieldsOf = (entry) => entry.#fields;
  }
}

function toTime(value: unknown): number {
  const time = Number(value);
  if (!(time >= 0 && time < Infinity)) {
    throw new TypeError(`A performance time must be a finite number that is not negative, not ${value}`);
  }
  return time;
}

type MarkOptions = Partial<Record<"startTime" | "detail", unknown>>;
type MeasureOptions = Partial<Record<"start" | "end" | "duration" | "detail", unknown>>;

export class PerformanceMark extends PerformanceEntry {
  constructor(name: unknown, options: MarkOptions | undefined = undefined) {
    requireArguments(arguments.length, 1, "PerformanceMark");
    const { detail = null, startTime = now() } = toDictionary(options, "The options of a mark");
    super(INTERNAL, { name: `${name}`, entryType: "mark", startTime: toTime(startTime), duration: 0, detail });
  }

  get detail(): unknown {
    return fieldsOf(this).detail;
  }
}

export class PerformanceMeasure extends PerformanceEntry {
  get detail(): unknown {
    return fieldsOf(this).detail;
  }
}

export class Performance extends EventTarget {
  #entries: PerformanceEntry[] = [];

  constructor(token: unknown = undefined) {
    requireInternal(token);
    super();
  }

  #add<T extends PerformanceEntry>(entry: T): T {
    if (this.#entries.push(entry) > MAX_ENTRIES) this.#entries.shift();
    return entry;
  }

  #timeOf(mark: unknown): number {
    if (typeof mark === "number") return toTime(mark);
    const entry = this.#entries.findLast((each) => matches(each, mark, "mark"));
    if (!entry) throw new DOMException(`There is no mark named "${mark}"`, "SyntaxError");
    return entry.startTime;
  }

  #find(name: unknown, type: unknown): PerformanceEntry[] {
    const found = this.#entries.filter((entry) => matches(entry, name, type));
    found.sort((a, b) => a.startTime - b.startTime);
    return found;
  }

  get timeOrigin(): number {
    return timeOrigin();
  }

  now(): number {
    return now();
  }

  mark(name: unknown, options: MarkOptions | undefined = undefined): PerformanceMark {
    return this.#add(new PerformanceMark(name, options));
  }

  measure(name: unknown, startOrOptions: unknown = undefined, endMark: unknown = undefined): PerformanceMeasure {
    const {
      start,
      end = endMark,
      duration,
      detail = null,
    }: MeasureOptions = isObject(startOrOptions) ? startOrOptions : { start: startOrOptions };
    if (start !== undefined && end !== undefined && duration !== undefined) {
      throw new TypeError("A measure takes at most two of start, end and duration");
    }
    const endTime =
      end !== undefined
        ? this.#timeOf(end)
        : start !== undefined && duration !== undefined
          ? this.#timeOf(start) + toTime(duration)
          : now();
    const startTime =
      start !== undefined ? this.#timeOf(start) : duration !== undefined ? endTime - toTime(duration) : 0;
    return this.#add(
      new PerformanceMeasure(INTERNAL, {
        name: `${name}`,
        entryType: "measure",
        startTime,
        duration: endTime - startTime,
        detail,
      }),
    );
  }

  clearMarks(name: unknown = undefined): void {
    this.#entries = this.#entries.filter((entry) => !matches(entry, name, "mark"));
  }

  clearMeasures(name: unknown = undefined): void {
    this.#entries = this.#entries.filter((entry) => !matches(entry, name, "measure"));
  }

  getEntries(): PerformanceEntry[] {
    return this.#find(undefined, undefined);
  }

  getEntriesByName(name: unknown, type: unknown = undefined): PerformanceEntry[] {
    return this.#find(`${name}`, type);
  }

  getEntriesByType(type: unknown): PerformanceEntry[] {
    return this.#find(undefined, `${type}`);
  }

  toJSON(): { timeOrigin: number } {
    return { timeOrigin: timeOrigin() };
  }
}

function matches(entry: PerformanceEntry, name: unknown, type: unknown): boolean {
  return (name === undefined || entry.name === `${name}`) && (type === undefined || entry.entryType === `${type}`);
}

defineInterface(PerformanceEntry, "PerformanceEntry");
defineInterface(PerformanceMark, "PerformanceMark", fieldsOf);
defineInterface(PerformanceMeasure, "PerformanceMeasure", fieldsOf);
defineInterface(Performance, "Performance", ["timeOrigin"]);
export const performance = new Performance(INTERNAL);
