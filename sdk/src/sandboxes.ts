import { resolve } from "node:path";
import { Connection } from "./connection.js";
import { SandboxError, unlessGone } from "./errors.js";
import { DEFAULT_IMAGES, imageFor, RUNTIME_DEFAULTS } from "./images.js";
import { Activity, DEFAULT_DEADLINES, deadlinesOf, sweepPeriod, type Deadlines } from "./lifetimes.js";
import { addressOf, checkName, locateWorkspace, workspaceOf, type Address } from "./names.js";
import { checkOptions, FORK, HARDENING, INSTANCE, SPEC } from "./options.js";
import { defaultRoot } from "./paths.js";
import { runScript } from "./run.js";
import { Sandbox } from "./sandbox.js";
import { settingsOf } from "./settings.js";
import { snapshotOf } from "./snapshots.js";
import type {
  ExecResult,
  ForkSpec,
  JsOptions,
  JsSource,
  Lifetimes,
  SandboxesOptions,
  SandboxInfo,
  SandboxSpec,
  SnapshotInfo,
} from "./types.js";
import { toBytes } from "./units.js";
import type * as wire from "./wire.js";

/** Makes and finds the sandboxes of one prefix, through one child process. */
export class Sandboxes implements AsyncDisposable {
  /** The state folder. */
  readonly root: string;
  readonly #options: SandboxesOptions;
  readonly #prefix: string;
  readonly #selfStop: boolean;
  readonly #images: Map<string, string>;
  readonly #deadlines: Deadlines;
  readonly #connection: Connection;
  readonly #activities = new Map<string, Activity>();
  #timer?: NodeJS.Timeout;
  #period = Infinity;

  constructor(options: SandboxesOptions = {}) {
    checkOptions("Sandboxes", options, INSTANCE);
    checkOptions("hardening", options.hardening ?? {}, HARDENING);
    if (options.hardening?.noNewPrivileges === false && options.hardening.dropCapabilities !== false) {
      throw new SandboxError("unsupported", "noNewPrivileges: false needs dropCapabilities: false too");
    }
    this.root = resolve(options.root ?? defaultRoot());
    this.#options = options;
    this.#prefix = checkName("prefix", options.prefix ?? "nsbx");
    this.#selfStop = options.selfStop ?? true;
    this.#images = new Map(Object.entries({ ...DEFAULT_IMAGES, ...options.images }));
    this.#deadlines = deadlinesOf(options, DEFAULT_DEADLINES);
    this.#connection = new Connection(options.binary ?? "nativesandbox", this.root);
    this.#scheduleSweeps(this.#deadlines);
  }

  /** Reuses the sandbox of this name if it meets or exceeds the spec, and otherwise rebuilds it. */
  async create(name: string, spec: SandboxSpec = {}): Promise<Sandbox> {
    checkOptions("create", spec, SPEC);
    const address = this.#address(name);
    const params: wire.CreateParams = {
      ...address,
      ...settingsOf({ ...spec, shmSize: spec.shmSize ?? RUNTIME_DEFAULTS[spec.runtime ?? ""]?.shmSize }),
      ...this.#hardening(),
      ...this.#ownLifetimes(spec),
      image: imageFor(spec, this.#images),
      from: spec.from,
      diskBytes: toBytes(spec.disk),
      replace: spec.replace,
    };
    return this.#make(name, spec, () => this.#connection.call("create", params));
  }

  /** A fork has its parent's hardening and deadlines, so none of the instance's are sent. */
  async #fork(parent: wire.Target, name: string, spec: ForkSpec): Promise<Sandbox> {
    checkOptions("fork", spec, FORK);
    const params: wire.ForkParams = {
      ...this.#address(name),
      ...settingsOf(spec),
      ...(this.#selfStop && { idleTimeoutMs: spec.idleTimeoutMs, maxLifetimeMs: spec.maxLifetimeMs }),
      parent,
      diskBytes: toBytes(spec.disk),
      replace: spec.replace,
    };
    return this.#make(name, spec, () => this.#connection.call("fork", params));
  }

  async #make(name: string, spec: SandboxSpec, call: () => Promise<wire.CreateResult>): Promise<Sandbox> {
    const activity = this.#activityOf(name);
    const created = await activity.during(call);
    const isNew = created.action === "created" || spec.replace === true;
    if (isNew) activity.deadlines = undefined;
    this.#keepDeadlines(activity, spec);
    return new Sandbox(name, workspaceOf(this.root, created.name), {
      created,
      address: this.#address(name),
      isNew,
      activity,
      connection: this.#connection,
      selfStop: this.#selfStop,
      keepDeadlines: (changed) => this.#keepDeadlines(activity, changed),
      fork: (parent, forkName, forkSpec) => this.#fork(parent, forkName, forkSpec),
    });
  }

