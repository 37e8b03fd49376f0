import { Timer } from "../core/timers";
import { checkInteger } from "./errors";

/** Calls back when nothing has happened for a while. It never keeps a script running. */
export class IdleTimer {
  readonly #callback: () => void;
  #timer: Timer | undefined;

  constructor(callback: () => void) {
    this.#callback = callback;
  }

  /** Zero turns it off. */
  set(ms: number): void {
    this.#timer?.stop();
    this.#timer =
      ms === 0 ? undefined : new Timer(this.#callback, Math.min(checkInteger(Math.ceil(ms), "msecs"), 2 ** 31 - 1));
    this.#timer?.setHeld(false);
  }

  restart(): void {
    this.#timer?.restart();
  }
}
