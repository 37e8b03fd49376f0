// The `env` that handlers get: the variables, and the bindings that internal/edge/deploy/bindings.go describes.
import { load } from "../core/native";
import { settings } from "../core/program";
import type * as fetchUnit from "../web/fetch";
import type * as workflowsUnit from "./workflows";

interface Bindings {
  structuredVars?: Record<string, unknown>;
  unsupportedBindings?: Record<string, string> | null;
  assetsBinding?: string;
  hasWorkflows?: boolean;
}

let env: Record<string, unknown> | undefined;

/** Frameworks look at every binding as they start, so one that we lack throws only when it is used. */
function unsupportedBinding(name: string, kind: string): object {
  const refuse = (): never => {
    throw new Error(`env.${name} is not supported: nativesandbox has no ${kind} bindings`);
  };
  const isMethod = (key: string | symbol): boolean => typeof key === "string" && key !== "then" && key !== "toJSON";
  return new Proxy({}, { get: (target, key) => (key in target || !isMethod(key) ? Reflect.get(target, key) : refuse) });
}

function assetsBinding(): object {
  return {
    fetch: (input: unknown, init?: object) => load<typeof fetchUnit>("web/fetch").fetchFrom("assets", input, init),
  };
}

function makeEnv(): Record<string, unknown> {
  const bindings: Bindings = settings().options ?? {};
  const made: Record<string, unknown> = {};
  for (const [name, kind] of Object.entries(bindings.unsupportedBindings ?? {})) {
    Object.defineProperty(made, name, { value: unsupportedBinding(name, kind), enumerable: true });
  }
  const assets = bindings.assetsBinding ? { [bindings.assetsBinding]: assetsBinding() } : undefined;
  const flows = bindings.hasWorkflows && { WORKFLOWS: load<typeof workflowsUnit>("serve/workflows").workflows };
  return { ...made, ...settings().env, ...bindings.structuredVars, ...assets, ...flows };
}

/** One object serves all requests of an isolate. */
export function functionEnv(): Record<string, unknown> {
  return (env ??= makeEnv());
}
