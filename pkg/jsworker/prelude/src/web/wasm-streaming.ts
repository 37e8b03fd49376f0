import { isResponse } from "./response";

declare const WebAssembly: Record<
  "compile" | "instantiate",
  (bytes: Uint8Array, ...rest: unknown[]) => Promise<unknown>
>;

async function moduleBytes(source: unknown): Promise<Uint8Array> {
  const response = await source;
  if (!isResponse(response)) throw new TypeError("WebAssembly is streamed from a Response");
  if (!response.ok) throw new TypeError(`The response for a WebAssembly module has status ${response.status}`);
  if (response.headers.get("content-type")?.toLowerCase() !== "application/wasm") {
    throw new TypeError("The response for a WebAssembly module must have Content-Type: application/wasm");
  }
  return response.bytes();
}

export const wasmStreaming = {
  compileStreaming: async (source: unknown, ...rest: unknown[]): Promise<unknown> =>
    WebAssembly.compile(await moduleBytes(source), ...rest),
  instantiateStreaming: async (source: unknown, ...rest: unknown[]): Promise<unknown> =>
    WebAssembly.instantiate(await moduleBytes(source), ...rest),
};
