import type { Input } from "./input.js";
import type { Mebibytes } from "./units.js";
import type * as wire from "./wire.js";

export interface Lifetimes {
  /** Stop the sandbox once it has been idle this long. Default 300000; 0 means never. */
  idleTimeoutMs?: number;
  /** Retire it this long after it was built. Its files stay. Default 3600000; 0 means never. */
  maxLifetimeMs?: number;
  /** How long a stop waits between SIGTERM and SIGKILL. Default 10000. */
  stopGraceMs?: number;
}

export interface SandboxesOptions extends Lifetimes {
  /** The state folder. Default: the command line's, so that `nativesandbox ls` shows these sandboxes. */
  root?: string;
  /** The nativesandbox program. Default: the one on PATH. */
  binary?: string;
  /** Starts the names of its sandboxes. An instance sees, reuses and removes only its own. Default `"nsbx"`. */
  prefix?: string;
  /** Runtime names and their images, laid over `DEFAULT_IMAGES`. */
  images?: Record<string, string>;
  /** Call `sweep` on a timer. Default true. */
  housekeeping?: boolean;
  /** Have each sandbox keep its own deadlines, even after this process ends. Default true. */
  selfStop?: boolean;
  hardening?: {
    /** `false` gives root its capabilities, which `useradd`, `sudo` and many packages need. Default true. */
    dropCapabilities?: boolean;
    /** Turn off `sudo` and other set-id programs. It follows `dropCapabilities`, and is always on with that. */
    noNewPrivileges?: boolean;
    /** Leave only /workspace and /tmp writable. Default false. */
    readOnlyRoot?: boolean;
  };
}

/** What `update` changes. An omitted field keeps what the sandbox has. */
export interface SandboxChanges extends Lifetimes {
  /** Default `MiB(512)`, with no swap. */
  memory?: Mebibytes;
  /** Default 1; 0.5 is half a core. */
  cpus?: number;
  /** Processes and threads. Default 512. */
  pids?: number;
  /** The size of /dev/shm. Default `MiB(64)`. */
  shmSize?: Mebibytes;
  /** Default `"bridge"`, which reaches the public internet. `"none"` has only a loopback of its own. */
  network?: wire.Network;
  /** The private ranges that `"bridge"` may reach, in CIDR form. Default: none. An empty list closes them all. */
  allowPrivateNet?: string[];
  /**
   * All that `"bridge"` may reach: names, `*.domain`, addresses and ranges, each with an optional `:port`.
   * An empty list closes all. Default: `["*"]`, which is every public host.
   */
  allowHosts?: string[];
  /** By the variable in which commands find a placeholder. They replace all that the sandbox has. */
  secrets?: Record<string, BoundSecret>;
  /** Each is `"[ADDRESS:]HOSTPORT:PORT"`, on 127.0.0.1 by default. For a bare port, `ports()` tells the host's. */
  publish?: (string | number)[];
  /** Variables for every later command. The sandbox keeps its others, and null takes one away. */
  env?: Record<string, string | null>;
  /** For finding it in `list`. The sandbox keeps its others, and null takes one away. */
  labels?: Record<string, string | null>;
}

/** An omitted field keeps what the sandbox has. The defaults are for a new one. */
export interface SandboxSpec extends SandboxChanges {
  /** A key of the `images` option or of `DEFAULT_IMAGES`. Default: the host's /usr, with nothing to download. */
  runtime?: string;
  /** A registry reference, `oci:PATH[:TAG]` or `docker-archive:PATH`. It beats `runtime`. */
  image?: string;
  /** A snapshot to start from, in place of an image. A sandbox that started from it is reused as it is. */
  from?: string;
  /** Variables for every command. The sandbox keeps its others. */
  env?: Record<string, string>;
  /** For finding it in `list`. The sandbox keeps its others, and is not rebuilt for one. */
  labels?: Record<string, string>;
  /** Caps the sandbox's files. Default: no cap. */
  disk?: Mebibytes;
  /** Discard the sandbox of this name first, workspace included. */
  replace?: boolean;
}

/** What a fork has in place of its parent's settings. `env` is laid over its parent's variables. */
export type ForkSpec = Omit<SandboxSpec, "runtime" | "image" | "from">;

export interface SnapshotOptions {
  /** For finding it in `snapshots`. */
  labels?: Record<string, string>;
  /** Take the name of another snapshot, and remove that one. */
  replace?: boolean;
}

export interface SnapshotInfo extends Omit<wire.SnapshotInfo, "createdAt"> {
  createdAt: Date;
  labels: Record<string, string>;
}

/** The limits in force, which may exceed those asked for. */
export type Limits = wire.Limits;

