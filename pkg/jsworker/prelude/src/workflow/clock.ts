// The frozen clock: every way of asking the time gives the moment that the invocation first started.
import { defineGlobals } from "../core/globals";

const RealDate = Date;
const readRealClock = Date.now;
let frozenAt = 0;

/** The true time, for deadlines and the journal. No user code can reach it. */
export const realNow = (): number => readRealClock();

export function setClock(unixMs: number): void {
  frozenAt = unixMs;
}

export function freezeClock(): void {
  function FrozenDate(...args: unknown[]): unknown {
    if (!new.target) return new RealDate(frozenAt).toString();
    return Reflect.construct(RealDate, args.length > 0 ? args : [frozenAt], new.target);
  }
  RealDate.now = () => frozenAt;
  Object.defineProperties(FrozenDate, Object.getOwnPropertyDescriptors(RealDate));
  Object.defineProperty(RealDate.prototype, "constructor", { value: FrozenDate });
  defineGlobals({ Date: FrozenDate, performance: { now: () => 0, timeOrigin: 0 } });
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
      value(this: Format, date: Date | number = frozenAt) {
        return formatToParts.call(this, date);
      },
    },
    format: {
      get(this: Format) {
        const format = getFormat.call(this);
        if (!bound.has(this)) bound.set(this, (date = frozenAt) => format(date));
        return bound.get(this);
      },
    },
  });
}
