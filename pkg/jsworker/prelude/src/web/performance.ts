import { load } from "../core/native";
import { now, timeOrigin } from "./clock";
import { defineEventHandlers, EventTarget, watchListeners } from "./events";
import type { MarkOptions, PerformanceEntry, PerformanceMark, PerformanceMeasure } from "./performance-entries";
import { defineInterface, INTERNAL, requireArguments, requireInternal } from "./webidl";
import type * as resourceTimingUnit from "./resource-timing";
import type * as userTimingUnit from "./user-timing";

// Most programs only read the clock.
const userTiming = () => load<typeof userTimingUnit>("web/user-timing");
const resourceTiming = () => load<typeof resourceTimingUnit>("web/resource-timing");

const optionalText = (value: unknown): string | undefined => (value === undefined ? value : `${value}`);

function find(name?: string, type?: string): PerformanceEntry[] {
  if (type === undefined || type === "resource") resourceTiming();
  return userTiming().find(name, type);
}

export class Performance extends EventTarget {
  constructor(token: unknown = undefined) {
    requireInternal(token);
    super();
  }

  get timeOrigin(): number {
    return timeOrigin();
  }

  now(): number {
    return now();
  }

  mark(name: unknown, options: MarkOptions | undefined = undefined): PerformanceMark {
    requireArguments(arguments.length, 1, "performance.mark");
    return userTiming().mark(name, options);
  }

  measure(name: unknown, startOrOptions: unknown = undefined, endMark: unknown = undefined): PerformanceMeasure {
    requireArguments(arguments.length, 1, "performance.measure");
    return userTiming().measure(`${name}`, startOrOptions, endMark);
  }

  clearMarks(name: unknown = undefined): void {
    userTiming().clear("mark", optionalText(name));
  }

  clearMeasures(name: unknown = undefined): void {
    userTiming().clear("measure", optionalText(name));
  }

  clearResourceTimings(): void {
    resourceTiming().clearResources();
  }

  setResourceTimingBufferSize(size: unknown): void {
    requireArguments(arguments.length, 1, "performance.setResourceTimingBufferSize");
    resourceTiming().setBufferSize(+(size as number) >>> 0);
  }

  getEntries(): PerformanceEntry[] {
    return find();
  }

  getEntriesByName(name: unknown, type: unknown = undefined): PerformanceEntry[] {
    requireArguments(arguments.length, 1, "performance.getEntriesByName");
    return find(`${name}`, optionalText(type));
  }

  getEntriesByType(type: unknown): PerformanceEntry[] {
    requireArguments(arguments.length, 1, "performance.getEntriesByType");
    return find(undefined, `${type}`);
  }

  toJSON(): { timeOrigin: number } {
    return { timeOrigin: timeOrigin() };
  }
}

defineEventHandlers(Performance, ["resourcetimingbufferfull"]);
defineInterface(Performance, "Performance", ["timeOrigin"]);
export const performance = new Performance(INTERNAL);
watchListeners(performance, () => resourceTiming().tellWhenFull(performance));
