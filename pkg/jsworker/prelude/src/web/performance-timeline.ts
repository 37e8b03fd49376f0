// The entries that this isolate keeps, and who is told of new ones.
import { fieldsOf, matches, type PerformanceEntry } from "./performance-entries";

// An isolate outlives its requests, so entries that nobody clears must not pile up.
export const MAX_ENTRIES = 10_000;

type Subscriber = (entry: PerformanceEntry) => void;

let kept: PerformanceEntry[] = [];
const dropped = new Map<string, number>();
const subscribers = new Set<Subscriber>();

export const keptEntries = (): PerformanceEntry[] => kept;
export const droppedCount = (type: string): number => dropped.get(type) ?? 0;
export const subscribe = (subscriber: Subscriber): void => void subscribers.add(subscriber);
export const unsubscribe = (subscriber: Subscriber): void => void subscribers.delete(subscriber);

export function announce(entry: PerformanceEntry): void {
  for (const subscriber of subscribers) subscriber(entry);
}

export function drop(entry: PerformanceEntry): void {
  const { entryType } = fieldsOf(entry);
  dropped.set(entryType, droppedCount(entryType) + 1);
}

export function keep(entry: PerformanceEntry): void {
  if (kept.push(entry) > MAX_ENTRIES) drop(kept.shift() as PerformanceEntry);
}

export function clear(type: string, name?: string): void {
  kept = kept.filter((entry) => !matches(entry, name, type));
}
