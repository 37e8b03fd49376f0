// Rejections that have no handler yet. Code may await a step long after it failed, so they count only at the end.

const holders = new WeakMap<Promise<unknown>, Map<Promise<unknown>, unknown>>();

export class Rejections {
  readonly #reasons = new Map<Promise<unknown>, unknown>();

  add(promise: Promise<unknown>, reason: unknown): void {
    this.#reasons.set(promise, reason);
    holders.set(promise, this.#reasons);
  }

  /** The earliest that is still unhandled. */
  first(): { reason: unknown } | undefined {
    for (const reason of this.#reasons.values()) return { reason };
    return undefined;
  }
}

export function noteHandler(promise: Promise<unknown>): void {
  holders.get(promise)?.delete(promise);
}
