// Imports that the bundler left for run time: built-in modules, and what it could not see.
import { load, native } from "./native";
import type { Profile } from "./program";

/** What the bundler links in for a program that has CommonJS files. */
const COMMONJS = "nativesandbox:commonjs";

const imported = new Map<string, Promise<unknown>>();

function refusal(specifier: string): Error {
  const scheme = /^(?!node:|thunder:|file:)([a-z][a-z\d+.-]*:(?:\/\/)?)/i.exec(specifier)?.[1];
  if (scheme) {
    return new TypeError(
      `Importing from '${scheme.toLowerCase()}' is not allowed. Only local file imports are permitted.`,
    );
  }
  const hint = /^(node|thunder):|^tide$/.test(specifier)
    ? "it is not one of this profile's built-in modules"
    : "only imports that name their file in the source are bundled";
  return Object.assign(new Error(`Cannot find module '${specifier}': ${hint}`), { code: "ERR_MODULE_NOT_FOUND" });
}

/** Lists a built-in module's exports for the shim: a name, its value, and so on. */
export function listExports(profile: Profile, specifier: string): unknown[] {
  const exports = specifier === COMMONJS ? load<object>("core/commonjs") : profile.builtIn(specifier);
  if (!exports) throw refusal(specifier);
  return Object.entries({ default: exports, ...exports }).flat();
}

async function link(specifier: string): Promise<unknown> {
  const [evaluated, namespace] = native.evaluateModule(
    "nativesandbox:core/import",
    `export * as found from ${JSON.stringify(specifier)}`,
  );
  await evaluated;
  return namespace.found;
}

export async function importDynamically(specifier: string): Promise<unknown> {
  if (specifier === COMMONJS) throw refusal(specifier);
  const namespace = await (imported.get(specifier) ?? link(specifier));
  imported.set(specifier, Promise.resolve(namespace));
  return namespace;
}
