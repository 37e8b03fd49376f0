// The client's side of internal/api/rpc: one JSON object a line, on the child's standard input and output.
import { spawn, spawnSync, type ChildProcessWithoutNullStreams } from "node:child_process";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import { SandboxError } from "./errors.js";
import { piecesOf, type Input } from "./input.js";
import type { Frame } from "./types.js";
import { PROTOCOL, type Failure, type Methods, type Reply, type Request } from "./wire.js";

const KEPT_STDERR = 4096;

const argumentsFor = (root: string): string[] => ["--root", root, "rpc", String(PROTOCOL)];

export interface CallOptions {
  signal?: AbortSignal;
  onFrame?: (frame: Frame) => void;
  /** Is fed to the call. If it throws, the call is ended and rejects. */
  input?: Input;
}

interface Pending {
  resolve(result: unknown): void;
  reject(error: unknown): void;
  onFrame: CallOptions["onFrame"];
  thrown?: { error: unknown };
}

/** Starts its child at the first call, and again after a close or a crash. */
export class Connection {
  #child?: Child;

  constructor(
    private readonly binary: string,
    private readonly root: string,
  ) {}

  call<Name extends keyof Methods>(
    method: Name,
    params: Methods[Name]["params"],
    options: CallOptions = {},
  ): Promise<Methods[Name]["result"]> {
    if (!this.#child?.usable) this.#child = new Child(this.binary, this.root);
    return this.#child.call(method, params, options) as Promise<Methods[Name]["result"]>;
  }

  /** Blocks, on a child of its own. It is for a call that has no frames. */
  callSync<Name extends keyof Methods>(method: Name, params: Methods[Name]["params"]): Methods[Name]["result"] {
    const request: Request = { id: 1, method, params, last: true };
    const input = JSON.stringify(request) + "\n";
    const ended = spawnSync(this.binary, argumentsFor(this.root), { input, encoding: "utf8" });
    if (ended.status !== 0) {
      throw new SandboxError("unavailable", `${this.binary} failed: ${ended.error?.message ?? ended.stderr}`);
    }
    const reply: Reply = JSON.parse(ended.stdout);
    if (reply.error) throw errorFrom(reply.error);
    return reply.result as Methods[Name]["result"];
  }

  /** Resolves once the calls in flight have ended and the child has exited. */
  async close(): Promise<void> {
    await this.#child?.close();
  }
}

class Child {
  usable = true;
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<void>;
  readonly #pending = new Map<number, Pending>();
  #lastId = 0;

  constructor(binary: string, root: string) {
    // Detached, so that a Ctrl-C which this program handles does not end the child. It exits with its input.
    this.#process = spawn(binary, argumentsFor(root), { detached: true });
    let stderr = "";
    let cause: Error | undefined;
    this.#process.on("error", (error) => (cause = error));
    this.#process.stdin.on("error", () => {}); // "close" reports it
    this.#process.stderr.setEncoding("utf8").on("data", (text) => (stderr = (stderr + text).slice(-KEPT_STDERR)));
    createInterface({ input: this.#process.stdout }).on("line", (line) => this.#receive(line));
    this.#exited = new Promise((resolve) => {
      this.#process.on("close", (code, signal) => {
        const message = cause
          ? `Cannot start ${binary} (${cause.message}); install nativesandbox, or name it in the binary option`
          : `${binary} ended with ${signal ?? `status ${code}`}; the next call starts it again. ${stderr}`.trim();
        this.usable = false;
        for (const call of this.#pending.values()) call.reject(new SandboxError("unavailable", message, { cause }));
        this.#pending.clear();
        resolve();
      });
    });
  }

  async call(method: string, params: object, { signal, onFrame, input }: CallOptions): Promise<unknown> {
    this.#lastId++;
    const id = this.#lastId;
    const cancel = () => this.#send({ id, method: "cancel" });
    try {
      this.#send({ id, method, params, cancelled: signal?.aborted });
      signal?.addEventListener("abort", cancel);
      return await new Promise((resolve, reject) => {
        this.#pending.set(id, { resolve, reject, onFrame });
        this.#updateHandles();
        if (input !== undefined) this.#feed(id, input).catch((error) => this.#abandon(id, error));
      });
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.#updateHandles();
    }
  }

  close(): Promise<void> {
    this.usable = false;
    this.#updateHandles();
    return this.#exited;
  }

  async #feed(id: number, input: Input): Promise<void> {
    for await (const data of piecesOf(input)) {
      const wantsMore = this.#pending.has(id) && (await this.call("feed", { call: id, data }, {}));
      if (!wantsMore) return;
    }
    if (this.#pending.has(id)) await this.call("feed", { call: id, end: true }, {});
  }

  /** Ends a call, which then rejects with the error. */
  #abandon(id: number, error: unknown): void {
    const call = this.#pending.get(id);
    if (!call) return;
    call.thrown ??= { error };
    this.#send({ id, method: "cancel" });
  }

  #send(request: Request): void {
    this.#process.stdin.write(JSON.stringify(request, refuseNonFinite) + "\n");
  }

  #receive(line: string): void {
    let reply: Reply;
    try {
      reply = JSON.parse(line);
    } catch {
      this.#process.kill(); // it died in the middle of a line, or is another program
      return;
    }
    const call = this.#pending.get(reply?.id);
    if (!call) return;
    if (reply.frame) {
      try {
        if (!call.thrown) call.onFrame?.({ kind: reply.frame.kind, data: Buffer.from(reply.frame.data, "base64") });
      } catch (error) {
        this.#abandon(reply.id, error);
      }
      return;
    }
    this.#pending.delete(reply.id);
    if (call.thrown) call.reject(call.thrown.error);
    else if (reply.error) call.reject(errorFrom(reply.error));
    else call.resolve(reply.result);
  }

  /** An idle child does not keep this program alive, and a closed one has its input ended once it is idle. */
  #updateHandles(): void {
    const idle = this.#pending.size === 0;
    const { stdin, stdout, stderr } = this.#process;
    if (idle && !this.usable) stdin.end();
    for (const handle of [this.#process, ...([stdin, stdout, stderr] as Socket[])]) {
      if (idle && this.usable) handle.unref();
      else handle.ref();
    }
  }
}

// JSON would turn NaN into null, and so a mistyped limit into the default one.
function refuseNonFinite(key: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new SandboxError("refused", `${key} is ${value}; pass a finite number, and a size as MiB(512)`);
  }
  return value;
}

/** A failure of the file system looks like one of Node's own. */
function errorFrom({ code, message, errno, path }: Failure): Error {
  if (!errno) return new SandboxError(code, message);
  const number = constants.errno[errno as keyof typeof constants.errno];
  return Object.assign(new Error(`${errno}: ${message}`), { code: errno, errno: -number, path });
}