export interface SandboxInfo {
  name: string;
  id: string;
  /** `exited` starts again at the next command. `expired` and `dead` are rebuilt by the next `create`. */
  state: "running" | "paused" | "exited" | "expired" | "dead";
  image: string;
  createdAt: Date;
  /** Null if neither the sandbox nor this process holds it. */
  idleTimeoutMs: number | null;
  maxLifetimeMs: number | null;
  stopGraceMs: number | null;
  limits: Limits;
  labels: Record<string, string>;
}

/** A value that goes into the headers of HTTPS requests to some hosts, and that the sandbox never holds. */
export interface BoundSecret {
  value: string;
  hosts: string[];
}

/** A port of the sandbox, and where the host has it. */
export type PublishedPort = wire.Port;

export interface Frame {
  kind: wire.FrameKind;
  data: Buffer;
}

export interface RunOptions {
  /** For this run only. */
  env?: Record<string, string>;
  /** By the wall clock; 0 means none. Default: none for a command, 60000 for a script. */
  timeoutMs?: number;
  /** Ends the run and all that it started. */
  signal?: AbortSignal;
  /** Gets all output as it arrives. If it throws, the run is ended and the call rejects. */
  onFrame?: (frame: Frame) => void;
  /** How much of each stream the result holds. Default `MiB(16)`, at most `MiB(256)`. */
  maxOutput?: Mebibytes;
}

export interface ExecOptions extends RunOptions {
  /** Its standard input. By default that is empty. */
  stdin?: Input;
  /** Run it on a terminal, whose output is `stdout`. `stdin` is typed on it, and then Ctrl-D. */
  terminal?: TerminalSize;
  /** Default /workspace, which a relative one is beneath. */
  cwd?: string;
  /** USER[:GROUP], each a name in the sandbox or a number. Default the image's USER, or root. */
  user?: string;
}

/** TypeScript or JavaScript as text, which can import only built-in modules, or a module on the host. */
export type JsSource = string | { file: string; sourceRoot?: string };

export interface JsOptions extends RunOptions {
  /** `process.argv`, from its third element. */
  args?: string[];
  /** Default `MiB(128)`; 0 leaves only the sandbox's memory limit. */
  heap?: Mebibytes;
  /** Default 50000; 0 means no limit. */
  cpuTimeMs?: number;
  /** Private ranges that `fetch` may reach, in CIDR form. Default: none. */
  allowPrivateNet?: string[];
}

/** How a command or a script ended. */
export type Reason = wire.Reason;

/** A status other than 0 is a result, not an error. */
export interface ExecResult {
  /** Null after a timeout or an abort; 128+n after signal n. */
  code: number | null;
  stdout: string;
  stderr: string;
  timedOut: boolean;
  reason: Reason;
  /** The signal that ended it, such as `"SIGKILL"`. */
  signal?: string;
  /** Names the limit that ended a script. */
  message?: string;
  /** The kernel refused it a process or a thread. */
  pidsLimitHit: boolean;
  /** The kernel killed one of its processes for memory. */
  oomKilled: boolean;
  /** The stream was longer than `maxOutput`. */
  stdoutTruncated: boolean;
  stderrTruncated: boolean;
  durationMs: number;
  cpuTimeMs: number;
  peakMemoryBytes: number;
}

/** How a background process ended. */
export type Ending = Omit<ExecResult, keyof Streams>;

export type Streams = Pick<ExecResult, "stdout" | "stderr" | "stdoutTruncated" | "stderrTruncated">;

/** In characters. */
export type TerminalSize = wire.TerminalSize;

export interface SpawnOptions extends Pick<ExecOptions, "env" | "cwd" | "user" | "timeoutMs"> {
  /** Keep its standard input open, for `write`. By default it is empty. */
  stdin?: boolean;
  /** Give it a terminal, which takes `write` and whose output is `stdout`. */
  terminal?: TerminalSize;
}

export interface ProcessInfo {
  id: string;
  /** Inside the sandbox. */
  pid: number;
  args: string[];
  running: boolean;
  terminal: boolean;
  takesInput: boolean;
  startedAt: Date;
  /** All that it has written, and how much of the start of that is no longer kept. */
  outputBytes: number;
  droppedBytes: number;
  ending?: Ending;
}

export interface LogsOptions extends Pick<RunOptions, "maxOutput"> {
  /** The `nextOffset` of an earlier call, to get only what is new. */
  offset?: number;
  /** Go on until the process ends. */
  follow?: boolean;
  /** Ends the reading, which gives what it has. The process runs on. */
  signal?: AbortSignal;
  /** Gets all output as it arrives. If it throws, the call rejects. */
  onFrame?: (frame: Frame) => void;
}

export interface Logs extends Streams {
  nextOffset: number;
  /** Output that was asked for and is no longer kept. */
  droppedBytes: number;
  /** Absent if it still ran. */
  ending?: Ending;
}

export interface WaitOptions {
  signal?: AbortSignal;
}
