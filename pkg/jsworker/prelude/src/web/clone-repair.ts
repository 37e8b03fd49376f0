// Debian 12's V8 10.2 does not ask about our objects while it clones, and makes plain ones of them.
import { isObject } from "./webidl";

type Holder = Record<string, unknown>;

/** Walks a value beside its clone, and puts in what `copy` gives. It calls no getter a second time. */
export function repairClone<T>(value: T, clone: T, copy: (object: object) => object | undefined): T {
  const repaired = new Map<object, unknown>();
  function repair(from: unknown, to: unknown): unknown {
    if (!isObject(from) || !isObject(to) || ArrayBuffer.isView(from)) return to;
    if (repaired.has(from)) return repaired.get(from);
    const ours = copy(from);
    repaired.set(from, ours ?? to);
    if (ours) return ours;
    if (from instanceof Map && to instanceof Map) {
      for (const [key, item] of repair([...from], takeAll(to)) as [unknown, unknown][]) to.set(key, item);
    } else if (from instanceof Set && to instanceof Set) {
      for (const item of repair([...from], takeAll(to)) as unknown[]) to.add(item);
    } else {
      for (const key of Object.keys(to)) {
        (to as Holder)[key] = repair(Object.getOwnPropertyDescriptor(from, key)?.value, (to as Holder)[key]);
      }
    }
    return to;
  }
  return repair(value, clone) as T;
}

function takeAll(collection: Map<unknown, unknown> | Set<unknown>): unknown[] {
  const all = [...collection];
  collection.clear();
  return all;
}
