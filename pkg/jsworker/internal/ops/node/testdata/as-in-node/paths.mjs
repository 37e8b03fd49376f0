import path from "node:path";
import querystring from "node:querystring";
import url from "node:url";
import { cases, pick, report, some } from "./compare.mjs";

process.chdir("/tmp");
const PIECES = ["/", "\\", "..", ".", "a", "b.c", ".d", "//", " "];
const ROOTS = ["", "", "/", "C:\\", "c:/", "\\\\host\\share\\"];
const text = () => pick(ROOTS) + some(PIECES, 5).join("");
for (let i = 0; i < 1500; i++) {
  const flavour = pick(["posix", "win32"]);
  const name = pick("normalize isAbsolute join resolve relative dirname basename extname parse".split(" "));
  const args = ["join", "resolve", "relative"].includes(name) ? [text(), text()] : [text()];
  report([flavour, name, args], () => path[flavour][name](...args));
}
for (const name of "normalize join resolve relative basename format parse matchesGlob".split(" ")) {
  report(name, () => path[name](1, 2));
}
for (let code = 0; code < 130; code++) {
  const file = `/a${String.fromCharCode(code)}b `;
  report([file], () => [url.pathToFileURL(file).href, url.fileURLToPath(url.pathToFileURL(file))]);
}
const URL_PIECES = ["http:", "file:", "//", "/", "a.b", ":80", "u:p@", "?q=1", "#h", "..", " ", "é", "%2F"];
for (let i = 0; i < 500; i++) {
  const [given, other] = [
    pick(["http://a", "", "/"]) + some(URL_PIECES.slice(2), 4).join(""),
    some(URL_PIECES, 3).join(""),
  ];
  report([given], () => ({ ...url.parse(given, true) }), false);
  report([other], () => url.resolve("http://a/b/c?d", other), false);
  const query = some(["a", "=", "&", "+", "%", "%41", "%e2", "é"], 6).join("");
  report([query], () => [querystring.parse(query), querystring.unescape(query), querystring.escape(query)]);
}
const web = new URL("http://u:p@xn--caf-dma.example/a?b#c");
cases(
  () => [
    path.matchesGlob("/a/b.js", "/a/*.js"),
    path.win32.matchesGlob("a\\b", "a/*"),
    path.matchesGlob("a/.b", "a/*"),
  ],
  () => [path.win32.posix === path, path.format({ name: "a", ext: "b" }), path.win32.toNamespacedPath("C:\\a")],
  () => url.pathToFileURL("C:\\a b\\", { windows: true }).href,
  () => url.pathToFileURL("\\\\host\\share\\a", { windows: true }).href,
  () => url.fileURLToPath("file:///C:/a%20b", { windows: true }),
  () => url.fileURLToPath("file://host/a"),
  () => url.fileURLToPath("file:///a%2Fb"),
  () => url.fileURLToPath("http://a"),
  () => url.fileURLToPath(1),
  () => url.pathToFileURL(1),
  () => url.fileURLToPathBuffer("file:///%ff"),
  () => url.parse(1),
  () => url.parse("http://\uff25xample.com:80/a"),
  () => url.parse("http://\u00ad/bad.com/"),
  () => url.parse("http://a:b/c"),
  () => url.format(1),
  () => url.format(web, { unicode: true }),
  () => url.format(web, { auth: false, search: false, fragment: false }),
  () => url.format(web, 1),
  () => url.urlToHttpOptions(web).auth,
  () => url.domainToASCII(),
  () => querystring.stringify({ a: [1, 2n], b: null, c: NaN }),
);
