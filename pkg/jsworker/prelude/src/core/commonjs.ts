// Runs the program's CommonJS files as Node does. The other side is internal/js/bundle/compiler/commonjs.go.
import { native } from "./native";
import { op } from "./ops";
import { runTicks } from "./ticks";

interface Module {
  exports: unknown;
  loaded?: boolean;
}

/** Each name that a file gives to `require`, with the function that loads what the bundler found for it. */
type Links = [specifier: string, load: () => unknown][];

// The text comes from the program's own files alone, so this is no way to make code at run time.
const readFile = op<(name: string) => string>("program.file");

let main: Module | undefined;
let running: Module | undefined;

function builtIn(specifier: string): unknown {
  const { process } = globalThis as { process?: { getBuiltinModule?(name: string): unknown } };
  return process?.getBuiltinModule?.(specifier);
}

function notFound(specifier: string): Error {
  const message = `Cannot find module '${specifier}': only a require that names its file in the source is bundled`;
  return Object.assign(new Error(message), { code: "MODULE_NOT_FOUND" });
}

function makeRequire(links: Links): (specifier: string) => unknown {
  const linked = new Map(links);
  function require(specifier: string): unknown {
    const load = linked.get(specifier);
    if (load) return load();
    const found = builtIn(specifier);
    if (!found) throw notFound(specifier);
    return found;
  }
  function resolve(specifier: string): string {
    if (!builtIn(specifier)) throw notFound(specifier);
    return specifier;
  }
  return Object.assign(require, { main, resolve, cache: Object.create(null) as object });
}

export function run(name: string, module: Module, isMain: boolean, links: Links): void {
  const filename = `/bundle/${name}`;
  const path = filename.slice(0, filename.lastIndexOf("/"));
  if (isMain) main = module;
  const require = makeRequire(links);
  const parent = isMain ? null : running;
  Object.assign(module, { id: isMain ? "." : filename, filename, path, loaded: false, children: [], paths: [] });
  Object.defineProperties(module, {
    require: { value: require, writable: true, configurable: true },
    parent: { value: parent, writable: true, configurable: true },
  });
  const body = native.compileUnit(filename, readFile(name), undefined);
  running = module;
  try {
    body.call(module.exports, module.exports, require, module, filename, path);
    module.loaded = true;
  } finally {
    running = parent ?? undefined;
  }
  // Unlike an ES module, it does not run as a microtask, so its ticks come before its promises.
  if (isMain) runTicks();
}
