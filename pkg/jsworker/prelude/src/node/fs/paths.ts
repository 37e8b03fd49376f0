// The calls that take a path.
import { load } from "../../core/native";
import { bytesOf, encoded } from "../buffer";
import { findCodec, utf8 } from "../codecs";
import { absolute } from "../cwd";
import { checkBoolean, checkInteger, checkObject, checkOneOf, notImplemented } from "../errors";
import {
  creationMode,
  isDescriptor,
  MAX_INT32,
  pathText,
  toFlags,
  toLength,
  toMode,
  toModeBits,
  toOptions,
  toOwner,
  toPath,
  toTime,
} from "./arguments";
import { constants } from "./constants";
import { copyFile } from "./copy";
import { checkData, descriptorCalls, readBytes, writeBytes } from "./descriptors";
import { failure } from "./failures";
import { fromName } from "./names";
import { Dir, Dirent, type StatFields, Stats } from "./stats";
import { join, kindOf, vfs } from "./vfs";
import type * as globUnit from "./glob";

const { S_IFDIR } = constants;
const ANY_EXECUTE = 0o111;
const TMPFS_MAGIC = 0x01021994;
const BLOCK_SIZE = 4096;

function withOpen<T>(path: unknown, flags: unknown, use: (fd: number) => T): T {
  const fd = descriptorCalls.open(path, flags);
  try {
    return use(fd);
  } finally {
    descriptorCalls.close(fd);
  }
}

function readFile(file: unknown, options?: unknown): unknown {
  const { encoding, flag = "r" } = toOptions(options);
  if (isDescriptor(file)) return encoded(readBytes(file), encoding);
  if (flag !== "r") return encoded(withOpen(file, flag, readBytes), encoding);
  const content = vfs.readFile(toPath(file), findCodec(encoding) === utf8);
  return typeof content === "string" ? content : encoded(content, encoding);
}

function writer(defaultFlag: string): (file: unknown, data: unknown, options?: unknown) => void {
  return (file, data, options) => {
    const { encoding, flag, mode, flush } = toOptions(options);
    checkBoolean(flush ?? false, "options.flush");
    checkData(data, "data");
    if (isDescriptor(file)) return void writeBytes(file, bytesOf(data, encoding));
    const content = typeof data === "string" && !encoding ? data : bytesOf(data, encoding);
    vfs.put(toPath(file), content, toFlags(flag || defaultFlag), creationMode(mode));
  };
}

function statter(follow: boolean): (path: unknown, options?: unknown) => Stats | undefined {
  return (path, options) => {
    const { bigint, throwIfNoEntry } = toOptions(options);
    const fields = vfs.stat(toPath(path), follow, throwIfNoEntry === false);
    return fields && new Stats(fields, bigint);
  };
}

function readdir(path: unknown, given?: unknown): unknown[] {
  const options = toOptions(given);
  checkBoolean(options.recursive ?? false, "options.recursive");
  const [root, shownRoot] = [toPath(path), pathText(path)];
  const found: unknown[] = [];
  const folders = [""];
  for (const folder of folders) {
    for (const [name, kind] of vfs.readdir(join(root, folder))) {
      const parentPath = fromName(folder ? join(shownRoot, folder) : shownRoot);
      found.push(
        options.withFileTypes
          ? new Dirent(fromName(name, options.encoding), parentPath, kind)
          : fromName(join(folder, name), options.encoding),
      );
      if (options.recursive && kind === S_IFDIR) folders.push(join(folder, name));
    }
  }
  return found;
}

function mkdir(path: unknown, options?: unknown): unknown {
  const isMode = typeof options === "number" || typeof options === "string";
  const { recursive = false, mode } = isMode ? { mode: options } : toOptions(options || undefined);
  const target = toPath(path);
  const perm = creationMode(mode ?? 0o777);
  if (!checkBoolean(recursive, "options.recursive")) {
    vfs.mkdir(target);
    return vfs.chmod(target, perm);
  }
  const first = vfs.mkdirAll(target);
  if (!first) return undefined;
  for (let made = vfs.realpath(target); made.length >= first.length; made = made.slice(0, made.lastIndexOf("/"))) {
    vfs.chmod(made, perm);
  }
  return fromName(first);
}

function mkdtemp(prefix: unknown, options?: unknown): unknown {
  const { encoding } = toOptions(options);
  for (;;) {
    const name = pathText(prefix, "prefix") + Math.random().toString(36).slice(2, 8).padEnd(6, "0");
    const path = absolute(name);
    if (vfs.stat(path, false, true)) continue;
    vfs.mkdir(path);
    vfs.chmod(path, 0o700);
    return fromName(name, encoding);
  }
}

/** A temporary folder, and what removes it wherever the working directory is by then. */
export function disposableFolder(prefix: unknown, options?: unknown): [path: unknown, remove: () => void] {
  const path = mkdtemp(prefix, options);
  const whole = fromName(toPath(path), "buffer");
  return [path, () => rm(whole, { recursive: true, force: true })];
}

function toRemovalOptions(given: unknown = {}): { force: boolean; recursive: boolean } {
  const options = { force: false, recursive: false, retryDelay: 0, maxRetries: 0, ...checkObject(given, "options") };
  checkBoolean(options.recursive, "options.recursive");
  checkInteger(options.retryDelay, "options.retryDelay", 0, MAX_INT32);
  checkInteger(options.maxRetries, "options.maxRetries", 0, 2 ** 32 - 1);
  checkBoolean(options.force, "options.force");
  return options;
}

