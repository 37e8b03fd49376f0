import { join, resolve } from "node:path";
import { Connection } from "./connection.js";
import { SandboxError, unlessGone } from "./errors.js";
import { DEFAULT_IMAGES, imageFor, RUNTIME_DEFAULTS } from "./images.js";
import { Activity, DEFAULT_DEADLINES, deadlinesOf, sweepPeriod, type Deadlines } from "./lifetimes.js";
import { defaultRoot } from "./paths.js";
import { runScript } from "./run.js";
import { Sandbox, type Created } from "./sandbox.js";
import type { ExecResult, JsOptions, JsSource, SandboxesOptions, SandboxInfo, SandboxSpec } from "./types.js";
import { toBytes } from "./units.js";

const NAME = /^[A-Za-z0-9][\w.-]*$/;
const OWNERSHIP_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "SETGID", "SETUID"];

interface Listed extends Pick<SandboxInfo, "name" | "id" | "image" | "limits"> {
  state: Exclude<SandboxInfo["state"], "exited"> | "stopped";
  env: string[];
  createdAt: string;
  idleTimeoutMs: number;
  maxLifetimeMs: number;
}

/** Makes and finds the sandboxes of one prefix, through one child process. */
export class Sandboxes implements AsyncDisposable {
  /** The state folder. */
  readonly root: string;
  readonly #options: SandboxesOptions;
  readonly #prefix: string;
  // A name alone cannot tell the prefix "app" from "app-test", so each sandbox carries its own.
  readonly #label: string;
  readonly #images: Map<string, string>;
  readonly #deadlines: Deadlines;
  readonly #connection: Connection;
  readonly #activities = new Map<string, Activity>();
  #timer?: NodeJS.Timeout;
  #period = Infinity;

  constructor(options: SandboxesOptions = {}) {
    if (options.hardening?.noNewPrivileges === false) {
      throw new SandboxError("unsupported", "noNewPrivileges cannot be turned off; leave it out");
    }
    this.root = resolve(options.root ?? defaultRoot());
    this.#options = options;
    this.#prefix = checkName("prefix", options.prefix ?? "nsbx");
    this.#label = `NATIVESANDBOX_PREFIX=${this.#prefix}`;
    this.#images = new Map(Object.entries({ ...DEFAULT_IMAGES, ...options.images }));
    this.#deadlines = deadlinesOf(options, DEFAULT_DEADLINES);
    this.#connection = new Connection(options.binary ?? "nativesandbox", this.root);
    this.#keepHouse(this.#deadlines);
  }

