import { deepEqual, equal, ok, rejects, throws } from "node:assert/strict";
import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import diagnostics from "node:diagnostics_channel";
import EventEmitter, { errorMonitor, on, once } from "node:events";
import fs from "node:fs";
import { Duplex, PassThrough, Readable, Transform, Writable } from "node:stream";
import { json, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import timers from "node:timers";
import { setTimeout as sleep } from "node:timers/promises";
import { callbackify, inherits, promisify } from "node:util";
import { calledBack, check } from "./check.mjs";

check("a store follows its own chain of awaits, timers and callbacks", async () => {
  const storage = new AsyncLocalStorage();
  const inside = (schedule) => new Promise((resolve) => schedule(() => resolve(storage.getStore())));
  const chain = (id) =>
    storage.run(id, async () => {
      await sleep(id);
      return [
        storage.getStore(),
        await inside(setTimeout),
        await inside(process.nextTick),
        await inside((done) => fs.stat("/", done)),
      ];
    });
  deepEqual(await Promise.all([chain(9), chain(1)]), [
    [9, 9, 9, 9],
    [1, 1, 1, 1],
  ]);
  equal(storage.getStore(), undefined);
  const [bound, snapshot] = storage.run("kept", () => [
    AsyncResource.bind(() => storage.getStore()),
    AsyncLocalStorage.snapshot(),
  ]);
  deepEqual(
    storage.run("other", () => [bound(), snapshot(() => storage.getStore()), storage.exit(() => storage.getStore())]),
    ["kept", "kept", undefined],
  );
  throws(() => storage.run("lost", () => JSON.parse("")), SyntaxError);
  equal(storage.getStore(), undefined);
});

check("emitters can be inherited from in the old way", () => {
  function Old() {
    EventEmitter.call(this);
  }
  inherits(Old, EventEmitter);
  Old.prototype.emit = function (name) {
    return EventEmitter.prototype.emit.call(this, name, "wrapped");
  };
  const got = [];
  new Old().once("x", (value) => got.push(value)).emit("x");
  deepEqual(got, ["wrapped"]);
  throws(
    () => new EventEmitter().on(errorMonitor, (error) => got.push(error.message)).emit("error", new Error("seen")),
    /seen/,
  );
  deepEqual(got, ["wrapped", "seen"]);
});

check("once and on", async () => {
  const emitter = new EventEmitter();
  setTimeout(() => [1, 2].forEach((n) => emitter.emit("n", n)) ?? emitter.emit("end"));
  const [first, all] = [once(emitter, "n"), Array.fromAsync(on(emitter, "n", { close: ["end"] }))];
  deepEqual([await first, await all, emitter.eventNames()], [[1], [[1], [2]], []]);
  const controller = new AbortController();
  const waiting = once(new EventTarget(), "never", { signal: controller.signal });
  controller.abort();
  await rejects(waiting, { code: "ABORT_ERR" });
});

check("streams, and their Web forms", async () => {
  const upper = new Transform({ transform: (chunk, _, done) => done(null, String(chunk).toUpperCase()) });
  equal(await pipeline(Readable.from(["a", "b"]), upper, text), "AB");
  equal(await new Response(Readable.toWeb(Readable.from([Buffer.from("web")]))).text(), "web");
  deepEqual(await json(Readable.fromWeb(new Response("[1]").body).setEncoding("utf8")), [1]);
  const written = [];
  await pipeline(
    Readable.from(["x"]),
    Writable.fromWeb(new WritableStream({ write: (chunk) => void written.push(...chunk) })),
  );
  deepEqual(written, [120]);
  equal(
    await new Response(new Response("through").body.pipeThrough(Duplex.toWeb(new PassThrough()))).text(),
    "through",
  );
  const failing = new Readable({ read: () => failing.destroy(new Error("broke")) });
  await rejects(pipeline(failing, new PassThrough()), /broke/);
});

check("timers", async () => {
  timers.setTimeout(() => process.exit(9), 50_000).unref();
  clearTimeout(timers.setTimeout(() => process.exit(9)));
  equal(await promisify(setTimeout)(1, "value"), "value");
  await rejects(sleep(50_000, null, { signal: AbortSignal.timeout(1) }), { name: "AbortError" });
  deepEqual(
    await calledBack(
      callbackify(async (n) => n + 1),
      1,
    ),
    [null, 2],
  );
});

check("diagnostics channels", async () => {
  const seen = [];
  const subscriber = (message, name) => seen.push(`${name} ${message}`);
  diagnostics.subscribe("c", subscriber);
  diagnostics.channel("c").publish(1);
  ok(diagnostics.unsubscribe("c", subscriber) && !diagnostics.hasSubscribers("c"));
  const tracing = diagnostics.tracingChannel("t");
  tracing.subscribe(
    Object.fromEntries(
      ["start", "end", "asyncEnd"].map((phase) => [phase, ({ result }) => seen.push(`${phase} ${result}`)]),
    ),
  );
  await tracing.tracePromise(async () => 2);
  deepEqual(seen, ["c 1", "start undefined", "end undefined", "asyncEnd 2"]);
});
