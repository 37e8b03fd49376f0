import { op } from "../core/ops";

/** Milliseconds since the time origin, on a clock that never goes back. */
export const now = op<() => number>("clock.now");

/** When this isolate first asked for the time, in milliseconds since the epoch. */
export const timeOrigin = op<() => number>("clock.origin");