  /** Reuses the sandbox of this name if it meets or exceeds the spec, and otherwise builds one around its workspace. */
  async create(name: string, spec: SandboxSpec = {}): Promise<Sandbox> {
    const { hardening = {}, selfStop = true } = this.#options;
    const deadlines = deadlinesOf(spec, this.#deadlines);
    const params = {
      name: this.#fullName(name),
      image: imageFor(spec, this.#images),
      memoryBytes: toBytes(spec.memory),
      cpus: spec.cpus,
      pids: spec.pids,
      network: spec.network,
      shmBytes: toBytes(spec.shmSize ?? RUNTIME_DEFAULTS[spec.runtime ?? ""]?.shmSize),
      diskBytes: toBytes(spec.disk),
      env: [this.#label],
      readOnly: hardening.readOnlyRoot,
      capAdd: hardening.dropCapabilities === false ? OWNERSHIP_CAPABILITIES : [],
      idleTimeoutMs: selfStop ? deadlines.idleTimeoutMs : 0,
      maxLifetimeMs: selfStop ? deadlines.maxLifetimeMs : 0,
      replace: spec.replace,
    };
    const activity = this.#activityOf(name);
    const created = await activity.during(() => this.#connection.call<Created>("create", params));
    activity.deadlines = deadlines;
    this.#keepHouse(deadlines);
    return new Sandbox(name, this.workspaceDir(name), created, this.#connection, activity);
  }

  /** Runs a module in a V8 isolate, inside a throwaway sandbox that holds nothing else. */
  runJs(source: JsSource, options: JsOptions = {}): Promise<ExecResult> {
    return runScript(this.#connection, {}, source, options);
  }

  /** The sandboxes of this prefix, in any state. */
  async list(): Promise<SandboxInfo[]> {
    const all = await this.#connection.call<Listed[]>("list");
    return all
      .filter(({ name, env }) => name.startsWith(`${this.#prefix}-`) && env.includes(this.#label))
      .map((listed) => {
        const name = listed.name.slice(this.#prefix.length + 1);
        const known = this.#activities.get(name)?.deadlines;
        return {
          name,
          id: listed.id,
          state: listed.state === "stopped" ? "exited" : listed.state,
          image: listed.image,
          createdAt: new Date(listed.createdAt),
          idleTimeoutMs: listed.idleTimeoutMs || (known?.idleTimeoutMs ?? null),
          maxLifetimeMs: listed.maxLifetimeMs || (known?.maxLifetimeMs ?? null),
          stopGraceMs: known?.stopGraceMs ?? null,
          limits: listed.limits,
        };
      });
  }

  /** Removes a sandbox and its workspace, and says whether there was one. */
  async remove(name: string): Promise<boolean> {
    const existed = await unlessGone(this.#connection.call("remove", { name: this.#fullName(name) }));
    this.#activities.delete(name);
    return existed;
  }

  /** Removes every sandbox of this prefix, and says how many there were. */
  async removeAll(): Promise<number> {
    return (await this.#each(({ name }) => this.remove(name))).length;
  }

  /** Stops the sandboxes that this process has not used for their idle timeout, as of `now`. */
  stopIdle(now = Date.now()): Promise<string[]> {
    return this.#each(({ name, id, state, idleTimeoutMs, stopGraceMs }) => {
      const { inFlight, lastUsed } = this.#activityOf(name);
      if (state !== "running" || inFlight > 0 || !idleTimeoutMs || now - lastUsed < idleTimeoutMs) return false;
      const graceMs = stopGraceMs ?? this.#deadlines.stopGraceMs;
      return unlessGone(this.#connection.call("stop", { name: this.#fullName(name), id, graceMs }));
    });
  }

  /** Frees all but the workspace of the sandboxes that are past their lifetime, as of `now`. */
  retireExpired(now = Date.now()): Promise<string[]> {
    return this.#each(({ name, id, createdAt, maxLifetimeMs }) => {
      if (this.#activityOf(name).inFlight > 0 || !maxLifetimeMs || now - createdAt.getTime() < maxLifetimeMs) return false;
      return unlessGone(this.#connection.call("retire", { name: this.#fullName(name), id }));
    });
  }

  async sweep(now = Date.now()): Promise<{ stopped: string[]; retired: string[] }> {
    return { stopped: await this.stopIdle(now), retired: await this.retireExpired(now) };
  }

  /** Pulls the images of these runtimes, by default all. Any other name is taken for an image reference. */
  async pull(runtimes: string[] = [...this.#images.keys()]): Promise<string[]> {
    const images = [...new Set(runtimes.map((runtime) => this.#images.get(runtime) ?? runtime))];
    for (const image of images) await this.#connection.call("pull", { image });
    return images;
  }

  /** The version of the nativesandbox program. */
  ping(): Promise<string> {
    return this.#connection.call("version");
  }

  /** Makes and removes a sandbox, to prove that this host enforces limits. It never throws. */
  async check(): Promise<{ ok: boolean; engine?: string; problem?: string }> {
    let engine;
    try {
      engine = await this.ping();
      await this.#connection.call("check");
      return { ok: true, engine };
    } catch (error) {
      return { ok: false, engine, problem: (error as Error).message };
    }
  }

  /** Where a sandbox's workspace is on the host, whether or not it exists. */
  workspaceDir(name: string): string {
    return join(this.root, "sandboxes", this.#fullName(name), "workspace");
  }

  /** Stops the timer, and the child process once its calls have ended. The sandboxes stay. */
  close(): void {
    void this[Symbol.asyncDispose]();
  }

  /** `close`, and waits for the child process. */
  [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.#timer);
    this.#period = 0;
    return this.#connection.close();
  }

  #fullName(name: string): string {
    return `${this.#prefix}-${checkName("name", name)}`;
  }

  #activityOf(name: string): Activity {
    const activity = this.#activities.get(name) ?? new Activity();
    this.#activities.set(name, activity);
    return activity;
  }

  /** Names the sandboxes for which `act` returned true. */
  async #each(act: (info: SandboxInfo) => boolean | Promise<boolean>): Promise<string[]> {
    const infos = await this.list();
    const acted = [];
    for (const info of infos) {
      if (await act(info)) acted.push(info.name);
    }
    return acted;
  }

  #keepHouse(deadlines: Deadlines) {
    const period = sweepPeriod(deadlines);
    if (this.#options.housekeeping === false || !(period < this.#period)) return;
    clearInterval(this.#timer);
    this.#period = period;
    // A failed sweep is tried again at the next tick, and the calls that matter report the same cause.
    this.#timer = setInterval(() => this.sweep().catch(() => {}), period).unref();
  }
}

function checkName(what: string, name: string): string {
  if (typeof name === "string" && NAME.test(name)) return name;
  throw new SandboxError("refused", `Invalid ${what} ${JSON.stringify(name)}; use letters, digits, "_", "." and "-", starting with a letter or digit`);
}
