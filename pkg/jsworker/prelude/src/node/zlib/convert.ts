// Converts a whole input at once, within the limits.
import { settings } from "../../core/program";
import { concatBytes } from "../../web/webidl";
import { adopt, type Buffer } from "../buffer";
import { coded } from "../errors";
import { type Session, trailingJunk } from "./engine";

function limit(name: string, fallback: number): number {
  return Number(settings().options?.[name] ?? fallback) || Infinity;
}

const tooLarge = (message: string): Error => coded("ERR_BUFFER_TOO_LARGE", message, RangeError);

function overLimit(what: "input" | "output", size: number): Error {
  const remedy = `use a stream, or raise serve's --zlib-max-${what}-length`;
  return tooLarge(`The ${what} of this zlib call is over the limit of ${size} bytes; ${remedy}`);
}

export function convert({ engine, maxOutputLength, rejectsJunk }: Session, input: Uint8Array, flush: number): Buffer {
  const maxInput = limit("zlibMaxInputLength", 8 << 20);
  const maxOutput = limit("zlibMaxOutputLength", 16 << 20);
  const maxMs = limit("zlibOperationTimeoutMs", 0);
  if (input.length > maxInput) throw overLimit("input", maxInput);
  const began = Date.now();
  const chunks: Uint8Array[] = [];
  let size = 0;
  engine.push(input, flush);
  for (;;) {
    const chunk = engine.pull();
    if (chunk === null && rejectsJunk) throw trailingJunk();
    if (!chunk) return adopt(concatBytes(chunks));
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxOutputLength) throw tooLarge(`Cannot create a Buffer larger than ${maxOutputLength} bytes`);
    if (size > maxOutput) throw overLimit("output", maxOutput);
    if (Date.now() - began > maxMs) {
      throw coded(
        "ETIMEDOUT",
        `This zlib call took over ${maxMs} ms; use a stream, or raise --zlib-operation-timeout-ms`,
      );
    }
  }
}
