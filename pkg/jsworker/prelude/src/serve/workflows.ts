// A function's env.WORKFLOWS. The other side is internal/edge/workflowbinding.
import { type HostError, openStream } from "../core/stream";
import { encodeUtf8 } from "../web/encoding";

const MAX_REQUEST = 4 * 2 ** 20;

async function ask(request: object): Promise<unknown> {
  const text = encodeUtf8(JSON.stringify(request));
  if (text.length > MAX_REQUEST) throw new RangeError("An input or a payload may have 4 MiB of JSON");
  const stream = openStream("workflows", "");
  try {
    stream.write(text);
    return JSON.parse((await stream.readText()) as string);
  } catch (error) {
    const { code, message } = error as HostError;
    throw Object.assign(new Error(message), { name: "WorkflowError", code });
  } finally {
    stream.close();
  }
}

function text(value: unknown, what: string): string {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string`);
  return value;
}

/** Refuses any other option. An id that was passed over in silence would let a retry start the work twice. */
function onlyOption(options: unknown, known: string): unknown {
  if (options === undefined || options === null) return undefined;
  if (typeof options !== "object") throw new TypeError(`The options must be an object, as in { ${known} }`);
  const other = Object.keys(options).find((key) => key !== known);
  if (other !== undefined) throw new TypeError(`The option ${JSON.stringify(other)} is unknown; there is ${known}`);
  return Reflect.get(options, known);
}

export const workflows = {
  async start(workflow: unknown, input?: unknown, options?: unknown): Promise<unknown> {
    const id = text(onlyOption(options, "invocationId") ?? "", "invocationId");
    return ask({ call: "start", workflow: text(workflow, "A workflow's name"), value: input, id });
  },
  async signal(id: unknown, name: unknown, payload?: unknown): Promise<unknown> {
    return ask({ call: "signal", id: text(id, "An id"), name: text(name, "A signal's name"), value: payload });
  },
  async get(id: unknown, options?: unknown): Promise<unknown> {
    const waitMs = onlyOption(options, "waitMs") ?? 0;
    if (typeof waitMs !== "number") throw new TypeError("waitMs must be a number");
    return ask({ call: "get", id: text(id, "An id"), waitMs: Math.ceil(waitMs) });
  },
};
