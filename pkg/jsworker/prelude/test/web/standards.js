// What the standards say where Node gives something else, so that it cannot be compared with.
import { equal, next, ok, rejects, sleep, test, throws, unhex } from "./harness.js";

test("null makes no search parameters", () => equal(`${new URLSearchParams(null)}`, ""));

const SAMPLES = [
  ["gbk", "9439fc36", "😀"],
  ["gb18030", "a8bc", "ḿ"],
  ["big5", "8862a4a4", "\u00ca\u0304中"],
  ["big5", "8141", "\ufffdA"],
  ["euc-kr", "8141b0a1", "갂가"],
  ["euc-jp", "8fa2af8eb1a4a2", "˘ｱあ"],
  ["euc-jp", "80", "\ufffd"],
  ["shift_jis", "801a7ff04082a0", "\x80\x1a\x7f\ue000あ"],
  ["iso-2022-jp", "1b244224221b284a5c1b284241", "あ¥A"],
];

test("the encodings of several bytes follow the standard's tables", () => {
  for (const [label, digits, text] of SAMPLES) equal(new TextDecoder(label).decode(unhex(digits)), text, label);
});

test("a stream may be split at any byte", () => {
  for (const [label, digits, text] of SAMPLES) {
    const decoder = new TextDecoder(label);
    const pieces = Array.from(unhex(digits), (byte) => decoder.decode(Uint8Array.of(byte), { stream: true }));
    equal(pieces.join(""), text, label);
  }
  for (const label of ["big5", "euc-jp", "euc-kr", "shift_jis", "iso-2022-jp"]) {
    const decoder = new TextDecoder(label);
    for (let pair = 0; pair < 65536; pair++) {
      const bytes = Uint8Array.of(pair >> 8, pair);
      const split = decoder.decode(bytes.subarray(0, 1), { stream: true }) + decoder.decode(bytes.subarray(1));
      ok(split === decoder.decode(bytes), `${label} ${pair}`);
    }
  }
});

test("numbers wrap around as Web IDL says", () => {
  equal(new CloseEvent("a", { code: -1 }).code, 65535);
  equal(new File([], "a", { lastModified: Infinity }).lastModified, 0);
  throws(() => new ErrorEvent("a", { lineno: 1n }), "TypeError");
});

test("an algorithm's name matches in ASCII only", () =>
  rejects(crypto.subtle.digest("ſHA-1", new Uint8Array(1)), "NotSupportedError"));

test("a port carries undefined, and what was on its way when it closed", async () => {
  const { port1, port2 } = new MessageChannel();
  const received = [];
  port1.addEventListener("message", ({ data }) => (received.push(data), port1.close()));
  port1.start();
  port2.postMessage(undefined);
  port2.postMessage(2);
  await sleep(5);
  equal(received, [undefined, 2]);
});

test("a channel that begins to listen after the message was posted gets it", async () => {
  const [sender, receiver] = [new BroadcastChannel("a"), new BroadcastChannel("a")];
  sender.postMessage(1);
  equal((await next(receiver, "message")).data, 1);
});

test("a stream that was transferred is locked", () => {
  const stream = new ReadableStream();
  structuredClone(stream, { transfer: [stream] });
  ok(stream.locked);
});

test("an observer is not called for records that were taken", async () => {
  let calls = 0;
  const observer = new PerformanceObserver(() => calls++);
  observer.observe({ type: "mark" });
  performance.mark("a");
  equal(observer.takeRecords().length, 1);
  await sleep(5);
  equal(calls, 0);
});

test("an event can be initialised again", () => {
  const event = new CustomEvent("a", { composed: true });
  event.initCustomEvent("b", true, false, 5);
  equal([event.type, event.bubbles, event.composed, event.detail], ["b", true, true, 5]);
});
