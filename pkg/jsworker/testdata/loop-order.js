// Runs seeded programs that queue callbacks in every way, and prints the order and the async stores that they saw.
import { AsyncLocalStorage } from "node:async_hooks";

const stores = [new AsyncLocalStorage(), new AsyncLocalStorage()];

function generator(seed) {
  return (below) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return (seed >>> 8) % below;
  };
}

// Whether a timer is due depends on the clock, unless the code that set it is busy until it is.
function untilDue() {
  for (const end = performance.now() + 2.2; performance.now() < end;);
}

process.on("unhandledRejection", (callback) => callback());
process.on("uncaughtException", (callback) => {
  if (typeof callback !== "function") throw callback;
  callback();
});

function run(seed, done) {
  const random = generator(seed);
  const seen = [];
  const clearers = [];
  let made = 0;
  let open = 0;

  const cancellable = (start, clear) => (callback, cancel) => {
    let pending = true;
    const handle = start(() => {
      pending = false;
      clear(handle);
      callback();
    });
    clearers.push(() => {
      clear(handle);
      if (pending) cancel();
      pending = false;
    });
    if (start !== setImmediate) untilDue();
  };
  const ways = {
    tick: (callback) => process.nextTick(callback),
    micro: (callback) => queueMicrotask(callback),
    then: (callback) => Promise.resolve().then(callback),
    async awaits(callback) {
      for (let turns = 1 + random(3); turns > 0; turns--) await null;
      callback();
    },
    rejects: (callback) => void Promise.reject(callback),
    immediate: cancellable(setImmediate, clearImmediate),
    timeout: cancellable(setTimeout, clearTimeout),
    interval: cancellable(setInterval, clearInterval),
    run: (callback) => stores[random(2)].run(made, callback),
    enter(callback) {
      stores[random(2)].enterWith(made);
      callback();
    },
    clear(callback) {
      clearers[random(clearers.length + 1)]?.();
      callback();
    },
  };
  const names = Object.keys(ways);

  function close() {
    if (--open === 0) done(seen.join(" "));
  }

  function step(name) {
    seen.push(`${name}[${stores.map((store) => store.getStore())}]`);
    for (let children = 1 + random(3); children > 0 && made < 24; children--) {
      const way = names[random(names.length)];
      const child = way + ++made;
      open++;
      ways[way](() => step(child), close);
    }
    close();
  }

  open++;
  (seed % 2 ? setImmediate : setTimeout)(() => step("start"));
}

for (let seed = 1; seed <= 120; seed++) console.log(seed, await new Promise((resolve) => run(seed, resolve)));
