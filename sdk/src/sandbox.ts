import type { Connection } from "./connection.js";
import { SandboxError, unlessGone } from "./errors.js";
import { DEFAULT_DEADLINES, type Activity } from "./lifetimes.js";
import { inSandbox, lstat, onHost, outside } from "./paths.js";
import { run, runScript } from "./run.js";
import type { ExecOptions, ExecResult, JsOptions, JsSource, Limits } from "./types.js";

const MAX_FILE_BYTES = 256 << 20;

export interface Created {
  name: string;
  id: string;
  action: "created" | "reused" | "rebuilt";
  limits: Limits;
  workspace: string;
}

/** One build of a sandbox. Get one from `Sandboxes.create`. */
export class Sandbox implements AsyncDisposable {
  /** New on each build. */
  readonly id: string;
  /** What `create` did. */
  readonly action: Created["action"];
  readonly limits: Limits;
  readonly #connection: Connection;
  readonly #activity: Activity;
  readonly #build: { name: string; id: string };
  readonly #workspace: string;

  constructor(
    readonly name: string,
    /** The workspace on the host. The sandbox chooses what is in it, links included. */
    readonly workspaceDir: string,
    created: Created,
    connection: Connection,
    activity: Activity,
  ) {
    this.id = created.id;
    this.action = created.action;
    this.limits = created.limits;
    this.#build = { name: created.name, id: created.id };
    this.#workspace = created.workspace;
    this.#connection = connection;
    this.#activity = activity;
  }

  /** Runs `sh -c command`, with no input and no terminal. A stopped sandbox is started first. */
  exec(command: string, options: ExecOptions = {}): Promise<ExecResult> {
    const params = { ...this.#build, args: ["sh", "-c", command], cwd: options.cwd };
    return this.#activity.during(() => run(this.#connection, "exec", params, options));
  }

  /** Runs a module in a V8 isolate, under this sandbox's limits too. It sees none of the sandbox's files. */
  runJs(source: JsSource, options: JsOptions = {}): Promise<ExecResult> {
    return this.#activity.during(() => runScript(this.#connection, this.#build, source, options));
  }

  /** Writes a workspace file of up to 256 MiB, and makes the folders above it. */
  async writeFile(path: string, data: Uint8Array | string): Promise<void> {
    if (Buffer.byteLength(data) > MAX_FILE_BYTES) {
      throw new SandboxError("refused", `${path} is over the limit of 256MiB; copy it with \`nativesandbox cp\``);
    }
    const bytes = typeof data === "string" ? Buffer.from(data) : Buffer.from(data.buffer, data.byteOffset, data.byteLength);
    await this.#connection.call("writeFile", { name: this.#build.name, path: inSandbox(path), data: bytes.toString("base64") });
  }

  /** Reads a workspace file of up to 256 MiB. No link leads it to a host file. */
  async readFile(path: string): Promise<Buffer> {
    const chunks: Buffer[] = [];
    const params = { name: this.#build.name, path: inSandbox(path) };
    await this.#connection.call("readFile", params, { onFrame: ({ data }) => chunks.push(data) });
    return Buffer.concat(chunks);
  }

  /** Whether the workspace has this file. A link that leaves the workspace counts as missing. */
  exists(path: string): boolean {
    const found = this.#onHost(this.#workspace, path);
    return found !== undefined && lstat(found) !== undefined;
  }

  /** Where a workspace file is on the host. A running sandbox can swap it for a link, so prefer `readFile`. */
  hostPath(path: string): string {
    const found = this.#onHost(this.workspaceDir, path);
    if (found === undefined) throw outside(path);
    return found;
  }

  /** Ends its processes, with SIGTERM and then SIGKILL. Its files stay, and the next command starts it again. */
  async stop(graceMs = (this.#activity.deadlines ?? DEFAULT_DEADLINES).stopGraceMs): Promise<void> {
    await unlessGone(this.#connection.call("stop", { ...this.#build, graceMs }));
  }

  /** Stops it with no grace. */
  kill(): Promise<void> {
    return this.stop(0);
  }

  /** Removes the sandbox, workspace included, unless it has been rebuilt since. */
  async [Symbol.asyncDispose](): Promise<void> {
    await unlessGone(this.#connection.call("remove", this.#build));
  }

  #onHost(dir: string, path: string): string | undefined {
    if (this.limits.diskBytes) {
      throw new SandboxError("unsupported", "A workspace with a disk cap is not a folder on the host; use readFile and writeFile");
    }
    return onHost(dir, path);
  }
}
