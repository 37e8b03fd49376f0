import { resolve } from "node:path";
import { StringDecoder } from "node:string_decoder";
import type { Connection } from "./connection.js";
import { SandboxError } from "./errors.js";
import type { ExecResult, Frame, JsOptions, JsSource, RunOptions } from "./types.js";
import { MiB, toBytes } from "./units.js";

const DEFAULT_OUTPUT = MiB(16);
const MAX_OUTPUT = MiB(256); // well under V8's longest string

type Ending = Omit<ExecResult, "code" | "timedOut" | `std${string}`> & { exitCode: number };

/** Keeps the start of a stream, as text. */
class Capture {
  text = "";
  truncated = false;
  readonly #decoder = new StringDecoder("utf8");

  constructor(private room: number) {}

  add(data: Buffer) {
    this.truncated ||= data.length > this.room;
    this.text += this.#decoder.write(data.subarray(0, this.room));
    this.room = Math.max(0, this.room - data.length);
  }

  /** A character that the cap cut in two is left out. */
  end(): string {
    return this.truncated ? this.text : this.text + this.#decoder.end();
  }
}

export async function run(connection: Connection, method: string, params: object, options: RunOptions): Promise<ExecResult> {
  const { env = {}, timeoutMs, signal, onFrame, maxOutput = DEFAULT_OUTPUT } = options;
  if (!(maxOutput >= 0 && maxOutput <= MAX_OUTPUT)) {
    throw new SandboxError("refused", `maxOutput is at most MiB(${MAX_OUTPUT}); use onFrame to get output of any size`);
  }
  const room = toBytes(maxOutput) ?? 0;
  const captured = { stdout: new Capture(room), stderr: new Capture(room) };
  const receive = (frame: Frame) => {
    captured[frame.kind].add(frame.data);
    onFrame?.(frame);
  };
  // One byte more than is kept shows that a stream was longer.
  const request = { ...params, env: variables(env), timeoutMs, outputBytes: onFrame ? undefined : room + 1 };
  const { exitCode, ...ending } = await connection.call<Ending>(method, request, { signal, onFrame: receive });
  const timedOut = ending.reason === "timeout";
  return {
    code: timedOut || ending.reason === "cancelled" ? null : exitCode,
    stdout: captured.stdout.end(),
    stderr: captured.stderr.end(),
    timedOut,
    ...ending,
    stdoutTruncated: captured.stdout.truncated,
    stderrTruncated: captured.stderr.truncated,
  };
}

function variables(env: Record<string, string>): string[] {
  return Object.entries(env).flatMap(([name, value]) => {
    if (name.includes("=")) throw new SandboxError("refused", `The variable name "${name}" holds "="; choose another`);
    return value === undefined ? [] : `${name}=${value}`;
  });
}

/** Without a `target`, the script gets a throwaway sandbox. */
export async function runScript(connection: Connection, target: object, source: JsSource, options: JsOptions): Promise<ExecResult> {
  const { args, heap, cpuTimeMs, allowPrivateNet } = options;
  // The child does not follow this process's chdir.
  const program =
    typeof source === "string"
      ? { code: source }
      : { file: resolve(source.file), sourceRoot: source.sourceRoot && resolve(source.sourceRoot) };
  return run(connection, "runJs", { ...target, ...program, args, heapBytes: toBytes(heap), cpuTimeMs, allowPrivateNet }, options);
}
