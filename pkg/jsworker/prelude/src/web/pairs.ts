// Lists of names and values, which Headers, URLSearchParams and FormData all are.
import { isIterable, requireArguments, toSequence } from "./webidl";

/** A name, then its value, then the next name. */
export type PairList<Value = string> = (string | Value)[];

export function indexOfName<Value>(list: PairList<Value>, name: string): number {
  for (let i = 0; i < list.length; i += 2) if (list[i] === name) return i;
  return -1;
}

export function valuesOf<Value>(list: PairList<Value>, name: string): Value[] {
  const values: Value[] = [];
  for (let i = 0; i < list.length; i += 2) if (list[i] === name) values.push(list[i + 1] as Value);
  return values;
}

/** Removes the pairs with this name, and this value if one is given, from `start` on. */
export function removePairs<Value>(list: PairList<Value>, name: string, value?: Value, start = 0): void {
  let kept = start;
  for (let i = start; i < list.length; i += 2) {
    if (list[i] === name && (value === undefined || list[i + 1] === value)) continue;
    list[kept++] = list[i];
    list[kept++] = list[i + 1];
  }
  if (kept < list.length) list.length = kept;
}

/** Replaces the first value of this name and removes the rest, or appends the pair. */
export function setPair<Value>(list: PairList<Value>, name: string, value: Value): void {
  const index = indexOfName(list, name);
  if (index < 0) return void list.push(name, value);
  list[index + 1] = value;
  removePairs(list, name, undefined, index + 2);
}

export function toEntries<Value>(list: PairList<Value>): [string, Value][] {
  const entries: [string, Value][] = [];
  for (let i = 0; i < list.length; i += 2) entries.push([list[i] as string, list[i + 1] as Value]);
  return entries;
}

export function sortedEntries(list: PairList): [string, string][] {
  const entries = toEntries<string>(list);
  entries.sort((a, b) => (a[0] < b[0] ? -1 : a[0] > b[0] ? 1 : 0));
  return entries;
}

/** Converts a record, or an iterable of pairs. */
export function collectPairs(
  init: object,
  api: string,
  toName: (name: unknown) => string,
  toValue: (value: unknown) => string,
): PairList {
  const list: PairList = [];
  if (isIterable(init)) {
    for (const item of init) {
      const pair = toSequence(item, `Each item given to ${api}`);
      if (pair.length !== 2) throw new TypeError(`Each item given to ${api} must be a name and a value`);
      list.push(toName(pair[0]), toValue(pair[1]));
    }
  } else {
    // Reflect.ownKeys would find symbols too, as the standard asks, but doubles the cost of making a Response.
    for (const name of Object.keys(init)) list.push(toName(name), toValue((init as Record<string, unknown>)[name]));
  }
  return list;
}

const IteratorPrototype = Object.getPrototypeOf(Object.getPrototypeOf([].values())) as object;

/**
 * Adds entries, keys, values and forEach, which see changes made on the way. Export the result, so that it is
 * frozen.
 */
export function definePairIterable<T extends object>(
  type: { prototype: T },
  name: string,
  listOf: (self: T) => unknown[],
): object {
  type Pick = (name: unknown, value: unknown) => unknown;
  class PairIterator {
    readonly #target: T;
    readonly #pick: Pick;
    #index = 0;

    constructor(target: T, pick: Pick) {
      listOf(target);
      this.#target = target;
      this.#pick = pick;
    }

    next(): IteratorResult<unknown> {
      const list = listOf(this.#target);
      if (this.#index >= list.length) return { value: undefined, done: true };
      return { value: this.#pick(list[this.#index++], list[this.#index++]), done: false };
    }
  }
  const { prototype } = PairIterator;
  Reflect.deleteProperty(prototype, "constructor");
  Object.defineProperty(prototype, "next", { enumerable: true });
  Object.defineProperty(prototype, Symbol.toStringTag, { value: `${name} Iterator`, configurable: true });
  Object.setPrototypeOf(prototype, IteratorPrototype);

  const methods = {
    entries(this: T): object {
      return new PairIterator(this, (key, value) => [key, value]);
    },
    keys(this: T): object {
      return new PairIterator(this, (key) => key);
    },
    values(this: T): object {
      return new PairIterator(this, (_key, value) => value);
    },
    forEach(this: T, callback: unknown, thisArg: unknown = undefined): void {
      requireArguments(arguments.length, 1, `${name}.forEach`);
      if (typeof callback !== "function") throw new TypeError(`The callback of ${name}.forEach must be a function`);
      for (let i = 0, list = listOf(this); i < list.length; i += 2, list = listOf(this)) {
        Reflect.apply(callback, thisArg, [list[i + 1], list[i], this]);
      }
    },
  };
  Object.defineProperties(type.prototype, Object.getOwnPropertyDescriptors(methods));
  Object.defineProperty(type.prototype, Symbol.iterator, {
    value: methods.entries,
    writable: true,
    configurable: true,
  });
  return prototype;
}

/** For a console: each name with its value, or its values if it has several. */
export function groupByName<Value>(list: PairList<Value>): object {
  const groups = new Map<string, Value[]>();
  for (const [name, value] of toEntries(list)) {
    if (!groups.get(name)?.push(value)) groups.set(name, [value]);
  }
  return Object.fromEntries([...groups].map(([name, values]) => [name, values.length === 1 ? values[0] : values]));
}
