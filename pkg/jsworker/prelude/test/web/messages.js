import { collect, equal, ok, rejects, streamOf, test, text, throws, utf8 } from "./harness.js";

const post = (body, init) => new Request("http://a.test/", { method: "POST", body, duplex: "half", ...init });

test("Set-Cookie headers stay apart", () => {
  const cookies = ["a=1; Expires=Tue, 01 Jan 2030 00:00:00 GMT", "b=2"];
  const headers = new Headers();
  for (const cookie of cookies) headers.append("set-cookie", cookie);
  equal(new Response("", { headers }).headers.getSetCookie(), cookies);
  equal(
    [...new Headers([...headers])],
    cookies.map((cookie) => ["set-cookie", cookie]),
  );
});

test("a reader that leaves tells the producer", async () => {
  let cancelled = 0;
  const response = new Response(
    new ReadableStream({
      start: (controller) => controller.enqueue(new Uint8Array([65])),
      cancel: () => void cancelled++,
    }),
  );
  const reader = response.body.getReader();
  equal([await reader.read(), cancelled], [{ done: false, value: [65] }, 0]);
  await reader.cancel();
  equal(cancelled, 1);
});

test("headers are sorted, combined and checked", () => {
  const headers = new Headers([
    ["B", " 1\t"],
    ["a", "é"],
    ["b", "2"],
  ]);
  equal(
    [...headers],
    [
      ["a", "é"],
      ["b", "1, 2"],
    ],
  );
  headers.set("B", "3");
  headers.delete("A");
  equal([headers.get("b"), headers.has("a"), headers.get("none"), [...headers.keys()]], ["3", false, null, ["b"]]);
  for (const [name, value] of [
    ["a b", ""],
    ["", ""],
    ["a\n", ""],
    ["a", "x\r\ny: z"],
    ["a", "\0"],
    ["a", "€"],
  ]) {
    throws(() => headers.set(name, value), "TypeError");
  }
  throws(() => new Headers(null), "TypeError");
});

test("a request takes what its init leaves out from its input", async () => {
  const first = post("hi", { headers: { x: "1" }, redirect: "manual" });
  const second = new Request(first, { method: "put" });
  second.headers.set("x", "2");
  equal(
    [first.bodyUsed, first.headers.get("x"), second.method, second.redirect, await second.text()],
    [true, "1", "PUT", "manual", "hi"],
  );
  throws(() => new Request(first), "TypeError");
  equal(await new Request("http://b.test/", post("as init")).text(), "as init");
});

test("a request is checked", () => {
  throws(() => new Request("/relative"), "TypeError");
  for (const init of [{ body: "x" }, { method: "CONNECT" }, { method: "a b" }, { redirect: "never" }, { signal: {} }]) {
    throws(() => new Request("http://a.test", init), "TypeError");
  }
});

test("a request's signal follows the one that it was given", () => {
  const controller = new AbortController();
  const request = new Request("http://a.test", { signal: controller.signal });
  const [early, late] = [request.clone(), new Request(request)];
  const { signal } = early;
  controller.abort("why");
  equal(
    [signal.reason, late.signal.reason, new Request(request, { signal: null }).signal.aborted],
    ["why", "why", false],
  );
});

test("a response is checked", () => {
  throws(() => new Response("", { status: 199 }), "RangeError");
  throws(() => new Response("", { status: 204 }), "TypeError");
  throws(() => new Response("", { statusText: "a\r\nb" }), "TypeError");
  throws(() => Response.redirect("http://a.test", 200), "RangeError");
  throws(() => Response.json(undefined), "TypeError");
  throws(() => Response.error().headers.set("a", "b"), "TypeError");
  equal(
    [Response.error().status, Response.error().type, Response.redirect("http://a.test").headers.get("location")],
    [0, "error", "http://a.test/"],
  );
});

test("each kind of body has its type and its bytes", async () => {
  for (const [body, type, expected] of [
    [null, null, ""],
    ["é\ud800", "text/plain;charset=UTF-8", "é\ufffd"],
    [12, "text/plain;charset=UTF-8", "12"],
    [utf8("abcd").subarray(1, 3), null, "bc"],
    [new URLSearchParams({ a: "b c" }), "application/x-www-form-urlencoded;charset=UTF-8", "a=b+c"],
    [new Blob(["x"], { type: "a/b" }), "a/b", "x"],
    [streamOf(utf8("a"), utf8(""), utf8("b")), null, "ab"],
    [
      (async function* () {
        yield utf8("it");
      })(),
      null,
      "it",
    ],
  ]) {
    const response = new Response(body);
    equal(
      [response.headers.get("content-type"), await response.clone().text(), text(await response.clone().arrayBuffer())],
      [type, expected, expected],
    );
    equal(await new Response(response.body).text(), expected);
  }
});

test("JSON may start with a byte order mark", async () => {
  equal(await new Response(utf8('\ufeff{"a":1}')).json(), { a: 1 });
  const response = Response.json([1], { status: 201 });
  equal([response.status, response.headers.get("content-type"), await response.json()], [201, "application/json", [1]]);
  await rejects(new Response("").json(), "SyntaxError");
});

test("a body is used once", async () => {
  const response = new Response("a");
  await response.text();
  ok(response.bodyUsed && response.body.locked);
  await rejects(response.text(), "TypeError");
  throws(() => response.clone(), "TypeError");
  const locked = new Response("a");
  const reader = locked.body.getReader();
  ok(!locked.bodyUsed);
  await rejects(locked.text(), "TypeError");
  await reader.read();
  reader.releaseLock();
  ok(locked.bodyUsed);
  throws(() => new Response(locked.body), "TypeError");
});

test("a body shares no bytes with its source or its clone", async () => {
  const bytes = utf8("abc");
  const response = new Response(bytes);
  bytes.fill(0);
  (await response.clone().bytes()).fill(1);
  equal(await response.text(), "abc");
  const chunk = utf8("kept");
  await collect(new Request(post(streamOf(chunk))).body);
  equal(text(chunk), "kept");
});

test("a body can be read into one's own buffer", async () => {
  const reader = new Response("abc").body.getReader({ mode: "byob" });
  const read = async () => text((await reader.read(new Uint8Array(2))).value);
  equal([await read(), await read(), await read()], ["ab", "c", ""]);
});

test("a stream's error, or a chunk that is not bytes, fails the read", async () => {
  await rejects(
    new Response(new ReadableStream({ pull: (controller) => controller.error(new RangeError("boom")) })).text(),
    "RangeError",
  );
  await rejects(new Response(streamOf("text")).text(), "TypeError");
});

test("requests and responses can be subclassed and decorated", async () => {
  class Mine extends Response {
    extra = 1;
  }
  const response = new Mine("x");
  response.json = () => "own";
  equal(
    [response instanceof Response, response.extra, response.json(), await response.text(), `${response}`],
    [true, 1, "own", "x", "[object Response]"],
  );
});
