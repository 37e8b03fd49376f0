import EventEmitter, { EventEmitterAsyncResource, on, once } from "node:events";
import http from "node:http";
import stream from "node:stream";
import { text } from "node:stream/consumers";
import { finished } from "node:stream/promises";
import { below, cases, pick, report, reportLater } from "./compare.mjs";

const METHODS = "on once prependListener prependOnceListener off emit emit listenerCount removeAllListeners".split(" ");
for (let round = 0; round < 100; round++) {
  const [emitter, calls] = [new EventEmitter(), []];
  const listeners = [0, 1, 2].map((id) => (name) => void calls.push(`${id}${typeof name === "string" ? name : ""}`));
  for (let i = 0; i < 12; i++) {
    const [method, name] = [pick(METHODS), pick(["a", "a", "b", "newListener"])];
    const result = emitter[method](name, listeners[below(3)]);
    calls.push(result === emitter ? method : result);
  }
  report("emitter", () => [calls.join(), emitter.eventNames(), emitter._eventsCount]);
}
cases(
  () => new EventEmitter().on("a", 1),
  () => new EventEmitter().setMaxListeners(-1),
  () => new EventEmitter().emit("error", { a: 1 }),
  () => new EventEmitter({ captureRejections: 1 }),
  () => EventEmitter.getEventListeners(1),
  () => EventEmitter.addAbortListener(),
  () => on(new EventEmitter(), "a", { signal: 1 }),
  () => new EventEmitterAsyncResource(),
  () => new EventEmitterAsyncResource({ name: "a" }).emit("b"),
  () => stream.getDefaultHighWaterMark(),
  () => stream.Readable.fromWeb(1),
);

const web = (...chunks) => ReadableStream.from(chunks);
const upper = () => new TransformStream({ transform: (chunk, out) => out.enqueue(String(chunk).toUpperCase()) });

function respondOn(use) {
  const response = new http.ServerResponse({ method: "GET", httpVersionMajor: 1, httpVersionMinor: 1 });
  let sent = "";
  const socket = new stream.Writable({ write: (chunk, _, done) => ((sent += chunk), done()) });
  response.assignSocket(socket);
  use(response.writeHead(201, { a: "b" }));
  return once(response, "finish").then(() => sent.replace(/(Date|Connection): .*\r\n/g, ""));
}

const later = {
  captureRejections() {
    const emitter = new EventEmitter({ captureRejections: true }).on("a", () => Promise.reject("why"));
    emitter.emit("a");
    return once(emitter, "error");
  },
  on() {
    const emitter = new EventEmitter();
    const events = on(emitter, "a", { close: ["end"] });
    for (const name of ["a", "a", "end", "a"]) emitter.emit(name, 1);
    return Array.fromAsync(events);
  },
  once: () => once(new EventEmitter(), "a", null),
  compose: () => text(stream.compose(upper(), upper()).end("tea")),
  "compose from the Web": () => text(stream.compose(web("a", "b"), upper())),
  async finished() {
    const source = web("a");
    return [await Promise.all([finished(source), text(source)]), stream.isDisturbed(source)];
  },
  "finished with an error": () => finished(new WritableStream({ start: (sink) => sink.error(new RangeError()) })),
  addAbortSignal() {
    const controller = new AbortController();
    const read = stream.addAbortSignal(controller.signal, new ReadableStream()).getReader().read();
    controller.abort();
    return read;
  },
  "there and back": () => text(stream.Readable.fromWeb(stream.Readable.toWeb(stream.Readable.from(["a", "b"])))),
  "a duplex there and back": () =>
    text(stream.Duplex.fromWeb(stream.Duplex.toWeb(new stream.PassThrough())).end("tea")),
  "destroyed too soon": () =>
    text(
      stream.Readable.toWeb(
        new stream.PassThrough().on("resume", function () {
          this.destroy();
        }),
      ),
    ),
  duplexPair() {
    const [near, far] = stream.duplexPair();
    near.end(Uint16Array.of(0x6261));
    return text(far);
  },
  assignSocket: () => respondOn((response) => (response.write("one"), setTimeout(() => response.end("two")))),
};
for (const [name, run] of Object.entries(later)) await reportLater(name, run);
