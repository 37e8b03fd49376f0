import type { Socket } from "node:net";
import type { Connection } from "./connection.js";
import { dial } from "./dial.js";
import { SandboxError, unlessGone } from "./errors.js";
import { Files } from "./files.js";
import { DEFAULT_DEADLINES, type Activity } from "./lifetimes.js";
import type { Address } from "./names.js";
import { CHANGES, checkOptions, SNAPSHOT } from "./options.js";
import { inSandbox, lstat, onHost, outside } from "./paths.js";
import { infoOf, Process, spawnProcess } from "./process.js";
import { runCommand, runScript } from "./run.js";
import { keysSetToNull, settingsOf } from "./settings.js";
import { snapshotOf } from "./snapshots.js";
import type {
  ExecOptions,
  ExecResult,
  ForkSpec,
  JsOptions,
  JsSource,
  Lifetimes,
  Limits,
  ProcessInfo,
  PublishedPort,
  SandboxChanges,
  SnapshotInfo,
  SnapshotOptions,
  SpawnOptions,
} from "./types.js";
import { MAX_FILE_BYTES, type Action, type CreateResult, type Target } from "./wire.js";

/** What a handle has from the `create` that made it. */
export interface Origin {
  created: CreateResult;
  address: Address;
  /** Whether that call began the sandbox, so that nothing in it is anyone else's. */
  isNew: boolean;
  connection: Connection;
  activity: Activity;
  selfStop: boolean;
  /** Tells the instance's housekeeping of new deadlines. */
  keepDeadlines(changed: Lifetimes): void;
  fork(parent: Target, name: string, spec: ForkSpec): Promise<Sandbox>;
}

/** One build of a sandbox. Get one from `Sandboxes.create`. */
export class Sandbox implements AsyncDisposable {
  /** New on each build, and so after `restore`. */
  readonly id: string;
  /** What `create` did. */
  readonly action: Action;
  /** The snapshot in which `create` kept the old files, if it rebuilt onto another image or snapshot. */
  readonly oldFiles?: string;
  /** As of `create`, or of this handle's last `update`. */
  readonly limits: Limits;
  /** File calls on any path. `readFile` and `writeFile` take every path as one in the workspace. */
  readonly files: Files;
  readonly #origin: Origin;
  readonly #connection: Connection;
  readonly #activity: Activity;
  #build: Target;

  constructor(
    readonly name: string,
    /** The workspace on the host. The sandbox chooses what is in it, links included. */
    readonly workspaceDir: string,
    origin: Origin,
  ) {
    this.id = origin.created.id;
    this.action = origin.created.action;
    this.oldFiles = origin.created.oldFiles;
    this.limits = origin.created.limits;
    this.files = new Files(origin.connection, origin.address);
    this.#origin = origin;
    this.#connection = origin.connection;
    this.#activity = origin.activity;
    this.#build = { ...origin.address, id: origin.created.id };
  }

  /** Runs `sh -c command`. A stopped sandbox is started first. */
  exec(command: string, options: ExecOptions = {}): Promise<ExecResult> {
    return this.#activity.during(() => runCommand(this.#connection, this.#build, command, options));
  }

  /** Starts `sh -c command` in the background, where it outlives this program. It can have input and a terminal. */
  spawn(command: string, options: SpawnOptions = {}): Promise<Process> {
    return this.#activity.during(() => spawnProcess(this.#connection, this.#build, command, options));
  }

