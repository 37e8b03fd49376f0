// The entries of the Performance Timeline, and those of User Timing.
import { now } from "./clock";
import { structuredClone } from "./structured-clone";
import { defineInterface, INTERNAL, requireArguments, requireInternal, toDictionary, toDouble } from "./webidl";

export interface EntryFields {
  name: string;
  entryType: string;
  startTime: number;
  duration: number;
  detail?: unknown;
}

let fieldsOf: (entry: PerformanceEntry) => EntryFields;

export class PerformanceEntry {
  readonly #fields: EntryFields;

  constructor(token: unknown = undefined, fields?: EntryFields) {
    requireInternal(token);
    this.#fields = fields as EntryFields;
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

  toJSON(): EntryFields {
    return { ...this.#fields };
  }

  static {
    fieldsOf = (entry) => entry.#fields;
  }
}

export function toTime(value: unknown): number {
  const time = toDouble(value, "A performance time");
  if (time < 0) throw new TypeError(`A performance time cannot be negative, as ${time} is`);
  return time;
}

export const cloneDetail = (detail: unknown = null): unknown => (detail === null ? null : structuredClone(detail));

export type MarkOptions = Partial<Record<"startTime" | "detail", unknown>>;

export class PerformanceMark extends PerformanceEntry {
  readonly #detail: unknown;

  constructor(markName: unknown, options: MarkOptions | undefined = undefined) {
    requireArguments(arguments.length, 1, "PerformanceMark");
    const name = `${markName}`;
    const { detail, startTime = now() } = toDictionary(options, "The options of a mark");
    super(INTERNAL, {
      name,
      entryType: "mark",
      startTime: toTime(startTime),
      duration: 0,
      detail: cloneDetail(detail),
    });
    this.#detail = fieldsOf(this).detail;
  }

  get detail(): unknown {
    return this.#detail;
  }
}

export class PerformanceMeasure extends PerformanceEntry {
  readonly #detail = fieldsOf(this).detail;

  get detail(): unknown {
    return this.#detail;
  }
}

/** Whether an entry has this name and this type. Undefined stands for any. */
export function matches(entry: PerformanceEntry, name: string | undefined, type: string | undefined): boolean {
  const fields = fieldsOf(entry);
  return (name === undefined || fields.name === name) && (type === undefined || fields.entryType === type);
}

/** The entries that match, in the order of their start. */
export function select(entries: PerformanceEntry[], name?: string, type?: string): PerformanceEntry[] {
  const found = entries.filter((entry) => matches(entry, name, type));
  found.sort((a, b) => fieldsOf(a).startTime - fieldsOf(b).startTime);
  return found;
}

export const optionalText = (value: unknown): string | undefined => (value === undefined ? value : `${value}`);

export { fieldsOf };
defineInterface(PerformanceEntry, "PerformanceEntry", fieldsOf);
defineInterface(PerformanceMark, "PerformanceMark", fieldsOf);
defineInterface(PerformanceMeasure, "PerformanceMeasure", fieldsOf);
