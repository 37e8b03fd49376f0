// node:module. All other modules were bundled beforehand, so `require` finds only the built-in ones.
import { coded, unsupported } from "./errors";
import { builtinModules, getBuiltinModule, isBuiltin } from "./index";

function resolve(specifier: string): string {
  if (isBuiltin(specifier)) return specifier;
  throw coded(
    "MODULE_NOT_FOUND",
    `Cannot find module '${specifier}': createRequire loads only built-in modules; use import, so that it is bundled`,
  );
}

function createRequire(): (specifier: string) => unknown {
  return Object.assign((specifier: string) => getBuiltinModule(resolve(specifier)), { resolve, cache: {} });
}

const members = {
  builtinModules: builtinModules(),
  createRequire,
  isBuiltin,
  syncBuiltinESMExports: (): void => {},
  findSourceMap: (): undefined => undefined,
  ...unsupported("module", "register registerHooks SourceMap stripTypeScriptTypes"),
};

export default { ...members, Module: members };
