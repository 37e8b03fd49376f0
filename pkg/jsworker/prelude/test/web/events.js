import { equal, next, ok, sleep, test, throws } from "./harness.js";

test("listeners run in order, once each", () => {
  const target = new EventTarget();
  const calls = [];
  const plain = () => calls.push("plain");
  const removed = () => calls.push("removed");
  target.addEventListener("x", plain);
  target.addEventListener("x", plain);
  target.addEventListener(
    "x",
    { handleEvent: (event) => calls.push(event.currentTarget === target && event.detail) },
    { once: true },
  );
  target.addEventListener("x", () => target.removeEventListener("x", removed));
  target.addEventListener("x", removed);
  target.addEventListener("x", () => calls.push("capture"), true);
  for (const detail of [1, 2]) target.dispatchEvent(new CustomEvent("x", { detail }));
  equal(calls, ["capture", "plain", 1, "capture", "plain"]);
});

test("an event can be cancelled and stopped", () => {
  const target = new EventTarget();
  target.addEventListener("x", (event) => {
    throws(() => target.dispatchEvent(event), "InvalidStateError");
    event.preventDefault();
    event.stopImmediatePropagation();
  });
  target.addEventListener("x", () => ok(false));
  equal(
    [target.dispatchEvent(new Event("x")), target.dispatchEvent(new Event("x", { cancelable: true }))],
    [true, false],
  );
  throws(() => target.dispatchEvent({ type: "x" }), "TypeError");
});

test("a signal removes a listener", () => {
  const [target, controller] = [new EventTarget(), new AbortController()];
  let calls = 0;
  target.addEventListener("x", () => calls++, { signal: controller.signal });
  target.dispatchEvent(new Event("x"));
  controller.abort();
  target.dispatchEvent(new Event("x"));
  equal(calls, 1);
});

test("a signal aborts once, then its dependents", () => {
  const controller = new AbortController();
  const dependent = AbortSignal.any([AbortSignal.any([controller.signal]), new AbortController().signal]);
  const calls = [];
  dependent.addEventListener("abort", () => calls.push("dependent"));
  controller.signal.addEventListener("abort", (event) => calls.push([event.isTrusted, dependent.aborted]));
  controller.abort();
  controller.abort("again");
  equal(calls, [[true, true], "dependent"]);
  const reason = throws(() => dependent.throwIfAborted(), "AbortError");
  ok(
    reason instanceof DOMException &&
      reason instanceof Error &&
      reason.code === DOMException.ABORT_ERR &&
      reason.stack.startsWith("AbortError: "),
  );
  equal(AbortSignal.any([AbortSignal.abort(null)]).aborted, true);
  throws(() => new AbortSignal(), "TypeError");
});

test("a timeout aborts, and does not keep a script running", async () => {
  AbortSignal.timeout(3_600_000);
  const signal = AbortSignal.timeout(1);
  while (!signal.aborted) await sleep(5);
  equal(signal.reason.name, "TimeoutError");
});

test("the global object hears of uncaught errors", async () => {
  const seen = [];
  const handle = (event) => {
    seen.push(event.error?.message ?? event.reason);
    event.preventDefault();
  };
  addEventListener("error", handle);
  addEventListener("unhandledrejection", handle, { once: true });
  reportError(new Error("reported"));
  const target = new EventTarget();
  target.addEventListener("x", () => ok(false, "a listener"));
  target.dispatchEvent(new Event("x"));
  void Promise.reject("rejected");
  await Promise.all([next(self, "unhandledrejection"), sleep(1)]);
  removeEventListener("error", handle);
  // oxlint-disable-next-line unicorn/prefer-add-event-listener
  self.onerror = (message) => seen.push(message) > 0;
  reportError(new Error("to onerror"));
  equal(seen, ["reported", "a listener is false", "rejected", "to onerror"]);
});

test("performance marks and measures", () => {
  ok(performance.now() >= 0 && Math.abs(performance.timeOrigin + performance.now() - Date.now()) < 5000);
  performance.mark("b", { startTime: 9, detail: 1 });
  performance.mark("a", { startTime: 2 });
  equal(
    [performance.measure("m", "a", "b").duration, performance.measure("n", { end: "b", duration: 4 }).startTime],
    [7, 5],
  );
  equal(
    performance.getEntriesByType("mark").map((mark) => [mark.name, mark.detail]),
    [
      ["a", null],
      ["b", 1],
    ],
  );
  performance.clearMarks("a");
  throws(() => performance.measure("m", "a"), "SyntaxError");
  for (let i = 0; i < 10_100; i++) performance.mark("many");
  equal(performance.getEntries().length, 10_000);
});