  /** Runs a module in a V8 isolate, inside a throwaway sandbox that holds nothing else. */
  runJs(source: JsSource, options: JsOptions = {}): Promise<ExecResult> {
    return runScript(this.#connection, {}, source, options);
  }

  /** The sandboxes of this prefix, in any state. */
  async list(): Promise<SandboxInfo[]> {
    const all = await this.#connection.call("list", {});
    const infos: SandboxInfo[] = [];
    for (const listed of all) {
      const [prefix, name] = listed.owner?.split("/") ?? [];
      if (prefix !== this.#prefix || name === undefined || listed.state === "damaged") continue;
      const known = this.#activities.get(name)?.deadlines;
      infos.push({
        name,
        id: listed.id,
        state: listed.state === "stopped" ? "exited" : listed.state,
        image: listed.image,
        createdAt: new Date(listed.createdAt),
        idleTimeoutMs: listed.idleTimeoutMs || (known?.idleTimeoutMs ?? null),
        maxLifetimeMs: listed.maxLifetimeMs || (known?.maxLifetimeMs ?? null),
        stopGraceMs: known?.stopGraceMs ?? null,
        limits: listed.limits,
        labels: listed.labels ?? {},
      });
    }
    return infos.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Removes a sandbox and its workspace, and says whether there was one. */
  async remove(name: string): Promise<boolean> {
    const existed = await unlessGone(this.#connection.call("remove", this.#address(name)));
    this.#activities.delete(name);
    return existed;
  }

  /** Removes every sandbox of this prefix, and says how many there were. */
  async removeAll(): Promise<number> {
    return (await this.#each(({ name }) => this.remove(name))).length;
  }

  /** The snapshots, newest first. Like images, they belong to the state folder and to no prefix. */
  async snapshots(): Promise<SnapshotInfo[]> {
    return (await this.#connection.call("snapshots", {})).map(snapshotOf);
  }

  /** Removes a snapshot, and says whether there was one. What was made from it keeps its files. */
  removeSnapshot(snapshot: string): Promise<boolean> {
    return unlessGone(this.#connection.call("removeSnapshot", { snapshot }));
  }

  /** Stops the sandboxes that have had no process, and no call from anyone, for their idle timeout as of `now`. */
  stopIdle(now = Date.now()): Promise<string[]> {
    const ahead = now - Date.now();
    return this.#each(({ name, id, state, idleTimeoutMs }) => {
      if (state !== "running" || this.#activityOf(name).inFlight > 0 || !idleTimeoutMs) return false;
      const idleMs = Math.max(0, idleTimeoutMs - ahead);
      return unlessGone(this.#connection.call("stopIfIdle", { ...this.#address(name), id, idleMs }));
    });
  }

  /** Retires the sandboxes that are past their lifetime as of `now`, and have no process. Their files stay. */
  retireExpired(now = Date.now()): Promise<string[]> {
    return this.#each(({ name, id, createdAt, maxLifetimeMs }) => {
      const age = now - createdAt.getTime();
      if (this.#activityOf(name).inFlight > 0 || !maxLifetimeMs || age < maxLifetimeMs) return false;
      return unlessGone(this.#connection.call("retire", { ...this.#address(name), id }));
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
    return this.#connection.call("version", {});
  }

  /** Makes and removes a sandbox, to prove that this host enforces limits. It never throws. */
  async check(): Promise<{ ok: boolean; engine?: string; problem?: string }> {
    let engine: string | undefined;
    try {
      engine = await this.ping();
      await this.#connection.call("check", {});
      return { ok: true, engine };
    } catch (error) {
      return { ok: false, engine, problem: (error as Error).message };
    }
  }

  /** Where a sandbox's workspace is on the host, whether or not it exists. */
  workspaceDir(name: string): string {
    return locateWorkspace(this.root, this.#address(name));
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

  #address(name: string): Address {
    return addressOf(this.#prefix, name);
  }

  /** The settings that the instance's `hardening` names. */
  #hardening(): wire.CreateParams {
    const { readOnlyRoot: readOnly, dropCapabilities, noNewPrivileges } = this.#options.hardening ?? {};
    if (dropCapabilities === undefined && noNewPrivileges === undefined) return { readOnly };
    if (dropCapabilities !== false) return { readOnly, capDrop: ["ALL"] };
    // To drop all and add all back leaves only no-new-privileges.
    return noNewPrivileges ? { readOnly, capDrop: ["ALL"], capAdd: ["ALL"] } : { readOnly, capDrop: [] };
  }

  /** The lifetimes that the sandbox is to keep itself. The built-in ones are only for a new sandbox. */
  #ownLifetimes(spec: Lifetimes): wire.CreateParams {
    if (!this.#selfStop) return {};
    return {
      idleTimeoutMs: spec.idleTimeoutMs ?? this.#options.idleTimeoutMs,
      maxLifetimeMs: spec.maxLifetimeMs ?? this.#options.maxLifetimeMs,
      defaults: { idleTimeoutMs: DEFAULT_DEADLINES.idleTimeoutMs, maxLifetimeMs: DEFAULT_DEADLINES.maxLifetimeMs },
    };
  }

  #keepDeadlines(activity: Activity, changed: Lifetimes): void {
    const deadlines = deadlinesOf(changed, activity.deadlines ?? this.#deadlines);
    this.#scheduleSweeps(deadlines);
    // With selfStop they are stored with the sandbox, where another program may change them.
    activity.deadlines = this.#selfStop ? { ...deadlines, idleTimeoutMs: 0, maxLifetimeMs: 0 } : deadlines;
  }

  #activityOf(name: string): Activity {
    const activity = this.#activities.get(name) ?? new Activity();
    this.#activities.set(name, activity);
    return activity;
  }

  /** Names the sandboxes for which `act` returned true. */
  async #each(act: (info: SandboxInfo) => boolean | Promise<boolean>): Promise<string[]> {
    const infos = await this.list();
    const acted: string[] = [];
    for (const info of infos) {
      if (await act(info)) acted.push(info.name);
    }
    return acted;
  }

  #scheduleSweeps(deadlines: Deadlines): void {
    const period = sweepPeriod(deadlines);
    if (this.#options.housekeeping === false || !(period < this.#period)) return;
    clearInterval(this.#timer);
    this.#period = period;
    // A failed sweep is tried again at the next tick, and the calls that matter report the same cause.
    this.#timer = setInterval(() => this.sweep().catch(() => {}), period).unref();
  }
}
