import { Console } from "node:console";
import channels from "node:diagnostics_channel";
import os from "node:os";
import util from "node:util";
import { below, cases, pick, report, reportLater, some } from "./compare.mjs";

const options = {
  all: { type: "boolean", short: "a" },
  file: { type: "string", short: "f", default: "none" },
  tag: { type: "string", short: "t", multiple: true },
};
const ARGS = "-a -f -af -fx -aft --all --no-all --all=1 --file --file=a=b --tag -t x y - -- --other -z".split(" ");
for (let i = 0; i < 600; i++) {
  const [strict, allowPositionals, allowNegative] = [0, 1, 2].map(() => below(2) > 0);
  const config = { args: some(ARGS, 4), strict, allowPositionals, allowNegative };
  report(config, () => util.parseArgs({ ...config, options, tokens: true }));
}
const LINES = [
  "A=1",
  " B = two words ",
  "# C=3",
  'D="a\\nb" # c',
  "E='x\ny'",
  "export F=`q`",
  "G=a#b",
  "junk",
  "",
  'H="open',
  "I=",
];
for (let i = 0; i < 200; i++) {
  const text = some(LINES, 4).join(pick(["\n", "\r\n"]));
  report([text], () => ({ ...util.parseEnv(text) }));
}

function logged(settings, use) {
  let text = "";
  use(new Console({ stdout: { write: (more) => (text += more) }, ignoreErrors: false, ...settings }));
  return text;
}
function caller() {
  return util.getCallSites(1)[0].functionName;
}
cases(
  () => util.parseArgs({ args: [], options: { a: { type: "number" } } }),
  () => util.parseArgs({ args: [], options: { a: { type: "string", short: "ab" } } }),
  () => [util.getSystemErrorName(-2), util.getSystemErrorMessage(-17), util.getSystemErrorName(-9999)],
  () => util.getSystemErrorName(2),
  caller,
  () => util.getCallSites(0),
  () => util.promisify(function named() {}).name,
  () => util.promisify(1),
  () => util.callbackify(async function named(_a) {}).length,
  () => util.inherits(function () {}, {}),
  () => util.styleText(["bold", "red"], "a\x1b[39mb", { validateStream: false }),
  () => util.styleText("red", 1),
  () => util.stripVTControlCharacters(1),
  () => util.inspect([1_234_567.125, 12_345n], { numericSeparator: true }),
  () => [Object.entries(os.constants.errno).sort(), Object.entries(os.constants.signals).sort(), `${os.type}`],
  () => logged({ groupIndentation: 3 }, (out) => (out.group("a"), out.log("b\nc"), out.groupEnd(), out.count())),
  () => logged({ colorMode: true }, (out) => out.log(1, "a", [null])),
  () => logged({ inspectOptions: { depth: 0 } }, (out) => out.error({ a: { b: 1 } })),
  () => new Console(),
  () => console instanceof Console,
  () => util.format("%s", { [Symbol.toPrimitive]: () => "mine" }),
  () => [new (class Day extends Date {})(0), Object.setPrototypeOf(function bare() {}, null)],
  () => [
    util.types.isNativeError(Object.create(Error.prototype)),
    util.types.isPromise(Object.create(Promise.prototype)),
  ],
  () => logged({ colorMode: "some" }),
  () => channels.channel(1),
  () => channels.tracingChannel(1),
);
await reportLater("aborted", () => util.aborted(AbortSignal.abort(), {}));
await reportLater("aborted", () => util.aborted(AbortSignal.abort()));

report("a stream hides its state", () => util.inspect(new TransformStream()).includes("_"));
report("a proxy is known", () => [new Proxy({}, {}), new Proxy(() => {}, {}), {}, 1].map(util.types.isProxy));
for (const value of [1, true, undefined, null, ["a", "b"], Symbol("no text")]) {
  report("a variable holds text", () => {
    process.env.HELD = value;
    return [process.env.HELD, structuredClone(process.env).HELD];
  });
}
