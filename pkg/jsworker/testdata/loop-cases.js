// Prints what timers, ticks and the events of `process` do, to be compared with Node.js.
import { AsyncLocalStorage } from "node:async_hooks";
import timers from "node:timers";
import promises from "node:timers/promises";
import { promisify } from "node:util";

const { log } = console;
const sleep = promises.setTimeout;
const codeOf = async (attempt) => {
  try {
    await attempt();
  } catch (error) {
    return `${error.name} ${error.code}`;
  }
};

// A module's own code runs as a microtask, so its promises come before its ticks.
process.nextTick(log, "tick of the module");
void Promise.resolve().then(() => log("promise of the module"));
await sleep(1);

for (const start of [setTimeout, setInterval, setImmediate]) {
  const handle = await new Promise((resolve) => {
    const made = start(function () {
      log(this === made, this.constructor.name);
      resolve(made);
    });
    log(made.hasRef(), made.unref() === made, made.hasRef(), made.ref().hasRef(), made._destroyed);
  });
  (start === setImmediate ? clearImmediate : clearTimeout)(handle);
  log(handle._destroyed, start === timers[start.name], await codeOf(() => start({})));
}

log(await new Promise((resolve) => clearImmediate(setTimeout(resolve, 2, "a timeout outlives clearImmediate"))));
log(await new Promise((resolve) => clearTimeout(setImmediate(resolve, "an immediate outlives clearTimeout"))));
clearInterval(setTimeout(log, 1, "never"));
setTimeout(log, 1, "never").close().refresh();
setTimeout(log, 1, "never")[Symbol.dispose]?.();
for (const nothing of [undefined, null, {}, "x", 1e9]) clearTimeout(nothing);

let runs = 0;
await new Promise((resolve) => {
  const handle = setTimeout(() => {
    runs++;
    if (runs === 1) handle.refresh();
    else if (runs === 2) setImmediate(() => handle.refresh());
    else resolve();
  }, 1);
});
log("refreshed", runs, setTimeout(log, 2.5, "never").unref().close()._idleTimeout);
log(await promisify(setTimeout)(1, "promisified"), promisify(setImmediate) === promises.setImmediate);
log(await codeOf(() => sleep(1, 0, null)), await codeOf(() => sleep(1, 0, { ref: 1 })));
log(await codeOf(() => sleep(1, 0, { signal: {} })), await codeOf(() => sleep(1, 0, { signal: AbortSignal.abort() })));
log(await codeOf(() => process.nextTick(1)), await codeOf(() => queueMicrotask(1)));

const stop = new AbortController();
log(
  await codeOf(async () => {
    for await (const value of promises.setInterval(1, "again", { signal: stop.signal })) stop.abort(value);
  }),
);

const [first, second] = [new AsyncLocalStorage(), new AsyncLocalStorage()];
first.run(1, () => second.enterWith(2));
log(first.getStore(), second.getStore());
second.disable();
log(second.getStore());

process.on("unhandledRejection", (error) => log("unhandled", error.message, first.getStore()));
process.on("rejectionHandled", () => log("handled late"));
process.on("uncaughtExceptionMonitor", (error, origin) => log("monitor", error.message, origin));
process.on("uncaughtException", (error) => log("uncaught", error.message));
const late = first.run("r7", () => Promise.reject(new Error("late")));
const inTime = Promise.reject(new Error("handled in a tick"));
process.nextTick(() => inTime.catch(() => {}));
await sleep(1);
late.catch(() => {});
await sleep(1);
process.nextTick(() => {
  throw new Error("in a tick");
});
await sleep(1);

setInterval(log, 30_000, "never").unref();
let rounds = 0;
process.on("beforeExit", async (code) => {
  log("beforeExit", code, ++rounds);
  if (rounds === 1) setImmediate(log, "one more turn");
  await null;
  if (rounds === 2) setTimeout(log, 1, "and another");
  if (rounds === 3) process.nextTick(log, "a tick is no turn");
});
process.on("exit", (code) => log("exit", code));
