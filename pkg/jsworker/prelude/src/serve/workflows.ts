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

export const workflows = {
  start: (workflow: unknown, input?: unknown, options?: { invocationId?: unknown }): Promise<unknown> =>
    ask({ call: "start", workflow, value: input, id: options?.invocationId }),
  signal: (id: unknown, name: unknown, payload?: unknown): Promise<unknown> =>
    ask({ call: "signal", id, name, value: payload }),
  get: (id: unknown, options?: { waitMs?: unknown }): Promise<unknown> =>
    ask({ call: "get", id, waitMs: options?.waitMs }),
};
