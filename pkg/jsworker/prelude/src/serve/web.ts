// The globals that serving uses and that may load on first use. They cannot be replaced.

interface Globals {
  Event: new (type: string) => object;
  DOMException: new (message: string, name: string) => Error;
  TextEncoder: new () => { encode(text: string): Uint8Array };
  process: { env: Record<string, string | undefined> };
}

export const web = globalThis as unknown as Globals;
