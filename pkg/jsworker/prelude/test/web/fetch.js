// The servers are in internal/js/webtest/fetch_test.go.
import { equal, next, ok, rejects, streamOf, test, text, utf8 } from "./harness.js";

const { base, other, secure, closed } = input;
const echo = async (path, init) => (await fetch(base + path, init)).json();
const redirect = (status, to) => `/redirect?${new URLSearchParams({ status, to })}`;
/** Resolves once the server has seen the client of /hold leave. */
const left = (id) => fetch(`${base}/left?id=${id}`);

test("a request arrives as it was written", async () => {
  const seen = await echo("/echo?q=é|%#fragment", {
    method: "patch",
    body: "hé",
    headers: { "X-Latin": "é", host: "elsewhere.test", connection: "upgrade" },
  });
  equal(
    [seen.method, seen.body, seen.length, seen.target, seen.host],
    ["PATCH", "hé", 3, "/echo?q=%C3%A9|%", new URL(base).host],
  );
  equal(seen.headers, {
    Accept: ["*/*"],
    "Accept-Encoding": ["gzip, deflate, br"],
    "Content-Length": ["3"],
    "Content-Type": ["text/plain;charset=UTF-8"],
    "User-Agent": ["nativesandbox"],
    "X-Latin": ["\ufffd"],
  });
});

test("a response has its status, its URL and immutable headers", async () => {
  const response = await fetch(`${base}/status?status=404#x`);
  equal(
    [
      response.status,
      response.statusText,
      response.ok,
      response.url,
      response.redirected,
      response.headers.get("x-latin"),
    ],
    [404, "Not Found", false, `${base}/status?status=404`, false, "é"],
  );
  await rejects((async () => response.headers.set("a", "b"))(), "TypeError");
  equal(
    [(await fetch(`${base}/status?status=204`)).body, (await fetch(`${base}/echo`, { method: "HEAD" })).body],
    [null, null],
  );
});

test("Set-Cookie headers cross the host as lines of their own, both ways", async () => {
  const cookies = ["a=1; Expires=Tue, 01 Jan 2030 00:00:00 GMT", "b=2"];
  const response = await fetch(`${base}/echo`, { headers: cookies.map((cookie) => ["set-cookie", cookie]) });
  equal([response.headers.getSetCookie(), (await response.json()).headers["Set-Cookie"]], [cookies, cookies]);
});

test("TLS works with HTTP/2, and an unknown certificate is refused", async () => {
  const seen = await (await fetch(`${secure}/echo`, { method: "POST", body: streamOf(utf8("a"), utf8("b")) })).json();
  equal([seen.protocol, seen.body], ["HTTP/2.0", "ab"]);
  equal(
    (await rejects(fetch(secure.replace("127.0.0.1", "ok.test")), "TypeError", /certificate/)).code,
    "ERR_TLS_CERTIFICATE",
  );
});

test("large bodies go both ways", async () => {
  const body = new Uint8Array(10 << 20).map((_, i) => i % 251);
  const back = await (await fetch(`${base}/mirror`, { method: "POST", body })).bytes();
  equal(await crypto.subtle.digest("SHA-1", back), await crypto.subtle.digest("SHA-1", body));
});

test("a response streams while its request still does", async () => {
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  void writer.write(utf8("ping"));
  const reader = (await fetch(`${base}/mirror`, { method: "POST", body: readable })).body.getReader();
  equal(text((await reader.read()).value), "ping");
  await writer.write(utf8("pong"));
  equal(text((await reader.read()).value), "pong");
  await writer.close();
  ok((await reader.read()).done);
});

test("one response's body can be another request's, with its length", async () => {
  const source = await fetch(`${base}/mirror`, { method: "POST", body: "passed on" });
  const seen = await echo("/echo", { method: "PUT", body: source.body, headers: { "content-length": "9" } });
  equal([seen.body, seen.length, source.bodyUsed], ["passed on", 9, true]);
});

test("a server that reads nothing holds the upload back, and an abort cancels it", async () => {
  let produced = 0;
  let cancelled;
  const body = new ReadableStream({
    pull: (controller) => void (++produced > 2000 ? controller.close() : controller.enqueue(new Uint8Array(64 << 10))),
    cancel: (reason) => void (cancelled = reason),
  });
  await rejects(fetch(`${base}/deaf`, { method: "POST", body, signal: AbortSignal.timeout(300) }), "TimeoutError");
  ok(produced < 1000 && cancelled.name === "TimeoutError", `${produced} chunks`);
});

test("an upload that fails fails the fetch", async () => {
  const body = new ReadableStream({
    start: (controller) => controller.enqueue(utf8("a")),
    pull: (controller) => controller.error(new RangeError("mine")),
  });
  await rejects(fetch(`${base}/echo`, { method: "POST", body }), "RangeError");
});

test("cancelling a body tells the server", async () => {
  const reader = (await fetch(`${base}/hold?id=cancel`)).body.getReader();
  equal((await reader.read()).value, [65]);
  const pending = reader.read();
  await reader.cancel();
  ok((await pending).done);
  await left("cancel");
});

