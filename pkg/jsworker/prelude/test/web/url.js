import { equal, ok, test, throws } from "./harness.js";

test("a URL has its parts", () => {
  const url = new URL("../b c?x=1#top", "HTTPS://me:p%40@Bücher.example:8443/a/z/");
  equal(url.href, "https://me:p%40@xn--bcher-kva.example:8443/a/b%20c?x=1#top");
  equal(
    [url.origin, url.username, url.password, url.port, url.pathname, url.search, url.hash],
    ["https://xn--bcher-kva.example:8443", "me", "p%40", "8443", "/a/b%20c", "?x=1", "#top"],
  );
  equal(JSON.stringify(url), `"${url}"`);
});

test("wrapped IPv4 addresses are rewritten to hex", () => {
  equal(
    ["[::ffff:10.1.2.3]", "[64:ff9b::10.1.2.3]"].map((host) => new URL(`http://${host}`).hostname),
    ["[::ffff:a01:203]", "[64:ff9b::a01:203]"],
  );
});

test("an invalid URL is named", () => {
  equal(throws(() => new URL("/path"), "TypeError", /Invalid URL/).code, "ERR_INVALID_URL");
  equal(
    [URL.canParse(""), URL.canParse("", "http://a"), URL.canParse("http://a", ""), URL.parse("nope")],
    [false, true, false, null],
  );
});

test("searchParams and the query follow each other", () => {
  const url = new URL("http://a/?b=1&a=2&b=3#h");
  const { searchParams } = url;
  searchParams.set("b", "x y&é~");
  searchParams.sort();
  equal([url.hash, url.href], ["#h", "http://a/?a=2&b=x+y%26%C3%A9%7E#h"]);
  searchParams.append("c", "");
  url.pathname = "/p";
  equal(url.href, "http://a/p?a=2&b=x+y%26%C3%A9%7E&c=#h");
  url.search = "??z=%FF%zz+";
  equal([...searchParams], [["?z", "\ufffd%zz "]]);
  searchParams.delete("?z");
  equal(url.href, "http://a/p#h");
  url.href = "http://b/?k=v";
  ok(url.searchParams === searchParams && searchParams.has("k", "v") && !searchParams.has("k", "w"));
});

test("URLSearchParams takes text, records and pairs", () => {
  equal(`${new URLSearchParams("?a&&=b&c==")}`, "a=&=b&c=%3D");
  equal(`${new URLSearchParams({ n: 1, "\ud800": null })}`, "n=1&%EF%BF%BD=null");
  equal(new URLSearchParams(new Map([["a", "b"]])).size, 1);
  throws(() => new URLSearchParams([["a"]]), "TypeError");
});

test("URLPattern matches text, URLs and parts", () => {
  const pattern = new URLPattern({ pathname: "/books/:id(\\d+)" });
  equal(pattern.exec("https://a.test/books/12?x").pathname.groups, { id: "12" });
  equal(pattern.exec(new URL("https://a.test/books/7")).pathname.groups, { id: "7" });
  equal([pattern.test("/books/x", "https://a.test"), pattern.test({ pathname: "/books/1" })], [false, true]);
  ok(new URLPattern("/A/*", "https://a.test", { ignoreCase: true }).test("https://a.test/a/b"));
  ok(new URLPattern().test("https://a.test/"));
});

test("a host that would take long to convert is refused, and a long path is not", () => {
  const long = "é".repeat(5000);
  for (const args of [[`http://${long}`], [` HT\tTP:\\${long}`], [`/\n/${long}`, "http://a"], ["/", `wss:${long}`]]) {
    throws(() => new URL(...args), "TypeError", /limit of 8 KiB/);
  }
  throws(() => (new URL("http://a").hostname = long), "TypeError", /8 KiB/);
  for (const href of [`http://a/${long}`, `http://a?${long}`, `data:,${long}`, `/${long}`, long]) {
    ok(new URL(href, "http://a").href.length > 30_000);
  }
  throws(() => new URL(`data:,${"x".repeat(17 << 20)}`), "TypeError", /16 MiB/);
});
