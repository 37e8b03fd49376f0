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

// Each argument that Web IDL converts, given each odd value.
const VALUES = {
  undefined: undefined,
  null: null,
  true: true,
  zero: 0,
  negative: -1,
  fraction: 2.5,
  large: 2 ** 32 + 204,
  nan: NaN,
  infinity: Infinity,
  bigint: 1n,
  empty: "",
  text: "a",
  surrogate: "\ud800",
  symbol: Symbol("s"),
  object: {},
  array: [],
  stringifier: { toString: () => "b" },
};
const url = "http://a.test/";
const entries = (iterable) => [...iterable];
const after = (object, change) => (change(object), object);

const CALLS = {
  "URL base": (v) => new URL("http://a.test", v).href,
  "URL.canParse": (v) => URL.canParse(v, url),
  "URL.parse": (v) => URL.parse(v, url)?.href,
  ...Object.fromEntries(
    ["protocol", "username", "host", "port", "pathname", "search", "hash"].map((part) => [
      `URL ${part}`,
      (v) => after(new URL(url), (u) => (u[part] = v)).href,
    ]),
  ),
  "URLSearchParams init": (v) => `${new URLSearchParams(v ?? undefined)}`,
  "URLSearchParams pair": (v) => `${new URLSearchParams([[v, v]])}`,
  "URLSearchParams record": (v) => `${new URLSearchParams({ a: v })}`,
  "URLSearchParams.has": (v) => new URLSearchParams("a=null&a=a").has("a", v),
  "URLSearchParams.delete": (v) => `${after(new URLSearchParams("a=null&a=a"), (p) => p.delete("a", v))}`,
  "Headers init": (v) => entries(new Headers(v)),
  "Headers.append": (v) => entries(after(new Headers(), (h) => h.append("a", v))),
  "Headers.get": (v) => new Headers({ a: "1" }).get(v),
  "FormData.append": (v) => entries(after(new FormData(), (f) => f.append(v, v))),
  "FormData file name": (v) => after(new FormData(), (f) => f.append("a", new Blob(), v)).get("a").name,
  "Blob parts": (v) => new Blob(v).size,
  "Blob part": (v) => new Blob([v]).text(),
  "Blob options": (v) => new Blob([], v).type,
  "Blob type": (v) => new Blob([], { type: v }).type,
  "Blob endings": (v) => new Blob([], { endings: v }).size,
  "Blob.slice": (v) => new Blob(["abcdef"]).slice(v).text(),
  "Blob.slice end": (v) => new Blob(["abcdef"]).slice(1, v).text(),
  "Blob.slice type": (v) => new Blob([]).slice(0, 0, v).type,
  "File name": (v) => new File([], v).name,
  "File lastModified": (v) => new File([], "a", { lastModified: v ?? 5 }).lastModified,
  "TextEncoder.encode": (v) => entries(new TextEncoder().encode(v)),
  "TextDecoder label": (v) => new TextDecoder(v).encoding,
  "TextDecoder options": (v) => new TextDecoder("utf-8", v).fatal,
  "TextDecoder.decode": (v) => new TextDecoder().decode(v),
  atob: (v) => atob(v),
  btoa: (v) => btoa(v),
  "Event type": (v) => new Event(v).type,
  "Event init": (v) => new Event("a", v).bubbles,
  "CustomEvent detail": (v) => typeof new CustomEvent("a", { detail: v }).detail,
  "CloseEvent code": (v) => new CloseEvent("a", { code: v }).code,
  "ErrorEvent lineno": (v) => new ErrorEvent("a", { lineno: v }).lineno,
  "MessageEvent origin": (v) => new MessageEvent("a", { origin: v }).origin,
  "MessageEvent lastEventId": (v) => new MessageEvent("a", { lastEventId: v }).lastEventId,
  "MessageEvent ports": (v) => new MessageEvent("a", { ports: v }).ports,
  "MessageEvent source": (v) => new MessageEvent("a", { source: v }).source,
  listener: (v) => new EventTarget().addEventListener("a", v),
  "listener signal": (v) => new EventTarget().addEventListener("a", () => {}, { signal: v }),
  "AbortSignal.any": (v) => AbortSignal.any(v).aborted,
  "DOMException message": (v) => new DOMException(v).message,
  "DOMException name": (v) => new DOMException("", v).name,
  "QuotaExceededError options": (v) => new QuotaExceededError("", v).quota,
  "QuotaExceededError quota": (v) => new QuotaExceededError("", { quota: v }).quota,
  "QuotaExceededError requested": (v) => new QuotaExceededError("", { quota: 1, requested: v }).requested,
  "structuredClone options": (v) => structuredClone(1, v),
  "structuredClone transfer": (v) => structuredClone(1, { transfer: v }),
  "structuredClone transferred": (v) => structuredClone(1, { transfer: [v] }),
  "BroadcastChannel name": (v) => after(new BroadcastChannel(v), (channel) => channel.close()).name,
  "mark name": (v) => performance.mark(v).name,
  "mark options": (v) => performance.mark("a", v).detail,
  "CompressionStream format": (v) => typeof new CompressionStream(v),
  "Response body": (v) => new Response(v).text(),
  "Response init": (v) => new Response(null, v).status,
  "Response status": (v) => new Response(null, { status: v }).status,
  "Response statusText": (v) => new Response(null, { statusText: v }).statusText,
  "Response headers": (v) => entries(new Response(null, { headers: v }).headers),
  "Response.json": (v) => Response.json(v).text(),
  "Response.redirect": (v) => Response.redirect(url, v).status,
  "Request init": (v) => new Request(url, v).method,
  ...Object.fromEntries(
    `cache credentials duplex integrity keepalive method mode priority redirect referrer referrerPolicy signal window`
      .split(" ")
      .map((member) => [`Request ${member}`, (v) => `${new Request(url, { [member]: v })[member]}`]),
  ),
  "digest algorithm": (v) => crypto.subtle.digest(v, new Uint8Array(1)),
  "digest data": (v) => crypto.subtle.digest("SHA-1", v),
  "AES length": (v) => crypto.subtle.generateKey({ name: "AES-GCM", length: v }, true, ["encrypt"]),
  usages: (v) => crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, true, v),
};

// Where Node itself departs from Web IDL.
const NOT_COMPARED = {
  "File lastModified": ["fraction", "infinity"],
  "Event init": ["array"],
  "CloseEvent code": ["negative", "bigint"],
  "ErrorEvent lineno": ["negative", "bigint"],
  "DOMException name": ["object", "array", "stringifier"],
  "QuotaExceededError quota": ["undefined"],
  "QuotaExceededError requested": ["undefined"],
  "mark options": ["array"],
  "Response status": ["bigint"],
  "Response.redirect": ["bigint"],
};

for (const [call, run] of Object.entries(CALLS)) {
  for (const [name, value] of Object.entries(VALUES)) {
    if (!NOT_COMPARED[call]?.includes(name)) await show(`${call}: ${name}`, () => run(value));
  }
}
