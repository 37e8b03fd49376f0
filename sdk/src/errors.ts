import type { FailureCode } from "./wire.js";

/**
 * - `unavailable`: the nativesandbox program cannot be started, or it died.
 * - `gone`: the sandbox was removed, rebuilt or retired, or it knows no such process, or no snapshot has the name.
 * - `refused`: the request is malformed or over a limit. Nothing was changed.
 * - `unsupported`: this host cannot enforce what was asked.
 * - `engine`: any other failure.
 */
export type SandboxErrorCode = "unavailable" | FailureCode;

export class SandboxError extends Error {
  override readonly name = "SandboxError";

  constructor(
    readonly code: SandboxErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Makes a sandbox that has vanished meanwhile count as `false`. */
export async function unlessGone(call: Promise<unknown>): Promise<boolean> {
  try {
    return (await call) !== false;
  } catch (error) {
    if (error instanceof SandboxError && error.code === "gone") return false;
    throw error;
  }
}
