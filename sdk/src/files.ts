import { PassThrough } from "node:stream";
import type { Connection } from "./connection.js";
import { SandboxError } from "./errors.js";
import type { Input } from "./input.js";
import { checkOptions } from "./options.js";
import type * as wire from "./wire.js";

/** How many frames of a stream may be on their way, or waiting for a slow reader. */
const FRAMES_AHEAD = 8;

export interface FileInfo extends Omit<wire.FileInfo, "type" | "modifiedAt"> {
  type: "file" | "directory" | "symlink" | "other";
  modifiedAt: Date;
}

export interface FileChange {
  /** Relative to the watched folder. */
  name: string;
  /** A move is a `rename` of the old name and a `create` of the new one. */
  kind: "create" | "write" | "remove" | "rename" | "attributes";
}

export interface MakeOptions {
  /** Who owns what is made, as `USER[:GROUP]`. Default: whom commands run as. A replaced file keeps its owner. */
  user?: string;
}

export interface WatchOptions {
  /** Take in the folders beneath, and new ones as they come. */
  recursive?: boolean;
  /** Ends the changes, as leaving the loop over them does. */
  signal?: AbortSignal;
}

/**
 * All of a sandbox's files. A path means what it does to a command: a relative one is beneath /workspace, and no
 * link or `..` leads out of the sandbox. The calls have the rights of its root, and need no program in it.
 */
export class Files {
  readonly #connection: Connection;
  readonly #target: wire.Target;

  constructor(connection: Connection, target: wire.Target) {
    this.#connection = connection;
    this.#target = target;
  }

  /** Reads a file of up to 256 MiB. */
  async read(path: string): Promise<Buffer> {
    const chunks: Buffer[] = [];
    await this.#connection.call("readFile", this.#at(path), { onFrame: ({ data }) => chunks.push(data) });
    return Buffer.concat(chunks);
  }

  /** Reads a file of any size, no faster than its pieces are taken. */
  readStream(path: string): AsyncGenerator<Buffer, void> {
    return this.#paced("readStream", this.#at(path));
  }

  /** Writes a file of any size, and makes the folders above it. If a stream fails, the file stays as it was. */
  async write(path: string, data: Input, options: MakeOptions = {}): Promise<void> {
    checkOptions("write", options, { user: true });
    if (data === undefined) throw new SandboxError("refused", `write takes the data for ${path}; pass "" for none`);
    await this.#connection.call("writeStream", { ...this.#at(path), ...options }, { input: data });
  }

  /** Describes a link itself, and not what it leads to. */
  async stat(path: string): Promise<FileInfo> {
    return infoOf(await this.#connection.call("stat", this.#at(path)));
  }

  async exists(path: string): Promise<boolean> {
    try {
      await this.stat(path);
      return true;
    } catch (error) {
      if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return false;
      throw error;
    }
  }

  /** Describes what a folder holds, depth first and in order of name. The default depth of 1 gives its own entries. */
  async list(path: string, options: { depth?: number } = {}): Promise<FileInfo[]> {
    checkOptions("list", options, { depth: true });
    return (await this.#connection.call("listFiles", { ...this.#at(path), depth: options.depth ?? 1 })).map(infoOf);
  }

  /** Makes a folder and those above it, unless it exists. */
  async mkdir(path: string, options: MakeOptions = {}): Promise<void> {
    checkOptions("mkdir", options, { user: true });
    await this.#connection.call("mkdir", { ...this.#at(path), ...options });
  }

  /** Moves a file or a tree to exactly this name, and makes the folders above it. */
  async rename(path: string, newPath: string): Promise<void> {
    await this.#connection.call("rename", { ...this.#at(path), newPath });
  }

  /** Removes a file, a link or an empty folder. With `recursive` it is `rm -rf`. */
  async remove(path: string, options: { recursive?: boolean } = {}): Promise<void> {
    checkOptions("remove", options, { recursive: true });
    await this.#connection.call("removeFile", { ...this.#at(path), ...options });
  }

  /** Gives a file to `USER[:GROUP]`, each a name or a number. */
  async chown(path: string, user: string): Promise<void> {
    await this.#connection.call("chown", { ...this.#at(path), user });
  }

  /** Sets the permission bits, such as `0o755`. */
  async chmod(path: string, mode: number): Promise<void> {
    await this.#connection.call("chmod", { ...this.#at(path), mode });
  }

  /** Resolves once no later change in the folder can be missed. The watch keeps this program alive until it ends. */
  async watch(path: string, options: WatchOptions = {}): Promise<AsyncIterableIterator<FileChange>> {
    checkOptions("watch", options, { recursive: true, signal: true });
    const frames = this.#paced("watch", { ...this.#at(path), recursive: options.recursive }, options.signal);
    await frames.next();
    const changes: AsyncIterableIterator<FileChange> = {
      async next() {
        const frame = await frames.next();
        return frame.done ? frame : { value: JSON.parse(frame.value.toString()) };
      },
      async return() {
        await frames.return();
        return { done: true, value: undefined };
      },
      [Symbol.asyncIterator]: () => changes,
    };
    return changes;
  }

  #at(path: string): wire.PathParams {
    return { ...this.#target, path };
  }

  /** Makes a call that sends one frame for each byte that it is fed. */
  async *#paced(
    method: "readStream" | "watch",
    params: wire.WatchParams,
    signal?: AbortSignal,
  ): AsyncGenerator<Buffer, void> {
    signal?.throwIfAborted();
    const demand = new PassThrough();
    const frames = new PassThrough({ objectMode: true });
    const ending = new AbortController();
    const end = (): void => ending.abort();
    signal?.addEventListener("abort", end);
    let failure: { error: unknown } | undefined;
    const call = this.#connection
      .call(method, params, { input: demand, signal: ending.signal, onFrame: ({ data }) => frames.write(data) })
      .catch((error: unknown) => (failure = { error }))
      .finally(() => frames.end());
    try {
      demand.write(Buffer.alloc(FRAMES_AHEAD));
      for await (const frame of frames.iterator({ destroyOnReturn: false })) {
        yield frame;
        demand.write(Buffer.alloc(1));
      }
      if (failure && !signal?.aborted) throw failure.error;
    } finally {
      signal?.removeEventListener("abort", end);
      end();
      await call;
      demand.destroy();
    }
  }
}

function infoOf({ type, modifiedAt, ...others }: wire.FileInfo): FileInfo {
  return { ...others, type: type as FileInfo["type"], modifiedAt: new Date(modifiedAt) };
}
