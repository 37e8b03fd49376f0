// The frozen clock: every way of asking the time gives the moment that the invocation first started.
// Only the body of a step, and only with a grant, has the real one.
import { defineGlobals } from "../core/globals";
import { op } from "../core/ops";
import { currentScope } from "./scope";

const RealDate = Date;
const readRealClock = Date.now;
let frozenAt = 0;

/** The true time, for deadlines and the journal. No user code can reach it. */
export const realNow = (): number => readRealClock();

const sinceOrigin = op<() => number>("clock.now");
const origin = op<() => number>("clock.origin");
const shownTime = (): number => (currentScope()?.hasRealClock ? realNow() : frozenAt);

export const performance = {
  now: (): number => (currentScope().hasRealClock ? sinceOrigin() : 0),
  get timeOrigin(): number {
    return currentScope().hasRealClock ? origin() : 0;
  },
};

export function setClock(unixMs: number): void {
  frozenAt = unixMs;
}

export function freezeClock(): void {
  function FrozenDate(...args: unknown[]): unknown {
    if (!new.target) return new RealDate(shownTime()).toString();
    return Reflect.construct(RealDate, args.length > 0 ? args : [shownTime()], new.target);
  }
  RealDate.now = () => shownTime();
  Object.defineProperties(FrozenDate, Object.getOwnPropertyDescriptors(RealDate));
  Object.defineProperty(RealDate.prototype, "constructor", { value: FrozenDate });
  defineGlobals({ Date: FrozenDate, performance });
  freezeIntl();
}

/** A DateTimeFormat that is given no date reads V8's own clock. */
function freezeIntl(): void {
  type Format = Intl.DateTimeFormat;
  const { prototype } = Intl.DateTimeFormat;
  const formatToParts = Reflect.get(prototype, "formatToParts");
  const getFormat = Object.getOwnPropertyDescriptor(prototype, "format")?.get as (this: Format) => Format["format"];
  const bound = new WeakMap<Format, Format["format"]>();
  Object.defineProperties(prototype, {
    formatToParts: {
      value(this: Format, date: Date | number = shownTime()) {
        return formatToParts.call(this, date);
      },
    },
    format: {
      get(this: Format) {
        const format = getFormat.call(this);
        if (!bound.has(this)) bound.set(this, (date = shownTime()) => format(date));
        return bound.get(this);
      },
    },
  });
}
