import { equal, ok, rejects, test, throws, unhex } from "./harness.js";

const GLOBALS = `AbortController AbortSignal Blob ByteLengthQueuingStrategy CloseEvent CompressionStream
  CountQueuingStrategy Crypto CryptoKey CustomEvent DOMException DecompressionStream ErrorEvent Event
  EventSource EventTarget File FileReader FormData Headers ImageData MessageChannel MessageEvent MessagePort
  Performance ProgressEvent PromiseRejectionEvent ReadableByteStreamController ReadableStream
  ReadableStreamBYOBReader ReadableStreamBYOBRequest ReadableStreamDefaultController ReadableStreamDefaultReader
  Request Response SubtleCrypto TextDecoder TextDecoderStream TextEncoder TextEncoderStream TransformStream
  TransformStreamDefaultController URL URLPattern URLSearchParams WebSocket WritableStream
  WritableStreamDefaultController WritableStreamDefaultWriter atob btoa crypto fetch navigator performance
  reportError structuredClone`.split(/\s+/);

test("each global is there, under its own name, and cannot be replaced", () => {
  for (const name of GLOBALS) {
    const value = globalThis[name];
    ok(Object(value) === value && Object.isFrozen(value), `${name} is frozen`);
    if (typeof value === "function") equal(value.name, name);
    if (/^[A-Z]/.test(name)) equal(value.prototype[Symbol.toStringTag], name);
    throws(() => (globalThis[name] = 1), "TypeError");
  }
  ok(self === globalThis && navigator.userAgent === "nativesandbox");
});

test("no instance leads to a shared object that can be changed", () => {
  const make = () => {
    const [readable, bytes, transform] = [
      new ReadableStream(),
      new ReadableStream({ type: "bytes" }),
      new TransformStream(),
    ];
    const piped = new ReadableStream().pipeThrough(new TransformStream());
    const [reader, iterator] = [bytes.getReader({ mode: "byob" }), readable.values()];
    void [
      reader.read(new Uint8Array(1)),
      iterator.next(),
      transform.readable.getReader().read(),
      transform.writable.getWriter().write(1),
    ];
    return [
      reader,
      iterator,
      transform,
      piped,
      new Headers().keys(),
      new URLSearchParams().keys(),
      new FormData().keys(),
      new URLPattern(),
      new Response("a").body,
      new Request("http://a.test").signal,
      new MessageChannel().port1,
      new CompressionStream("gzip").readable,
      new ReadableStream().tee(),
    ];
  };
  const reach = (roots) => {
    const paths = new Map([[roots, ""]]);
    for (const [object, path] of paths) {
      const neighbours = Reflect.ownKeys(object).map((key) => [
        key,
        Object.getOwnPropertyDescriptor(object, key).value,
      ]);
      for (const [key, value] of [["__proto__", Object.getPrototypeOf(object)], ...neighbours]) {
        if (Object(value) === value && !paths.has(value)) paths.set(value, `${path}.${String(key)}`);
      }
    }
    return paths;
  };
  const [first, second] = [reach(make()), reach(make())];
  equal(
    [...first].filter(([object]) => second.has(object) && !Object.isFrozen(object)).map(([, path]) => path),
    [],
  );
});

test("WebAssembly is streamed from a response", async () => {
  const empty = unhex("0061736d01000000");
  const { instance } = await WebAssembly.instantiateStreaming(
    new Response(empty, { headers: { "content-type": "application/wasm" } }),
  );
  ok(instance instanceof WebAssembly.Instance);
  await rejects(WebAssembly.compileStreaming(new Response(empty)), "TypeError");
});

test("ImageData checks its size", () => {
  equal([new ImageData(new Uint8ClampedArray(24), 2).height, new ImageData(1, 2).data.length], [3, 8]);
  throws(() => new ImageData(new Uint8ClampedArray(12), 2), "IndexSizeError");
});