function rm(path: unknown, options?: unknown): void {
  const { force, recursive } = toRemovalOptions(options);
  if (force && path === "") return;
  const target = toPath(path);
  const kind = kindOf(vfs.stat(target, false, force));
  if (kind === undefined) return;
  if (kind === S_IFDIR && !recursive) {
    throw failure("EISDIR", vfs.realpath(target), "path is a directory; pass { recursive: true }", "ERR_FS_EISDIR");
  }
  vfs.removeAll(target);
}

function rmdir(path: unknown, options?: unknown): void {
  const target = toPath(path);
  const isTree = toRemovalOptions(options).recursive && kindOf(vfs.stat(target, false, true)) === S_IFDIR;
  (isTree ? vfs.removeAll : vfs.rmdir)(target);
}

function access(path: unknown, mode?: unknown): void {
  const [target, wanted] = [toPath(path), toModeBits(mode)];
  vfs.access(target, (wanted & constants.W_OK) !== 0);
  if (!(wanted & constants.X_OK)) return;
  const fields = vfs.stat(target, true) as StatFields;
  if (kindOf(fields) !== S_IFDIR && !(fields[0] & ANY_EXECUTE)) throw failure("EACCES", target, "permission denied");
}

function opendir(path: unknown, given?: unknown): Dir {
  const options = toOptions(given);
  if (options.bufferSize !== undefined) checkInteger(options.bufferSize, "options.bufferSize", 1, 2 ** 32 - 1);
  const entries = readdir(path, { ...options, withFileTypes: true }) as Dirent[];
  return new Dir(path instanceof Uint8Array ? path : fromName(pathText(path)), entries);
}

function symlink(target: unknown, path: unknown, type?: unknown): void {
  checkOneOf(type, "type", ["dir", "file", "junction", null, undefined]);
  vfs.symlink(pathText(target, "target"), toPath(path));
}

/** Every path has the figures of /tmp, which is all that can fill. */
function statfs(path: unknown, options?: unknown): object {
  vfs.stat(toPath(path), true);
  const [quota, bytes, files, entries] = vfs.space();
  const [blocks, bfree] = [Math.floor(quota / BLOCK_SIZE), Math.floor((quota - bytes) / BLOCK_SIZE)];
  const sizes = { bsize: BLOCK_SIZE, frsize: BLOCK_SIZE, blocks, bfree, bavail: bfree };
  const figures = { type: TMPFS_MAGIC, ...sizes, files, ffree: files - entries };
  if (!toOptions(options).bigint) return figures;
  return Object.fromEntries(Object.entries(figures).map(([name, value]) => [name, BigInt(value)]));
}

function nameReader(read: (path: string) => string): (path: unknown, options?: unknown) => unknown {
  return (path, options) => {
    const { encoding } = toOptions(options);
    return fromName(read(toPath(path)), encoding);
  };
}

function owner(follow: boolean): (path: unknown, uid: unknown, gid: unknown) => void {
  return (path, uid, gid) => vfs.chown(toPath(path), follow, toOwner(uid, "uid"), toOwner(gid, "gid"));
}

export function exists(path: unknown): boolean {
  try {
    return vfs.stat(toPath(path), true, true) !== undefined;
  } catch {
    return false;
  }
}

export const pathCalls = {
  readFile,
  writeFile: writer("w"),
  appendFile: writer("a"),
  stat: statter(true),
  lstat: statter(false),
  readdir,
  mkdir,
  mkdtemp,
  rm,
  copyFile,
  opendir,
  access,
  realpath: nameReader(vfs.realpath),
  readlink: nameReader(vfs.readlink),
  unlink: (path: unknown): void => vfs.unlink(toPath(path)),
  rmdir,
  rename: (from: unknown, to: unknown): void => vfs.rename(toPath(from, "oldPath"), toPath(to, "newPath")),
  link: (from: unknown, to: unknown): void => vfs.link(toPath(from, "existingPath"), toPath(to, "newPath")),
  symlink,
  truncate(path: unknown, given?: unknown): void {
    const length = toLength(given);
    withOpen(path, "r+", (fd) => descriptorCalls.ftruncate(fd, length));
  },
  chmod: (path: unknown, mode: unknown): void => vfs.chmod(toPath(path), toMode(mode)),
  utimes: (path: unknown, atime: unknown, mtime: unknown): void =>
    vfs.utimes(toPath(path), true, toTime(atime), toTime(mtime)),
  lutimes: (path: unknown, atime: unknown, mtime: unknown): void =>
    vfs.utimes(toPath(path), false, toTime(atime), toTime(mtime)),
  chown: owner(true),
  lchown: owner(false),
  statfs,
  glob: (patterns: unknown, options?: unknown): unknown[] =>
    load<typeof globUnit>("node/fs/glob").glob(patterns, options),
};

/** Makes a call that the VFS does not support. */
export function refusal(api: string, remedy: string): () => never {
  return function unsupportedCall() {
    throw failure("EOPNOTSUPP", "", notImplemented(api, remedy).message);
  };
}
