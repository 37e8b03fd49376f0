// The first code in a realm: the loader of units. It can import nothing.
import type { Native } from "./native";

type Exports = Record<string, unknown>;

export function boot(native: Native, profile: string): object {
  const units = new Map<string, { exports: Exports }>();
  const fresh: Exports[] = [];
  let depth = 0;
  let finish: ((exports: object) => void) | undefined;
  const call = (name: string, argument: string): unknown => native.op(native.op(0, name) as number, argument);

  function load(name: string): Exports {
    let unit = units.get(name);
    if (unit) return unit.exports;
    const source = call("unit.source", name) as string;
    const run = native.compileUnit(name, source, call("unit.cache", name) as Uint8Array | undefined);
    unit = { exports: {} };
    // A limit that cuts a unit short skips `finally`, so the worker discards the isolate instead.
    call("unit.begin", name);
    units.set(name, unit);
    depth++;
    try {
      run(unit.exports, load, unit);
      // Plain properties are quicker than the bundler's getters. So no unit exports a `let`.
      unit.exports = Object.defineProperty({ ...unit.exports }, "__esModule", { value: true });
      if (!name.startsWith("core/")) fresh.push(unit.exports);
    } catch (error) {
      units.delete(name);
      throw error;
    } finally {
      depth--;
      if (depth === 0) finishFresh();
      call("unit.end", name);
    }
    return unit.exports;
  }

  function finishFresh(): void {
    if (finish) for (const exports of fresh.splice(0)) finish(exports);
  }

  function onUnitLoaded(callback: (exports: object) => void): void {
    finish = callback;
    finishFresh();
  }

  units.set("core/native", { exports: { native, load, onUnitLoaded } });
  return (load("core/main").main as (profile: string) => object)(profile);
}
