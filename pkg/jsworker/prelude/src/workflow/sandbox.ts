// `ctx.sandbox` and its handle, whose calls are the SDK's. Outside a step, each call is a step of its own.
import { load } from "../core/native";
import { checkDelay, checkJson, checkName, checkOptions, rejecting } from "./arguments";
import { Attempt } from "./attempt";
import type { SandboxRequest } from "./sandbox-turn";
import { currentScope } from "./scope";
import { fromBase64, toBase64 } from "./values";
import type * as encodingUnit from "../web/encoding";

const MAX_FILE_MIB = 16;
const SPEC_FIELDS = ["memory", "cpus", "pids", "disk", "image", "runtime", "env", "network"];

const encoding = () => load<typeof encodingUnit>("web/encoding");

/** A file's content. Like the Buffer that the SDK gives, it has its text as its string. */
class FileBytes extends Uint8Array {
  override toString(format = "utf8"): string {
    if (format === "base64") return toBase64(this);
    if (format === "hex") return Array.from(this, (byte) => byte.toString(16).padStart(2, "0")).join("");
    return new (encoding().TextDecoder)(format).decode(this);
  }
}

function inStep(name: string, use: (attempt: Attempt) => Promise<unknown>): Promise<unknown> {
  const scope = currentScope();
  if (scope instanceof Attempt) return scope.whileOpen(() => use(scope));
  return scope.step({ name, retries: 0, body: () => use(currentScope() as Attempt) });
}

function handleOf(spec: object): object {
  const call = (request: SandboxRequest, changesFiles: boolean): Promise<unknown> =>
    inStep(`sandbox.${request.call}`, (attempt) => attempt.sandbox.call(spec, request, changesFiles));
  return {
    exec: rejecting((command: unknown, options?: unknown) => {
      if (typeof command !== "string") throw new TypeError("exec takes a command for sh, as a string");
      const { timeoutMs, ...rest } = checkOptions(options, ["env", "cwd", "timeoutMs", "maxOutput"], "exec");
      const limit = timeoutMs === undefined ? undefined : checkDelay(timeoutMs, "the timeoutMs of exec");
      const request = checkJson({ call: "exec", command, ...rest, timeoutMs: limit }, "the command", 1);
      return call(request as SandboxRequest, true);
    }),
    writeFile: rejecting(async (path: unknown, data: unknown) => {
      const bytes = typeof data === "string" ? encoding().encodeUtf8(data) : data;
      if (!(bytes instanceof Uint8Array)) throw new TypeError("writeFile takes a string or a Uint8Array");
      if (bytes.length > MAX_FILE_MIB * 2 ** 20) throw new RangeError(`writeFile takes up to ${MAX_FILE_MIB} MiB`);
      await call({ call: "writeFile", path: checkName(path, "a path"), data: toBase64(bytes) }, true);
    }),
    readFile: rejecting(async (path: unknown) => {
      const encoded = await call({ call: "readFile", path: checkName(path, "a path") }, false);
      return new FileBytes(fromBase64(encoded as string));
    }),
    exists: rejecting((path: unknown) => call({ call: "exists", path: checkName(path, "a path") }, false)),
  };
}

export const sandbox = rejecting(async (given?: unknown) => {
  const spec = checkJson(checkOptions(given, SPEC_FIELDS, "sandbox"), "the spec of the sandbox", 1) as object;
  await inStep("sandbox", (attempt) => attempt.sandbox.create(spec));
  return handleOf(spec);
});
