// The table of node: modules, and Node's globals. Each loads on first use.
import { defineGlobalGetter, defineLazyGlobals } from "../core/globals";
import { load } from "../core/native";

const PREFIX = "node:";
const STUBS = `child_process cluster dgram domain http2 inspector readline readline/promises repl sqlite test vm
  worker_threads`.split(/\s+/);

/** The unit beneath node/ that holds each module, then the export if that is not the default. */
const modules = new Map<string, string>([
  ...Object.entries({
    assert: "assert",
    "assert/strict": "assert strict",
    async_hooks: "async-hooks",
    buffer: "buffer",
    console: "console",
    constants: "constants",
    crypto: "crypto",
    diagnostics_channel: "diagnostics-channel",
    dns: "dns",
    "dns/promises": "dns promises",
    events: "events",
    fs: "fs/callbacks",
    "fs/promises": "fs/promises",
    http: "http http",
    https: "http https",
    module: "module",
    net: "net",
    os: "os",
    path: "path",
    "path/posix": "path",
    "path/win32": "path win32",
    perf_hooks: "perf-hooks",
    process: "process",
    punycode: "punycode",
    querystring: "querystring",
    request: "request",
    stream: "stream",
    "stream/consumers": "stream-consumers",
    "stream/promises": "stream promises",
    "stream/web": "stream-web",
    string_decoder: "string-decoder",
    sys: "util",
    timers: "timers",
    "timers/promises": "timers promises",
    tls: "tls",
    tty: "tty",
    url: "url",
    util: "util",
    "util/types": "util types",
    v8: "v8",
    zlib: "zlib",
  }),
  ...STUBS.map((name): [string, string] => [name, `stubs ${name.replace("/", "_")}`]),
]);

const needPrefix = new Set(["request", "sqlite", "test"]);

function nameOf(specifier: string): string {
  if (specifier.startsWith(PREFIX)) return specifier.slice(PREFIX.length);
  return needPrefix.has(specifier) ? "" : specifier;
}

export const builtinModules = (): string[] =>
  [...modules.keys()].sort().map((name) => (needPrefix.has(name) ? PREFIX + name : name));

export const isBuiltin = (specifier: string): boolean => modules.has(nameOf(String(specifier)));

/** What Node's `require` gives for a built-in module, or undefined if there is none. */
export function getBuiltinModule(specifier: string): object | undefined {
  const [unit, key = "default"] = modules.get(nameOf(String(specifier)))?.split(" ") ?? [];
  return unit === undefined ? undefined : load<Record<string, object>>(`node/${unit}`)[key];
}

/** The exports that `import` sees. */
export function nodeModule(specifier: string): object | undefined {
  const module = getBuiltinModule(specifier);
  return module && { ...module, default: module };
}

/** Frameworks put their own stand-in in its place. Our modules never read the global, so that is safe. */
function defineProcess(): void {
  let current: { value: unknown } | undefined;
  Object.defineProperty(globalThis, "process", {
    get: () => (current ??= { value: getBuiltinModule("process") }).value,
    set(value: unknown) {
      current = { value };
    },
    configurable: true,
  });
}

export function installNodeGlobals(): void {
  defineProcess();
  defineLazyGlobals("node/buffer", ["Buffer"]);
  // An accessor, so that freezing the globals' values does not freeze the global object.
  defineGlobalGetter("global", () => globalThis);
}
