// The built-ins that the prelude or common code uses and that Debian 12's V8 10.2 lacks.
// On a newer V8 this adds nothing.

function addMissing(target: object, methods: object): string[] {
  const missing = Object.entries(Object.getOwnPropertyDescriptors(methods)).filter(([name]) => !(name in target));
  for (const [name, descriptor] of missing) Object.defineProperty(target, name, { ...descriptor, enumerable: false });
  return missing.map(([name]) => name);
}

// With the u flag, a whole pair is one character and does not match.
const LONE_SURROGATE = "[\\ud800-\\udfff]";

addMissing(String.prototype, {
  isWellFormed(this: string): boolean {
    return !new RegExp(LONE_SURROGATE, "u").test(this);
  },
  toWellFormed(this: string): string {
    return String(this).replace(new RegExp(LONE_SURROGATE, "gu"), "\ufffd");
  },
});

addMissing(Array.prototype, {
  toReversed(this: unknown[]): unknown[] {
    return Array.from(this).reverse();
  },
  toSorted(this: unknown[], compare?: (a: unknown, b: unknown) => number): unknown[] {
    return Array.from(this).sort(compare);
  },
  toSpliced(this: unknown[], ...change: [number, number]): unknown[] {
    const copy = Array.from(this);
    copy.splice(...change);
    return copy;
  },
  with(this: unknown[], index: number, value: unknown): unknown[] {
    const copy = Array.from(this);
    const whole = Math.trunc(index) || 0;
    if (whole >= copy.length || whole < -copy.length) throw new RangeError(`Invalid index: ${index}`);
    copy[whole < 0 ? copy.length + whole : whole] = value;
    return copy;
  },
});

addMissing(Array, {
  async fromAsync(
    items: AsyncIterable<unknown> | ArrayLike<unknown>,
    map?: (item: unknown, index: number) => unknown,
  ): Promise<unknown[]> {
    const all: unknown[] = [];
    const iterable = Symbol.asyncIterator in Object(items) || Symbol.iterator in Object(items);
    for await (const item of iterable ? (items as AsyncIterable<unknown>) : Array.from(items as ArrayLike<unknown>)) {
      all.push(map ? await map(item, all.length) : item);
    }
    return all;
  },
});

addMissing(Promise, {
  withResolvers(this: PromiseConstructor): object {
    let resolvers = {};
    const promise = new this((resolve, reject) => (resolvers = { resolve, reject }));
    return { promise, ...resolvers };
  },
});

addMissing(ArrayBuffer.prototype, {
  get detached(): boolean {
    try {
      return new Uint8Array(this as unknown as ArrayBuffer, 0, 0).length !== 0;
    } catch {
      return true;
    }
  },
});

// V8 10.2 has this one, but adds it only when it restores a snapshot.
const { hasOwnProperty } = Object.prototype;
const lent = addMissing(Object, {
  hasOwn: (object: object, key: PropertyKey): boolean => hasOwnProperty.call(object, key),
});

/** Makes way for what V8 adds to each restored realm. */
export function removeStandIns(): void {
  for (const name of lent) Reflect.deleteProperty(Object, name);
}