test("an abort fails the body, and tells the server", async () => {
  const controller = new AbortController();
  const response = await fetch(`${base}/hold?id=abort`, { signal: controller.signal });
  const reading = response.text();
  controller.abort();
  await rejects(reading, "AbortError");
  await left("abort");
  await rejects(fetch(`${base}/echo`, { signal: controller.signal }), "AbortError");
});

test("redirects keep or drop the method and the body", async () => {
  for (const [status, method, expected] of [
    [301, "POST", "GET"],
    [302, "PUT", "PUT"],
    [303, "PUT", "GET"],
    [307, "POST", "POST"],
    [308, "POST", "POST"],
  ]) {
    const response = await fetch(base + redirect(status, "echo?é"), { method, body: "x" });
    const seen = await response.json();
    equal(
      [response.redirected, response.url, seen.method, seen.body, "Content-Type" in seen.headers],
      [true, `${base}/echo?%C3%A9`, expected, expected === "GET" ? "" : "x", expected !== "GET"],
    );
  }
  await rejects(
    fetch(base + redirect(307, "/echo"), { method: "POST", body: streamOf(utf8("x")) }),
    "TypeError",
    /only once/,
  );
});

test("credentials do not follow a redirect to another origin", async () => {
  const init = { headers: { cookie: "a=1" } };
  const names = async (to) =>
    Object.keys(
      (await (await fetch(base.replace("//", "//me:p%40@") + redirect(302, to), init)).json()).headers,
    ).filter((name) => /^(Auth|Cookie)/.test(name));
  equal([await names("/echo"), await names(`${other}/echo`)], [["Authorization", "Cookie"], []]);
});

test("redirects can be refused or left alone, and are counted", async () => {
  equal((await fetch(base + redirect(302, "/echo"), { redirect: "manual" })).headers.get("location"), "/echo");
  await rejects(fetch(base + redirect(302, "/echo"), { redirect: "error" }), "TypeError");
  await rejects(fetch(base + redirect(302, "")), "TypeError", /more than 20/);
  await rejects(fetch(base + redirect(302, "file:///etc/passwd")), "TypeError", /does not support file:/);
});

test("bodies are decoded, and lose the headers that would be wrong", async () => {
  for (const coding of ["gzip", "deflate", "raw", "br", "gzip,br"]) {
    const response = await fetch(`${base}/encoded?coding=${coding}`);
    equal(
      [await response.text(), response.headers.has("content-encoding"), response.headers.has("content-length")],
      ["hello", false, false],
      coding,
    );
  }
  equal((await fetch(`${base}/encoded?coding=unknown`)).headers.get("content-encoding"), "unknown");
  await rejects((await fetch(`${base}/encoded?coding=x-gzip`)).text(), "TypeError", /cannot be decompressed/);
});

test("failures have a cause and a code", async () => {
  const refused = await rejects(
    fetch(`${closed}/?token=secret`),
    "TypeError",
    /^fetch failed for http:\/\/127.0.0.1:\d+: connection refused$/,
  );
  equal(refused.cause.code, "ECONNREFUSED");
  equal((await rejects(fetch("http://absent.test/"), "TypeError")).code, "ENOTFOUND");
  equal((await rejects((await fetch(`${base}/cut`)).text(), "TypeError")).code, "ECONNRESET");
  await rejects(fetch(base, { headers: { large: "x".repeat(2 << 20) } }), "TypeError", /over the limit/);
  await rejects(fetch("nonsense"), "TypeError", /Invalid URL/);
});

test("data: URLs and integrity need no server", async () => {
  const response = await fetch("data:Text/HTML; Charset=x;base64,YW%4Aj#f", {
    integrity: "sha256-ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=",
  });
  equal([response.headers.get("content-type"), await response.text()], ["text/html;charset=x", "abc"]);
  await rejects(
    fetch("data:,abd", { integrity: "sha256-ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=" }),
    "TypeError",
    /integrity/,
  );
});

test("EventSource reads events, and resumes after the last", async () => {
  const source = new EventSource(`${base}/events`);
  const seen = [];
  for (const type of ["open", "message", "named"]) {
    source.addEventListener(type, ({ data, lastEventId }) =>
      seen.push(type === "open" ? type : [type, data, lastEventId]),
    );
  }
  while (source.readyState !== EventSource.CLOSED) await next(source, "error");
  equal(seen, ["open", ["message", "one\n two", ""], ["named", "", "7"], "open", ["message", "after 7", "8"]]);
});

test("a fetch that has ended is a resource entry", async () => {
  performance.clearResourceTimings();
  const observed = new Promise((resolve) => new PerformanceObserver(resolve).observe({ type: "resource" }));
  await (await fetch(`${base}/echo`)).text();
  const [entry] = (await observed).getEntriesByName(`${base}/echo`);
  equal([entry.initiatorType, entry.responseStatus, entry.fetchStart], ["fetch", 200, entry.startTime]);
  ok(entry.responseEnd >= entry.startTime && performance.getEntriesByType("resource").includes(entry));
});

test("a listener can make room for resource entries", async () => {
  performance.clearResourceTimings();
  performance.setResourceTimingBufferSize(0);
  const full = new Promise((resolve) => {
    performance.addEventListener("resourcetimingbufferfull", () => resolve(performance.setResourceTimingBufferSize(1)));
  });
  await (await fetch(`${base}/echo`)).text();
  await full;
  equal(performance.getEntriesByType("resource").length, 1);
});
