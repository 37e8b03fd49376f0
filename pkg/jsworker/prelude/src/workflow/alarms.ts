// Every deadline of a run, in one queue, so that those that are overdue together still ring in order.
import { realNow } from "./clock";

export interface Alarm {
  readonly at: number;
  readonly ring: () => void;
  /** Is asked once it is due. While that gives false, neither it nor a later one rings. */
  readonly isReady?: () => boolean;
}

export class Alarms {
  /** Latest first; of two for one moment, the later added first. */
  readonly #pending: Alarm[] = [];
  #skipped = 0;
  #turnTime: number | undefined;

  /** `onadd` is told of each new alarm, which a step's code may set between turns. */
  constructor(private readonly onadd: () => void) {}

  /**
   * The real time, and any that was skipped. It stands still within a turn, so that sleeps begun together are
   * ordered by length.
   */
  now(): number {
    return (this.#turnTime ??= realNow() + this.#skipped);
  }

  /** The time at this very moment. */
  exactly(): number {
    return realNow() + this.#skipped;
  }

  /** Has the next `now` read the clock again. */
  refresh(): void {
    this.#turnTime = undefined;
  }

  skip(ms: number): void {
    this.#skipped += ms;
  }

  add(at: number, ring: () => void, isReady?: () => boolean): Alarm {
    const alarm = { at, ring, isReady };
    this.#pending.splice(this.#firstNoLaterThan(at), 0, alarm);
    this.onadd();
    return alarm;
  }

  cancel(alarm: Alarm): void {
    const index = this.#pending.indexOf(alarm, this.#firstNoLaterThan(alarm.at));
    if (index >= 0) this.#pending.splice(index, 1);
  }

  next(): Alarm | undefined {
    return this.#pending.at(-1);
  }

  takeDue(): Alarm | undefined {
    const alarm = this.next();
    if (!alarm || alarm.at > this.now() || alarm.isReady?.() === false) return undefined;
    return this.#pending.pop();
  }

  #firstNoLaterThan(at: number): number {
    let [low, high] = [0, this.#pending.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#pending[middle].at > at) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
