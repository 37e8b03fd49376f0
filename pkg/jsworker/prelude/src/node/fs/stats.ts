// What describes a file: Stats, Dirent and Dir.
import { coded, missingArguments } from "../errors";
import { ASYNC_DISPOSE, DISPOSE, withCallback } from "../later";
import { constants } from "./constants";

export type StatFields = [
  mode: number,
  ino: number,
  size: number,
  atime: number,
  mtime: number,
  ctime: number,
  birthtime: number,
  links: number,
  uid: number,
  gid: number,
];

class Typed {
  readonly #kind: number;

  constructor(mode: number) {
    this.#kind = mode & constants.S_IFMT;
  }

  isFile(): boolean {
    return this.#kind === constants.S_IFREG;
  }
  isDirectory(): boolean {
    return this.#kind === constants.S_IFDIR;
  }
  isSymbolicLink(): boolean {
    return this.#kind === constants.S_IFLNK;
  }
  isCharacterDevice(): boolean {
    return this.#kind === constants.S_IFCHR;
  }
  isBlockDevice(): boolean {
    return false;
  }
  isFIFO(): boolean {
    return false;
  }
  isSocket(): boolean {
    return false;
  }
}

export class Stats extends Typed {
  constructor([mode, ino, size, atimeMs, mtimeMs, ctimeMs, birthtimeMs, nlink, uid, gid]: StatFields, bigint = false) {
    super(mode);
    const times = { atimeMs, mtimeMs, ctimeMs, birthtimeMs };
    const numbers = {
      dev: 1,
      mode,
      nlink,
      uid,
      gid,
      rdev: 0,
      blksize: 4096,
      ino,
      size,
      blocks: Math.ceil(size / 512),
      ...times,
    };
    const self = this as unknown as Record<string, unknown>;
    for (const [name, value] of Object.entries(numbers)) self[name] = bigint ? BigInt(value) : value;
    for (const [name, ms] of Object.entries(times)) {
      self[name.slice(0, -2)] = new Date(ms);
      if (bigint) self[`${name.slice(0, -2)}Ns`] = BigInt(ms) * 1_000_000n;
    }
  }
}

export class Dirent extends Typed {
  constructor(
    readonly name: unknown,
    readonly parentPath: unknown,
    mode: number,
  ) {
    super(mode);
  }
}

/** A folder's entries as they were when it was opened. */
export class Dir {
  #entries: Iterator<Dirent, undefined> | undefined;
  readonly #path: unknown;

  constructor(path: unknown, entries: Dirent[]) {
    if (!entries) throw missingArguments("handle");
    this.#path = path;
    this.#entries = entries.values();
  }

  get path(): unknown {
    return this.#path;
  }

  readSync(): Dirent | null {
    return this.#open().next().value ?? null;
  }

  closeSync(): void {
    this.#open();
    this.#entries = undefined;
  }

  read(callback?: unknown): Promise<Dirent | null> | void {
    if (callback === undefined) return (async () => this.readSync())();
    this.#open();
    withCallback(() => this.readSync())(callback);
  }

  close(callback?: unknown): Promise<void> | void {
    if (callback === undefined) return (async () => this.closeSync())();
    withCallback(() => this.closeSync())(callback);
  }

  #open(): Iterator<Dirent, undefined> {
    if (!this.#entries) throw coded("ERR_DIR_CLOSED", "Directory handle was closed");
    return this.#entries;
  }

  [DISPOSE](): void {
    this.#entries = undefined;
  }

  async [ASYNC_DISPOSE](): Promise<void> {
    this.#entries = undefined;
  }

  entries(): AsyncGenerator<Dirent> {
    return this[Symbol.asyncIterator]();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Dirent> {
    try {
      for (let entry; (entry = this.readSync());) yield entry;
    } finally {
      this.#entries = undefined;
    }
  }
}
