// The module cloudflare:workers.
import { describeThrown } from "../core/format";
import { writeLine } from "../core/output";
import { currentTask } from "../core/task";
import { functionEnv } from "../serve/env";

/** A default export may extend this. Each request gets a new instance. */
class WorkerEntrypoint {
  constructor(
    readonly ctx: unknown,
    readonly env: unknown,
  ) {}
}

/** A module may define such a class beside its handler. Nothing here makes one. */
function unsupportedClass(name: string): new () => object {
  return {
    [name]: class {
      readonly ctx: unknown;

      constructor() {
        throw new Error(`${name} is not supported by nativesandbox`);
      }
    },
  }[name];
}

function unsupportedFunction(name: string): () => never {
  return () => {
    throw new Error(`${name} of cloudflare:workers is not supported by nativesandbox`);
  };
}

function waitUntil(promise: unknown): void {
  const { request, ended } = currentTask();
  if (request && !ended) return request.waitUntil(promise);
  // Outside a request the work goes on by itself.
  Promise.resolve(promise).catch((error: unknown) => {
    writeLine("error", `Uncaught (in waitUntil) ${describeThrown(error)}`);
  });
}

export const members = {
  DurableObject: unsupportedClass("DurableObject"),
  RpcStub: unsupportedClass("RpcStub"),
  RpcTarget: unsupportedClass("RpcTarget"),
  WorkerEntrypoint,
  WorkflowEntrypoint: unsupportedClass("WorkflowEntrypoint"),
  waitUntil,
  withEnv: unsupportedFunction("withEnv"),
  withEnvAndExports: unsupportedFunction("withEnvAndExports"),
  withExports: unsupportedFunction("withExports"),
};

/** A unit's exports are frozen, and `env` must not be, so it is added when the module is imported. */
export function workersModule(): object {
  return { ...members, env: functionEnv(), exports: {} };
}
