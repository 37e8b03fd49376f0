// Calls into Go. The other side is pkg/jsworker/internal/op.
import { native, type OpArgument } from "./native";

type Call = (...args: OpArgument[]) => unknown;

/** Returns the function that calls a synchronous op. */
export function op<Signature extends (...args: never[]) => unknown>(name: string): Signature {
  let id = 0;
  const call: Call = (...args) => native.op((id ||= native.op(0, name) as number), ...args);
  return call as unknown as Signature;
}

const builtInErrors = new Map<string, ErrorConstructor>(
  Object.entries({ Error, RangeError, SyntaxError, TypeError, URIError }),
);

/** Builds what an op throws. */
export function makeError(json: string): Error {
  const { name, message, properties } = JSON.parse(json) as { name: string; message: string; properties?: object };
  const BuiltIn = builtInErrors.get(name || "Error");
  const { DOMException } = globalThis as { DOMException?: new (message: string, name: string) => Error };
  const error = BuiltIn ? new BuiltIn(message) : DOMException ? new DOMException(message, name) : new Error(message);
  return Object.assign(error, properties);
}
