// Prints what a function gives, or the name of what it throws.
async function show(label, run) {
  let outcome;
  try {
    outcome = JSON.stringify(await run(), (_key, value) => (value === undefined ? "<undefined>" : value));
  } catch (error) {
    outcome = `throws ${error.name}`;
  }
  console.log(label, outcome);
}

const url = "http://a.test/";
const pause = () => new Promise((resolve) => setTimeout(resolve, 20));
const stream = (...chunks) => ReadableStream.from(chunks);
const transfer = (object) => structuredClone(object, { transfer: [object] });
const names = (entries) => entries.map((entry) => entry.name);

async function collect(readable) {
  const chunks = [];
  for await (const chunk of readable) chunks.push(chunk);
  return chunks;
}

/** Runs `act` with a function that notes something, and returns the notes once all is quiet. */
async function notes(act) {
  const noted = [];
  await act((note) => void noted.push(note));
  await pause();
  return noted;
}

const observed = (act) =>
  notes(async (note) => {
    const observer = new PerformanceObserver((list) => note(names(list.getEntries())));
    await act(observer, note);
    await pause();
    observer.disconnect();
    performance.clearMarks();
    performance.clearMeasures();
  });

const CASES = {
  "credentials in a request's URL": () => new Request("http://user:secret@a.test/"),
  "an @ in a request's path": () => new Request("http://a.test/@b?@").url,
  "no-cors with PUT": () => new Request(url, { mode: "no-cors", method: "PUT" }),
  "only-if-cached with cors": () => new Request(url, { cache: "only-if-cached" }),
  "only-if-cached": () => new Request(url, { cache: "only-if-cached", mode: "same-origin" }).cache,
  "a keepalive stream": () => new Request(url, { method: "POST", body: stream(), keepalive: true, duplex: "half" }),
  "a method's case": () => ["purge", "post"].map((method) => new Request(url, { method }).method),
  "a referrer is parsed": () => new Request(url, { referrer: "HTTP://b.test" }).referrer,
  "a referrer is inherited only with no init": () => {
    const parent = new Request(url, { referrer: "", referrerPolicy: "origin" });
    return [{}, { method: "PUT" }].map((init) => new Request(parent, init)).map((r) => [r.referrer, r.referrerPolicy]);
  },
  "headers with their own iterator": () => {
    const headers = new Headers({ a: "1" });
    headers[Symbol.iterator] = () => [["b", "2"]].values();
    return [...new Headers(headers)];
  },
  "keys that become one": () => [...new URLSearchParams({ "\ud835x": "1", y: "2", "\ud83dx": "3" })],
  "a blob's parts are converted in turn": () => {
    const parts = [{ toString: () => (parts.pop(), "a") }, "b"];
    return new Blob(parts).text();
  },
  "a body as a stream of text": async () => {
    const response = new Response(stream(Uint8Array.of(0xef, 0xbb, 0xbf, 0xc3), Uint8Array.of(0xa9, 0xc3)));
    return [(await collect(response.textStream())).join(""), response.bodyUsed];
  },
  "no body as a stream of text": () => collect(new Response().textStream()),
  "a blob as a stream of text": () => collect(new Blob(["é"]).textStream()),
  "an object URL": async () => {
    const address = URL.createObjectURL(new Blob(["abc"], { type: "a/b" }));
    const response = await fetch(address);
    URL.revokeObjectURL(address);
    return [[...response.headers], await response.text(), await fetch(address).catch((error) => error.name)];
  },
  "a quota error is cloned": () => {
    const { name, code, quota, requested } = structuredClone(new QuotaExceededError("a", { quota: 1 }));
    return [name, code, quota, requested];
  },
  "too many random bytes": () => {
    try {
      return crypto.getRandomValues(new Uint8Array(65537));
    } catch (error) {
      return error instanceof QuotaExceededError;
    }
  },
  "a DOMException is cloned": () => structuredClone(new DOMException("a", "AbortError")).code,
  "the last of several content types": () =>
    new Response("", { headers: { "content-type": 'text/b, text/a;charset="x,y", text/a, */*' } })
      .blob()
      .then((blob) => blob.type),
  "a stream's iterator is an async iterator": () => {
    const { getPrototypeOf } = Object;
    return (
      getPrototypeOf(getPrototypeOf(stream().values())) ===
      getPrototypeOf(getPrototypeOf(async function* () {}).prototype)
    );
  },
  "shared memory is not compressed": () =>
    collect(stream(new SharedArrayBuffer(1)).pipeThrough(new CompressionStream("gzip"))),
  "a stream is not cloned": () => structuredClone(new WritableStream()),
  "a readable stream is transferred": async () => {
    const chunk = { a: 1 };
    const original = stream(chunk);
    const chunks = await collect(transfer(original));
    return [chunks, chunks[0] === chunk];
  },
  "a chunk that cannot be transferred": () => collect(transfer(stream(() => {}))),
  "a locked stream is not transferred": () => {
    const locked = stream();
    locked.getReader();
    return transfer(locked);
  },
  "a writable stream is transferred": () =>
    notes((note) => stream(1, 2).pipeTo(transfer(new WritableStream({ write: note, close: () => note("closed") })))),
  "a transform stream is transferred": () => {
    const doubling = new TransformStream({ transform: (chunk, controller) => controller.enqueue(2 * chunk) });
    return collect(stream(1, 2).pipeThrough(transfer(doubling)));
  },
  "a broadcast reaches the open channels of its name": () =>
    notes(async (note) => {
      const channels = ["a", "a", "a", "b"].map((name) => new BroadcastChannel(name));
      for (const [index, channel] of channels.entries()) channel.onmessage = ({ data }) => note([index, data]);
      const message = { n: 1 };
      channels[0].postMessage(message);
      message.n = 2;
      channels[2].close();
      await pause();
      for (const channel of channels) channel.close();
    }),
  "a closed channel": () => {
    const channel = new BroadcastChannel("a");
    channel.close();
    channel.postMessage(1);
  },
  "a mark's detail is cloned": () => {
    const detail = { a: 1 };
    const marks = [performance.mark("a", { detail }), performance.measure("a", { start: 0, detail })];
    performance.clearMarks();
    performance.clearMeasures();
    return marks.map((entry) => [entry.detail, entry.detail === detail]);
  },
  "a detail that cannot be cloned": () => performance.mark("a", { detail: Symbol("a") }),
  measures: () =>
    observed((_observer, note) => {
      performance.mark("1", { startTime: 5 });
      performance.mark("2", { startTime: 7 });
      const forms = [["1", "2"], [{ start: 1, duration: 2 }], [{ end: "2", duration: 2 }], [{}, "2"], [null, "1"]];
      for (const form of forms) note(performance.measure("m", ...form));
    }),
  "a measure of no mark": () => performance.measure("m", "none"),
  "a measure with options and an end": () => performance.measure("m", { start: 1 }, "1"),
  "an observer gets a batch, sorted": () =>
    observed((observer) => {
      observer.observe({ entryTypes: ["mark", "unknown"] });
      performance.mark("late", { startTime: 2 });
      performance.mark("early", { startTime: 1 });
      performance.measure("unasked");
    }),
  "an observer gets what was buffered": () =>
    observed((observer) => {
      performance.mark("before");
      observer.observe({ type: "mark", buffered: true });
    }),
  "types add up": () =>
    observed((observer) => {
      observer.observe({ type: "mark" });
      observer.observe({ type: "measure" });
      performance.mark("a", { startTime: 1 });
      performance.measure("b");
    }),
  "an observer keeps to one form": () =>
    observed((observer, note) => {
      for (const options of [
        {},
        { type: "mark", entryTypes: [] },
        { entryTypes: "mark" },
        { type: "mark" },
        { entryTypes: ["mark"] },
      ]) {
        try {
          observer.observe(options);
        } catch (error) {
          note(error.name);
        }
      }
    }),
  "a range of a blob": () =>
    Promise.all(
      ["bytes=1-2", "bytes=2-", "bytes=-1", "bytes=1-9", "bytes=3-1", "bytes=9-", "bytes=-", "0-1"].map((range) =>
        fetch(URL.createObjectURL(new Blob(["abcd"])), { headers: { range } }).then(
          async (response) => [response.status, await response.text()],
          (error) => error.name,
        ),
      ),
    ),
  "the console's class": () => `${console}`,
};

for (const [label, run] of Object.entries(CASES)) await show(label, run);
