import type { Connection } from "./connection.js";
import { piecesOf } from "./input.js";
import { checkOptions, LOGS, SPAWN, TERMINAL, WAIT } from "./options.js";
import { endingOf, Output } from "./run.js";
import { variables } from "./settings.js";
import type { Ending, Logs, LogsOptions, ProcessInfo, SpawnOptions, TerminalSize, WaitOptions } from "./types.js";
import type * as wire from "./wire.js";

/** A background process, which outlives this program. Get one from `Sandbox.spawn` or `Sandbox.process`. */
export class Process {
  readonly #connection: Connection;
  readonly #params: wire.ProcessParams;
  /** Calls run side by side, so each that sends input waits for the one before it. */
  #lastInput: Promise<unknown> = Promise.resolve();

  constructor(
    /** Any client can find the process by this, until its sandbox stops. */
    readonly id: string,
    connection: Connection,
    target: wire.Target,
  ) {
    this.#connection = connection;
    this.#params = { ...target, process: id };
  }

  async info(): Promise<ProcessInfo> {
    return infoOf(await this.#connection.call("processInfo", this.#params));
  }

  /** Reads the output that the sandbox has kept, which is the latest. */
  async logs(options: LogsOptions = {}): Promise<Logs> {
    checkOptions("logs", options, LOGS);
    const { offset, follow, signal } = options;
    const output = new Output(options);
    const params: wire.LogsParams = { ...this.#params, offset, follow, outputBytes: output.wantedBytes };
    const { ending, ...read } = await this.#connection.call("logs", params, { signal, onFrame: output.receive });
    return { ...output.end(), ...read, ending: ending && endingOf(ending) };
  }

  /** Resolves once it has ended. An abort rejects, and leaves it running. */
  async wait(options: WaitOptions = {}): Promise<Ending> {
    checkOptions("wait", options, WAIT);
    try {
      return endingOf(await this.#connection.call("wait", this.#params, options));
    } catch (error) {
      options.signal?.throwIfAborted();
      throw error;
    }
  }

  /** Kills it and all that it started. With a signal, such as `"SIGTERM"`, only sends that to its process group. */
  async kill(signal?: string | number): Promise<void> {
    await this.#connection.call("kill", { ...this.#params, signal: signal?.toString() });
  }

  /** Writes to its standard input or its terminal, in order. It waits while the process does not read. */
  write(data: Uint8Array | string): Promise<void> {
    const bytes = Buffer.from(data);
    return this.#afterLastInput(async () => {
      for await (const piece of piecesOf(bytes)) {
        await this.#connection.call("writeInput", { ...this.#params, data: piece });
      }
    });
  }

  /** Ends its standard input, after what was written. To a terminal, write Ctrl-D. */
  closeStdin(): Promise<void> {
    return this.#afterLastInput(() => this.#connection.call("closeStdin", this.#params));
  }

  async resize(size: TerminalSize): Promise<void> {
    checkOptions("resize", size, TERMINAL);
    await this.#connection.call("resize", { ...this.#params, size });
  }

  #afterLastInput(send: () => Promise<void>): Promise<void> {
    const sent = this.#lastInput.then(send);
    this.#lastInput = sent.catch(() => {}); // its own caller hears of it
    return sent;
  }
}

export async function spawnProcess(
  connection: Connection,
  target: wire.Target,
  command: string,
  options: SpawnOptions,
): Promise<Process> {
  checkOptions("spawn", options, SPAWN);
  const { env = {}, ...others } = options;
  if (options.terminal !== undefined) checkOptions("terminal", options.terminal, TERMINAL);
  const params: wire.SpawnParams = { ...target, ...others, args: ["sh", "-c", command], env: variables(env) };
  return new Process(await connection.call("spawn", params), connection, target);
}

export function infoOf({ startedAt, ending, ...others }: wire.ProcessInfo): ProcessInfo {
  return { ...others, startedAt: new Date(startedAt), ending: ending && endingOf(ending) };
}
