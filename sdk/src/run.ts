import { resolve } from "node:path";
import { StringDecoder } from "node:string_decoder";
import type { CallOptions, Connection } from "./connection.js";
import { SandboxError } from "./errors.js";
import { checkOptions, EXEC, JS, SOURCE, TERMINAL } from "./options.js";
import { variables } from "./settings.js";
import type { Ending, ExecOptions, ExecResult, Frame, JsOptions, JsSource, RunOptions, Streams } from "./types.js";
import { MiB, toBytes } from "./units.js";
import type * as wire from "./wire.js";

const DEFAULT_OUTPUT = MiB(16);
const MAX_OUTPUT = MiB(256); // well under V8's longest string

/** Keeps the start of a stream in one buffer. A string or a buffer for each frame can cost far more than its bytes. */
class Capture {
  truncated = false;
  #kept = Buffer.alloc(0);
  #length = 0;

  constructor(private readonly limit: number) {}

  add(data: Buffer): void {
    const wanted = this.#length + data.length;
    this.truncated ||= wanted > this.limit;
    if (wanted > this.#kept.length && this.#kept.length < this.limit) {
      // Memory is taken only as it is written, so large steps cost nothing and leave few copies behind.
      const larger = Buffer.allocUnsafe(Math.min(this.limit, wanted * 8));
      this.#kept.copy(larger, 0, 0, this.#length);
      this.#kept = larger;
    }
    this.#length += data.copy(this.#kept, this.#length);
  }

  /** A character that the cap cut in two is left out. */
  end(): string {
    const kept = this.#kept.subarray(0, this.#length);
    return this.truncated ? new StringDecoder("utf8").write(kept) : kept.toString();
  }
}

/** Captures both streams of a call, and passes each frame on. */
export class Output {
  /** How much of each stream to ask for; undefined for all of it. */
  readonly wantedBytes: number | undefined;
  readonly receive: (frame: Frame) => void;
  readonly #captured: Record<Frame["kind"], Capture>;

  constructor({ onFrame, maxOutput = DEFAULT_OUTPUT }: Pick<RunOptions, "onFrame" | "maxOutput">) {
    if (!(maxOutput >= 0 && maxOutput <= MAX_OUTPUT)) {
      const message = `maxOutput is at most MiB(${MAX_OUTPUT}); use onFrame to get output of any size`;
      throw new SandboxError("refused", message);
    }
    const room = toBytes(maxOutput) ?? 0;
    this.#captured = { stdout: new Capture(room), stderr: new Capture(room) };
    // One byte more than is kept shows that a stream was longer.
    this.wantedBytes = onFrame ? undefined : room + 1;
    this.receive = (frame) => {
      this.#captured[frame.kind].add(frame.data);
      onFrame?.(frame);
    };
  }

  end(): Streams {
    const { stdout, stderr } = this.#captured;
    return {
      stdout: stdout.end(),
      stderr: stderr.end(),
      stdoutTruncated: stdout.truncated,
      stderrTruncated: stderr.truncated,
    };
  }
}

export function endingOf({ exitCode, ...ending }: wire.Ending): Ending {
  const timedOut = ending.reason === "timeout";
  return { code: timedOut || ending.reason === "cancelled" ? null : exitCode, timedOut, ...ending };
}

/** Makes the call, with the parameters that commands and scripts share. */
type Send = (shared: wire.RunParams, options: CallOptions) => Promise<wire.Ending>;

async function run(options: RunOptions, send: Send): Promise<ExecResult> {
  const { env = {}, timeoutMs, signal } = options;
  const output = new Output(options);
  const shared: wire.RunParams = { env: variables(env), timeoutMs, outputBytes: output.wantedBytes };
  const ending = await send(shared, { signal, onFrame: output.receive });
  return { ...endingOf(ending), ...output.end() };
}

export async function runCommand(
  connection: Connection,
  target: wire.Target,
  command: string,
  options: ExecOptions,
): Promise<ExecResult> {
  checkOptions("exec", options, EXEC);
  const { cwd, user, terminal, stdin: input } = options;
  if (terminal !== undefined) checkOptions("terminal", terminal, TERMINAL);
  const stdin = input !== undefined;
  const params: wire.ExecParams = { ...target, args: ["sh", "-c", command], cwd, user, terminal, stdin };
  return run(options, (shared, others) => connection.call("exec", { ...params, ...shared }, { ...others, input }));
}

/** With an empty `target`, the script gets a throwaway sandbox. */
export async function runScript(
  connection: Connection,
  target: wire.Target,
  source: JsSource,
  options: JsOptions,
): Promise<ExecResult> {
  checkOptions("runJs", options, JS);
  if (typeof source !== "string") checkOptions("The source of runJs", source, SOURCE);
  const { args, heap, cpuTimeMs, allowPrivateNet } = options;
  // The child does not follow this process's chdir.
  const program: wire.ScriptParams =
    typeof source === "string"
      ? { code: source }
      : { file: resolve(source.file), sourceRoot: source.sourceRoot && resolve(source.sourceRoot) };
  const params: wire.ScriptParams = {
    ...target,
    ...program,
    args,
    heapBytes: toBytes(heap),
    cpuTimeMs,
    allowPrivateNet,
  };
  return run(options, (shared, callOptions) => connection.call("runJs", { ...params, ...shared }, callOptions));
}