  /** The handle of a background process that any client started. Its calls find out whether the id is known. */
  process(id: string): Process {
    return new Process(id, this.#connection, this.#build);
  }

  /** Lists the background processes, running or ended, oldest first. */
  async processes(): Promise<ProcessInfo[]> {
    return (await this.#connection.call("processes", this.#build)).map(infoOf);
  }

  /** Runs a module in a V8 isolate, under this sandbox's limits too. It sees none of the sandbox's files. */
  runJs(source: JsSource, options: JsOptions = {}): Promise<ExecResult> {
    return this.#activity.during(() => runScript(this.#connection, this.#build, source, options));
  }

  /** Connects to a port on the sandbox's own loopback, published or not, whatever its network. */
  dial(port: number): Promise<Socket> {
    return this.#activity.during(() => dial(this.#connection, this.#build, port));
  }

  /** Lists the published ports, with the host ports that were picked. */
  ports(): Promise<PublishedPort[]> {
    return this.#connection.call("ports", this.#build);
  }

  /** Raises or lowers limits, and changes variables, lifetimes or the network, while its processes run on. */
  async update(changes: SandboxChanges): Promise<Limits> {
    checkOptions("update", changes, CHANGES);
    // Without selfStop this process keeps a deadline, so the sandbox is left with none of its own.
    const forSandbox = (ms?: number): number | undefined => (this.#origin.selfStop || ms === undefined ? ms : 0);
    const limits = await this.#connection.call("update", {
      ...this.#build,
      ...settingsOf(changes),
      unsetEnv: keysSetToNull(changes.env ?? {}),
      unsetLabels: keysSetToNull(changes.labels ?? {}),
      idleTimeoutMs: forSandbox(changes.idleTimeoutMs),
      maxLifetimeMs: forSandbox(changes.maxLifetimeMs),
    });
    this.#origin.keepDeadlines(changes);
    Object.assign(this.limits, limits);
    return limits;
  }

  /** Saves all its files as they are at one instant, for `from` and `restore`. Its processes run on. */
  async snapshot(name: string, options: SnapshotOptions = {}): Promise<SnapshotInfo> {
    checkOptions("snapshot", options, SNAPSHOT);
    const params = { ...this.#build, ...options, snapshot: name };
    return snapshotOf(await this.#activity.during(() => this.#connection.call("snapshot", params)));
  }

  /** Makes another sandbox with this one's files, limits, variables and egress policy, and none of its processes. */
  fork(name: string, spec: ForkSpec = {}): Promise<Sandbox> {
    return this.#activity.during(() => this.#origin.fork(this.#build, name, spec));
  }

  /** Puts all its files back to a snapshot. Its processes end, its settings stay, and this handle goes on working. */
  async restore(snapshot: string): Promise<void> {
    const created = await this.#activity.during(() => this.#connection.call("restore", { ...this.#build, snapshot }));
    this.#origin.created = created;
    this.#build = { ...this.#build, id: created.id };
    Object.assign(this, { id: created.id });
  }

  /** Writes a workspace file of up to 256 MiB, and makes the folders above it. */
  async writeFile(path: string, data: Uint8Array | string): Promise<void> {
    if (Buffer.byteLength(data) > MAX_FILE_BYTES) {
      throw new SandboxError("refused", `${path} is over the limit of 256MiB; copy it with \`nativesandbox cp\``);
    }
    const bytes =
      typeof data === "string" ? Buffer.from(data) : Buffer.from(data.buffer, data.byteOffset, data.byteLength);
    const params = { ...this.#origin.address, path: inSandbox(path), data: bytes.toString("base64") };
    await this.#connection.call("writeFile", params);
  }

  /** Reads a workspace file of up to 256 MiB. No link leads it to a host file. */
  async readFile(path: string): Promise<Buffer> {
    return this.files.read(inSandbox(path));
  }

  /** Whether the workspace has this file. A link that leaves the workspace counts as missing. */
  exists(path: string): boolean {
    if (this.#origin.created.layered) {
      return this.#connection.callSync("exists", { ...this.#origin.address, path: inSandbox(path) });
    }
    const found = this.#onHost(this.#origin.created.workspace, path);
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

  /** Removes the sandbox, workspace included, if this handle's `create` began it and it has not been rebuilt since. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#origin.isNew) await unlessGone(this.#connection.call("remove", this.#build));
  }

  #onHost(dir: string, path: string): string | undefined {
    if (this.limits.diskBytes || this.#origin.created.layered) {
      const kind = this.limits.diskBytes ? "with a disk cap" : "from a snapshot";
      const message = `A workspace ${kind} is not a folder on the host; use readFile and writeFile`;
      throw new SandboxError("unsupported", message);
    }
    return onHost(dir, path);
  }
}
