import { deepEqual, equal, ok, throws } from "node:assert/strict";
import { Console } from "node:console";
import { createRequire, isBuiltin } from "node:module";
import net from "node:net";
import path from "node:path";
import punycode from "node:punycode";
import querystring from "node:querystring";
import { Writable } from "node:stream";
import url from "node:url";
import { format, inspect, MIMEType, types } from "node:util";
import { check } from "./check.mjs";

check("inspect", () => {
  class Point {
    x = 1;
  }
  const cycle = {};
  const rejected = Promise.reject(1);
  rejected.catch(() => {});
  const stackless = (error) => Object.assign(error, { stack: "" });
  for (const [value, text] of [
    [
      { a: 1, "b-c": "it's", [Symbol("s")]: [null, undefined, -0, 1n] },
      `{ a: 1, 'b-c': "it's", Symbol(s): [ null, undefined, -0, 1n ] }`,
    ],
    [{ a: { b: { c: { d: 1 } } } }, "{ a: { b: { c: [Object] } } }"],
    [Object.assign(cycle, { cycle }), "<ref *1> { cycle: [Circular *1] }"],
    [
      [new Point(), Point, () => {}, async function named() {}],
      "[\n  Point { x: 1 },\n  [class Point],\n  [Function (anonymous)],\n  [AsyncFunction: named]\n]",
    ],
    [new Map([["k", new Set([1])]]), "Map(1) { 'k' => Set(1) { 1 } }"],
    [[Promise.resolve(1), rejected], "[ Promise { 1 }, Promise { <rejected> 1 } ]"],
    [
      [new Date(0), /a/g, Object("s"), Object.create(null)],
      "[\n  1970-01-01T00:00:00.000Z,\n  /a/g,\n  [String: 's'],\n  [Object: null prototype] {}\n]",
    ],
    [
      [Buffer.from("hi"), new Uint16Array(2), Array(2), []],
      "[ <Buffer 68 69>, Uint16Array(2) [ 0, 0 ], [ <2 empty items> ], [] ]",
    ],
    [Array.from({ length: 12 }, (_, i) => i), "[\n   0,  1, 2, 3, 4,\n   5,  6, 7, 8, 9,\n  10, 11\n]"],
    [
      {
        get never() {
          throw new Error("ran");
        },
      },
      "{ never: [Getter] }",
    ],
    [{ [inspect.custom]: (depth) => `depth ${depth}` }, "depth 2"],
    [
      Object.assign(stackless(new TypeError("t", { cause: 1 })), { code: "X" }),
      "[TypeError: t] { code: 'X', [cause]: 1 }",
    ],
    ["\x1b[2J\n", "'\\x1B[2J\\n'"],
  ])
    equal(inspect(value), text);
  equal(
    inspect({ b: 1, a: [1] }, { sorted: true, depth: 0, colors: true }),
    "{ a: \x1b[36m[Array]\x1b[39m, b: \x1b[33m1\x1b[39m }",
  );
  ok(inspect(new Uint8Array(1e7)).endsWith("... 9999900 more items\n]"));
});

check("format", () => {
  equal(
    format("%s %d %i %f %j %O %% %c| %x", "s", "1.5", 2.9, "3.5", { a: 1 }, [1], "css", "more", 1n),
    `s 1.5 2 3.5 {"a":1} [ 1 ] % | %x more 1n`,
  );
  equal(format("100%", "%s", { a: "b" }), "100% %s { a: 'b' }");
  equal(format("%s %s %s", { toString: () => "own" }, { a: { b: 1 } }), "own { a: [Object] } %s");
  equal(format(1, "a", -0, Symbol("s"), undefined), "1 a -0 Symbol(s) undefined");
});

check("a console of one's own", () => {
  let written = "";
  const own = new Console(new Writable({ write: (chunk, _, done) => done(void (written += chunk)) }));
  own.group("g");
  own.count();
  own.log("a\nb");
  own.groupEnd();
  own.table([{ a: 1 }, { b: "中" }]);
  equal(
    written,
    `g
  default: 1
  a
  b
┌─────────┬───┬──────┐
│ (index) │ a │ b    │
├─────────┼───┼──────┤
│ 0       │ 1 │      │
│ 1       │   │ '中' │
└─────────┴───┴──────┘
`,
  );
});

check("types", () => {
  ok(
    types.isDate(new Date()) &&
      types.isPromise(Promise.resolve()) &&
      types.isUint8Array(Buffer.alloc(0)) &&
      types.isNativeError(new RangeError()),
  );
  ok(
    !types.isMap(Object.create(Map.prototype)) &&
      !types.isDate({}) &&
      !types.isTypedArray([]) &&
      !types.isRegExp(RegExp.prototype),
  );
  const type = new MIMEType('Text/HTML; Charset="utf-8"');
  type.params.set("title", "a b");
  deepEqual(
    [type.essence, type.params.get("none"), String(type)],
    ["text/html", null, 'text/html;charset=utf-8;title="a b"'],
  );
});

check("paths, URLs and queries", () => {
  process.chdir("/tmp");
  deepEqual(
    [path.resolve("a", "../b"), path.relative("x", "/y"), path.join("a", "..", "b\\c"), path.parse("/a/b.c").ext],
    ["/tmp/b", "../../y", "b\\c", ".c"],
  );
  equal(url.fileURLToPath(url.pathToFileURL("a b#")), "/tmp/a b#");
  deepEqual({ ...url.parse("http://h:1/p?a=1&a=2", true).query }, { a: ["1", "2"] });
  deepEqual(
    [url.resolve("http://h/a/b", "../c"), url.format({ protocol: "https", host: "h", query: { a: 1 } })],
    ["http://h/c", "https://h?a=1"],
  );
  deepEqual(
    [url.domainToASCII("Español.com"), url.domainToUnicode("xn--espaol-zwa.com"), punycode.encode("ñ")],
    ["xn--espaol-zwa.com", "español.com", "ida"],
  );
  equal(querystring.stringify(querystring.parse("a=%C3%A9&a=b+c&bad=%zz")), "a=%C3%A9&a=b%20c&bad=%25zz");
  deepEqual(
    ["1.2.3.4", "01.2.3.4", "::ffff:1.2.3.4", "fe80::1%eth0", "1::2::3", "host"].map(net.isIP),
    [4, 0, 6, 6, 0, 0],
  );
});

check("createRequire", () => {
  const require = createRequire("/tmp/x.js");
  ok(
    require("path") === path &&
      require("node:path") === process.getBuiltinModule("path") &&
      isBuiltin("node:test") &&
      !isBuiltin("test"),
  );
  throws(() => require("left-pad-that-is-absent"), { code: "MODULE_NOT_FOUND" });
});
