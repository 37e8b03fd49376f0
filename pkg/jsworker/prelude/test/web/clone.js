import { equal, next, ok, test, throws, utf8 } from "./harness.js";

test("structuredClone keeps types, cycles and shared parts", () => {
  const bytes = utf8("abcd");
  const original = {
    date: new Date(5),
    map: new Map([[1n, new Set([/a/gi])]]),
    bytes,
    view: new DataView(bytes.buffer, 1),
    error: new RangeError("r"),
    instance: new (class {
      a = 1;
    })(),
  };
  original.self = original;
  const copy = structuredClone(original);
  ok(
    copy !== original &&
      copy.self === copy &&
      copy.view.buffer === copy.bytes.buffer &&
      copy.bytes.buffer !== bytes.buffer,
  );
  equal(
    [+copy.date, `${[...copy.map.get(1n)]}`, copy.error instanceof RangeError, copy.error.message, copy.instance],
    [5, "/a/gi", true, "r", { a: 1 }],
  );
});

test("structuredClone copies the platform's objects", async () => {
  const file = new File(["x"], "f", { type: "a/b", lastModified: 7 });
  const key = await crypto.subtle.generateKey({ name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const copy = structuredClone({
    file,
    again: file,
    key,
    error: new DOMException("m", "AbortError"),
    image: new ImageData(2, 1),
  });
  ok(copy.file !== file && copy.again === copy.file && copy.error instanceof DOMException);
  equal(
    [
      copy.file.name,
      copy.file.lastModified,
      await copy.file.text(),
      copy.error.code,
      copy.image.data.length,
      copy.key.extractable,
    ],
    ["f", 7, "x", 20, 8, false],
  );
  equal(await crypto.subtle.sign("HMAC", copy.key, utf8("a")), await crypto.subtle.sign("HMAC", key, utf8("a")));
});

test("structuredClone finds them in maps, sets and arrays", () => {
  const blob = new Blob(["x"]);
  const [map, set] = structuredClone([
    new Map([
      [1, 2],
      [blob, [blob]],
    ]),
    new Set([3, blob]),
  ]);
  const [key, [item]] = [...map][1];
  ok(key instanceof Blob && key !== blob && item === key && [...set][1] === key && map.get(1) === 2);
});

test("structuredClone refuses what it cannot copy", () => {
  for (const value of [
    () => {},
    Symbol("s"),
    new WeakMap(),
    Promise.resolve(),
    new Proxy({}, {}),
    new Headers(),
    new ReadableStream(),
    new MessageChannel().port1,
  ]) {
    throws(() => structuredClone({ value }), "DataCloneError");
  }
  throws(
    () =>
      structuredClone({
        get a() {
          throw new RangeError("mine");
        },
      }),
    "RangeError",
  );
});

test("structuredClone is bounded in depth and in size", () => {
  let deep = [];
  for (let i = 0; i < 200_000; i++) deep = [deep];
  throws(() => structuredClone(deep), "RangeError");
  throws(() => structuredClone(Array.from({ length: 1000 }).fill("x".repeat(1 << 20))), "DataCloneError");
});

test("a transferred buffer is detached", () => {
  const { buffer } = utf8("ab");
  equal([structuredClone(buffer, { transfer: [buffer] }), buffer.byteLength], [[97, 98], 0]);
  throws(() => structuredClone(1, { transfer: [buffer] }), "DataCloneError");
  throws(() => structuredClone(1, { transfer: [{}] }), "DataCloneError");
  const memory = new WebAssembly.Memory({ initial: 1 });
  throws(() => structuredClone(1, { transfer: [memory.buffer] }), "TypeError");
  equal(memory.buffer.byteLength, 65536);
});

test("shared memory stays shared", () => {
  const shared = new Uint8Array(new SharedArrayBuffer(1));
  structuredClone(shared)[0] = 7;
  equal(shared[0], 7);
});

test("a port gets clones, in order, once it is started", async () => {
  const { port1, port2 } = new MessageChannel();
  const message = { n: 1 };
  port1.postMessage(message);
  message.n = 2;
  port1.postMessage(message);
  port1.close();
  port1.postMessage("too late");
  const got = [];
  // oxlint-disable-next-line unicorn/prefer-add-event-listener
  port2.onmessage = ({ data }) => got.push(data);
  equal(got, []);
  await next(port2, "close");
  equal(got, [{ n: 1 }, { n: 2 }]);
});

test("a port can be sent through another", async () => {
  const [outer, inner] = [new MessageChannel(), new MessageChannel()];
  inner.port1.postMessage("waiting");
  outer.port1.postMessage({ port: inner.port2 }, [inner.port2]);
  outer.port2.start();
  const { data, ports } = await next(outer.port2, "message");
  ok(data.port === ports[0] && data.port !== inner.port2);
  data.port.start();
  equal((await next(data.port, "message")).data, "waiting");
});
