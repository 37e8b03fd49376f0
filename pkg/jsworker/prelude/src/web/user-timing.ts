// Marks and measures.
import { now } from "./clock";
import { DOMException } from "./dom-exception";
import {
  cloneDetail,
  type MarkOptions,
  matches,
  optionalText,
  type PerformanceEntry,
  PerformanceMark,
  PerformanceMeasure,
  select,
  toTime,
} from "./performance-entries";
import { announce, keep, keptEntries } from "./performance-timeline";
import { INTERNAL, isObject } from "./webidl";

export { clear } from "./performance-timeline";

type MeasureOptions = Partial<Record<"detail" | "duration" | "end" | "start", unknown>>;

function add<T extends PerformanceEntry>(entry: T): T {
  announce(entry);
  keep(entry);
  return entry;
}

export const find = (name?: string, type?: string): PerformanceEntry[] => select(keptEntries(), name, type);

export const mark = (name: unknown, options?: MarkOptions): PerformanceMark => add(new PerformanceMark(name, options));

function timeOf(markOrTime: unknown): number {
  if (typeof markOrTime === "number") return toTime(markOrTime);
  const name = `${markOrTime}`;
  const entry = keptEntries().findLast((each) => matches(each, name, "mark"));
  if (!entry) throw new DOMException(`There is no mark named "${name}"`, "SyntaxError");
  return entry.startTime;
}

/** Brings both forms of measure's arguments to one. */
function toMeasureOptions(startOrOptions: unknown, endMark: unknown): MeasureOptions {
  if (!isObject(startOrOptions)) {
    return { start: optionalText(startOrOptions ?? undefined), end: optionalText(endMark) };
  }
  const { detail, duration, end, start } = startOrOptions as MeasureOptions;
  if ([detail, duration, end, start].every((member) => member === undefined)) return { end: optionalText(endMark) };
  if (endMark !== undefined) throw new TypeError("A measure takes either options or an end mark");
  if (start === undefined && end === undefined && duration !== undefined) {
    throw new TypeError("A measure with a duration needs a start or an end");
  }
  if (start !== undefined && end !== undefined && duration !== undefined) {
    throw new TypeError("A measure takes at most two of start, end and duration");
  }
  return { detail, duration, end, start };
}

export function measure(name: string, startOrOptions: unknown, endMark: unknown): PerformanceMeasure {
  const { detail, duration, end, start } = toMeasureOptions(startOrOptions, endMark);
  const length = duration === undefined ? undefined : toTime(duration);
  let endTime = end === undefined ? undefined : timeOf(end);
  let startTime = start === undefined ? undefined : timeOf(start);
  endTime ??= startTime === undefined || length === undefined ? now() : startTime + length;
  startTime ??= length === undefined ? 0 : endTime - length;
  const fields = { name, entryType: "measure", startTime, duration: endTime - startTime, detail: cloneDetail(detail) };
  return add(new PerformanceMeasure(INTERNAL, fields));
}
