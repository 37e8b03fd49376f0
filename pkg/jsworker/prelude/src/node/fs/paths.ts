// The calls that take a path.
import { op } from "../../core/ops";
import { encodeUtf8 } from "../../web/encoding";
import { bytesOf, encoded } from "../buffer";
import { findCodec, utf8 } from "../codecs";
import { checkInteger, notImplemented } from "../errors";
import { creationMode, type Options, pathText, toFlags, toMode, toOptions, toPath, toTime } from "./arguments";
import { constants } from "./constants";
import { descriptorCalls, readBytes, writeBytes } from "./descriptors";
import { failure } from "./failures";
import { Dir, Dirent, type StatFields, Stats } from "./stats";

const vfs = {
  readFile: op<(path: string, asText: boolean) => Uint8Array | string>("fs.readFile"),
  put: op<(path: string, data: Uint8Array | string, flags: number, mode: number) => void>("fs.put"),
  stat: op<(path: string, follow: boolean, mayBeMissing?: boolean) => StatFields | undefined>("fs.stat"),
  readdir: op<(path: string) => [name: string, kind: number][]>("fs.readdir"),
  access: op<(path: string, write: boolean) => void>("fs.access"),
  realpath: op<(path: string) => string>("fs.realpath"),
  readlink: op<(path: string) => string>("fs.readlink"),
  mkdir: op<(path: string) => void>("fs.mkdir"),
  mkdirAll: op<(path: string) => string>("fs.mkdirAll"),
  unlink: op<(path: string) => void>("fs.unlink"),
  rmdir: op<(path: string) => void>("fs.rmdir"),
  removeAll: op<(path: string) => void>("fs.removeAll"),
  rename: op<(from: string, to: string) => void>("fs.rename"),
  symlink: op<(target: string, path: string) => void>("fs.symlink"),
  chmod: op<(path: string, mode: number) => void>("fs.chmod"),
  utimes: op<(path: string, follow: boolean, atime: number, mtime: number) => void>("fs.utimes"),
};

const { S_IFMT, S_IFDIR, S_IFLNK } = constants;

const kindOf = (fields: StatFields | undefined): number | undefined => fields && fields[0] & S_IFMT;
const nameIn = ({ encoding }: Options, name: string): unknown =>
  encoding ? encoded(encodeUtf8(name), encoding) : name;
const join = (folder: string, name: string): string =>
  folder === "" || folder.endsWith("/") ? folder + name : `${folder}/${name}`;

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
  if (typeof file === "number") return encoded(readBytes(file), encoding);
  if (flag !== "r") return encoded(withOpen(file, flag, readBytes), encoding);
  const content = vfs.readFile(toPath(file), findCodec(encoding) === utf8);
  return typeof content === "string" ? content : encoded(content, encoding);
}

function writer(defaultFlag: string): (file: unknown, data: unknown, options?: unknown) => void {
  return (file, data, options) => {
    const { encoding, flag, mode } = toOptions(options);
    if (typeof file === "number") return void writeBytes(file, bytesOf(data, encoding));
    const content = typeof data === "string" && !encoding ? data : bytesOf(data, encoding);
    vfs.put(toPath(file), content, toFlags(flag ?? defaultFlag), creationMode(mode));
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
  const [root, shownRoot] = [toPath(path), pathText(path)];
  const found: unknown[] = [];
  const folders = [""];
  for (const folder of folders) {
    for (const [name, kind] of vfs.readdir(join(root, folder))) {
      const parentPath = folder ? join(shownRoot, folder) : shownRoot;
      found.push(
        options.withFileTypes
          ? new Dirent(nameIn(options, name), parentPath, kind)
          : nameIn(options, join(folder, name)),
      );
      if (options.recursive && kind === S_IFDIR) folders.push(join(folder, name));
    }
  }
  return found;
}

function mkdir(path: unknown, options?: unknown): string | undefined {
  const { recursive, mode } = typeof options === "object" ? toOptions(options) : { recursive: false, mode: options };
  const target = toPath(path);
  const perm = creationMode(mode ?? 0o777);
  const first = recursive ? vfs.mkdirAll(target) : (vfs.mkdir(target), target);
  if (first && mode !== undefined) vfs.chmod(target, perm);
  return (recursive && first) || undefined;
}

function mkdtemp(prefix: unknown, options?: unknown): unknown {
  for (;;) {
    const path = pathText(prefix) + Math.random().toString(36).slice(2, 8).padEnd(6, "0");
    if (vfs.stat(toPath(path), false, true)) continue;
    mkdir(path, 0o700);
    return nameIn(toOptions(options), path);
  }
}

function rm(path: unknown, options?: unknown): void {
  const { force, recursive } = toOptions(options);
  const target = toPath(path);
  const kind = kindOf(vfs.stat(target, false, force));
  if (kind === undefined) return;
  if (kind === S_IFDIR && !recursive) {
    throw failure("EISDIR", vfs.realpath(target), "path is a directory; pass { recursive: true }", "ERR_FS_EISDIR");
  }
  vfs.removeAll(target);
}

function copyFile(from: unknown, to: unknown, mode: unknown = 0): void {
  const exclusive = checkInteger(mode ?? 0, "mode", 0, 7) & constants.COPYFILE_EXCL;
  vfs.put(toPath(to), vfs.readFile(toPath(from), false), toFlags(exclusive ? "wx" : "w"), creationMode(undefined));
}

function copyTree(from: string, to: string, options: Options): void {
  const wanted = options.filter?.(from, to) ?? true;
  if (wanted instanceof Promise) throw notImplemented("fs.cp with an asynchronous filter");
  if (!wanted) return;
  const kind = kindOf(vfs.stat(from, options.dereference === true));
  if (kind === S_IFDIR) {
    if (!options.recursive) {
      throw failure("EISDIR", from, "path is a directory; pass { recursive: true }", "ERR_FS_EISDIR");
    }
    const made = vfs.mkdirAll(to);
    if (join(vfs.realpath(to), "").startsWith(join(vfs.realpath(from), ""))) {
      if (made) vfs.removeAll(made);
      throw failure("EINVAL", to, "a directory cannot be copied into itself", "ERR_FS_CP_EINVAL");
    }
    for (const [name] of vfs.readdir(from)) copyTree(join(from, name), join(to, name), options);
  } else if (options.force === false && vfs.stat(to, false, true)) {
    if (options.errorOnExist) throw failure("EEXIST", to, "file already exists", "ERR_FS_CP_EEXIST");
  } else {
    vfs.mkdirAll(join(to, ".."));
    if (kind !== S_IFLNK) return copyFile(from, to);
    rm(to, { force: true });
    vfs.symlink(vfs.readlink(from), to);
  }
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
  cp: (from: unknown, to: unknown, options?: unknown): void => copyTree(toPath(from), toPath(to), toOptions(options)),
  opendir: (path: unknown, options?: unknown): Dir =>
    new Dir(pathText(path), readdir(path, { ...toOptions(options), withFileTypes: true }) as Dirent[]),
  access: (path: unknown, mode?: unknown): void =>
    vfs.access(toPath(path), (checkInteger(mode ?? 0, "mode", 0, 7) & constants.W_OK) !== 0),
  realpath: (path: unknown, options?: unknown): unknown => nameIn(toOptions(options), vfs.realpath(toPath(path))),
  readlink: (path: unknown, options?: unknown): unknown => nameIn(toOptions(options), vfs.readlink(toPath(path))),
  unlink: (path: unknown): void => vfs.unlink(toPath(path)),
  rmdir: (path: unknown, options?: unknown): void =>
    (toOptions(options).recursive ? vfs.removeAll : vfs.rmdir)(toPath(path)),
  rename: (from: unknown, to: unknown): void => vfs.rename(toPath(from), toPath(to)),
  symlink: (target: unknown, path: unknown): void => vfs.symlink(pathText(target), toPath(path)),
  truncate: (path: unknown, length?: unknown): void =>
    withOpen(path, "r+", (fd) => descriptorCalls.ftruncate(fd, length)),
  chmod: (path: unknown, mode: unknown): void => vfs.chmod(toPath(path), toMode(mode)),
  utimes: (path: unknown, atime: unknown, mtime: unknown): void =>
    vfs.utimes(toPath(path), true, toTime(atime), toTime(mtime)),
  lutimes: (path: unknown, atime: unknown, mtime: unknown): void =>
    vfs.utimes(toPath(path), false, toTime(atime), toTime(mtime)),
  // Files have no owner, so these only check the path.
  chown: (path: unknown): void => vfs.access(toPath(path), true),
  lchown: (path: unknown): void => void vfs.stat(toPath(path), false),
  link: refusal("fs.link", "copy the file, or use a symbolic link"),
  statfs: refusal("fs.statfs", "a write past a quota fails with ENOSPC"),
  glob: refusal("fs.glob", "use readdir with { recursive: true }"),
};

/** Makes a call that the VFS does not support. */
export function refusal(api: string, remedy: string): () => never {
  return function unsupportedCall() {
    throw failure("EOPNOTSUPP", "", notImplemented(api, remedy).message);
  };
}
