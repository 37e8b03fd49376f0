// fs.copyFile and fs.cp.
import { load } from "../../core/native";
import { absolute } from "../cwd";
import { checkBoolean, checkFunction, checkObject, coded, describeType } from "../errors";
import { pathText, toFlags, toModeBits, toPath } from "./arguments";
import { constants } from "./constants";
import { failure, named } from "./failures";
import { fromName } from "./names";
import type { StatFields } from "./stats";
import { join, kindOf, vfs } from "./vfs";
import type * as pathUnit from "../path";

const { S_IFDIR, S_IFLNK, COPYFILE_EXCL, COPYFILE_FICLONE_FORCE } = constants;
const PERMISSIONS = 0o7777;
const SWITCHES = {
  dereference: false,
  errorOnExist: false,
  force: true,
  preserveTimestamps: false,
  recursive: false,
  verbatimSymlinks: false,
};

type Options = typeof SWITCHES & { mode: number; filter?(from: unknown, to: unknown): unknown };
/** Yields each answer of the filter, and is given it back settled. */
type Copying = Generator<unknown, void, unknown>;

const paths = () => load<typeof pathUnit>("node/path").posix;
const isWithin = (inner: string, outer: string): boolean => join(inner, "").startsWith(join(outer, ""));

function copyContent(from: string, to: string, mode: number): void {
  const source = vfs.stat(from, true) as StatFields;
  if (mode & COPYFILE_FICLONE_FORCE) throw failure("EOPNOTSUPP", to, "files cannot be cloned", "ENOTSUP");
  vfs.put(to, vfs.readFile(from, false), toFlags(mode & COPYFILE_EXCL ? "wx" : "w"), source[0] & PERMISSIONS);
  if (kindOf(vfs.stat(to, true)) === constants.S_IFREG) vfs.chmod(to, source[0] & PERMISSIONS);
}

export function copyFile(from: unknown, to: unknown, mode?: unknown): void {
  copyContent(toPath(from, "src"), toPath(to, "dest"), toModeBits(mode));
}

function toCopyOptions(given: unknown = {}): Options {
  const options = { ...SWITCHES, ...checkObject(given, "options") } as Options;
  for (const name of Object.keys(SWITCHES)) checkBoolean(Reflect.get(options, name), `options.${name}`);
  if (options.dereference && options.verbatimSymlinks) {
    const message = 'Option "dereference" cannot be used in combination with option "verbatimSymlinks"';
    throw coded("ERR_INCOMPATIBLE_OPTION_PAIR", message, TypeError);
  }
  if (options.filter !== undefined) checkFunction(options.filter, "options.filter");
  return { ...options, mode: toModeBits(options.mode) };
}

/** Where a path would really be, once its missing folders are made. */
function destinationOf(path: string): string {
  if (vfs.stat(path, true, true)) return vfs.realpath(path);
  const whole = paths().resolve(path);
  return join(destinationOf(paths().dirname(whole)), paths().basename(whole));
}

function checkPair(from: string, to: string, source: StatFields, target: StatFields | undefined): void {
  const [fromFolder, toFolder] = [kindOf(source) === S_IFDIR, kindOf(target) === S_IFDIR];
  if (target?.[1] === source[1]) throw failure("EINVAL", to, "src and dest cannot be the same", "ERR_FS_CP_EINVAL");
  if (target && fromFolder && !toFolder) {
    throw failure("EISDIR", to, `cannot overwrite a file with the directory ${from}`, "ERR_FS_CP_DIR_TO_NON_DIR");
  }
  if (toFolder && !fromFolder) {
    throw failure("ENOTDIR", to, `cannot overwrite a directory with the file ${from}`, "ERR_FS_CP_NON_DIR_TO_DIR");
  }
  if (fromFolder && isWithin(destinationOf(to), vfs.realpath(from))) {
    throw failure("EINVAL", to, "a directory cannot be copied into itself", "ERR_FS_CP_EINVAL");
  }
}

function copyLink(from: string, to: string, target: StatFields | undefined, options: Options): void {
  const pointee = (link: string): string => paths().resolve(link, "..", vfs.readlink(link));
  const isFolder = (path: string): boolean => kindOf(vfs.stat(path, true, true)) === S_IFDIR;
  if (kindOf(target) === S_IFLNK) {
    if (isFolder(from) && isWithin(pointee(to), pointee(from))) {
      throw failure("EINVAL", to, "a directory cannot be copied into itself", "ERR_FS_CP_EINVAL");
    }
    if (isFolder(to) && isWithin(pointee(from), pointee(to))) {
      throw failure("EINVAL", to, `cannot overwrite it with ${pointee(from)}`, "ERR_FS_CP_SYMLINK_TO_SUBDIRECTORY");
    }
    vfs.unlink(to);
  }
  vfs.symlink(options.verbatimSymlinks ? vfs.readlink(from) : pointee(from), to);
}

function copyOneFile(from: string, to: string, source: StatFields, options: Options): void {
  const target = vfs.stat(to, false, true);
  if (target && !options.force) {
    if (options.errorOnExist) throw failure("EEXIST", to, "file already exists", "ERR_FS_CP_EEXIST");
    return;
  }
  // The name is replaced, and not what it shares. A plain file is written over, so that it survives a full quota.
  const [, , , , , , , links = 0] = target ?? [];
  if (target && (kindOf(target) === S_IFLNK || links > 1 || options.mode & COPYFILE_EXCL)) vfs.unlink(to);
  copyContent(from, to, options.mode);
  const [, , , atime, mtime] = source;
  if (options.preserveTimestamps) vfs.utimes(to, true, atime, mtime);
}

function* copyTree(givenFrom: string, givenTo: string, options: Options): Copying {
  if (options.filter && !(yield options.filter(fromName(givenFrom), fromName(givenTo)))) return;
  const [from, to] = [absolute(givenFrom), absolute(givenTo)];
  const source = vfs.stat(from, options.dereference) as StatFields;
  const target = vfs.stat(to, options.dereference, true);
  checkPair(from, to, source, target);
  if (kindOf(source) === S_IFDIR && !options.recursive) {
    throw failure("EISDIR", from, "path is a directory; pass { recursive: true }", "ERR_FS_EISDIR");
  }
  vfs.mkdirAll(join(to, ".."));
  if (kindOf(source) === S_IFLNK) return copyLink(from, to, target, options);
  if (kindOf(source) !== S_IFDIR) return copyOneFile(from, to, source, options);
  if (!target) {
    vfs.mkdir(to);
    vfs.chmod(to, source[0] & PERMISSIONS);
  }
  for (const [name] of vfs.readdir(from)) {
    yield* copyTree(paths().join(givenFrom, name), paths().join(givenTo, name), options);
  }
}

/** Checks the arguments, and returns what takes the copy one step further. */
function startCopy(from: unknown, to: unknown, given: unknown): (answer?: unknown) => IteratorResult<unknown> {
  const options = toCopyOptions(given);
  const copying = copyTree(pathText(from, "src"), pathText(to, "dest"), options);
  return named("cp", (answer?: unknown) => {
    if (from === "" || to === "") throw failure("ENOENT", "", "no such file or directory");
    return copying.next(answer);
  });
}

export function cpSync(from: unknown, to: unknown, options?: unknown): void {
  const advance = startCopy(from, to, options);
  for (let step = advance(); !step.done; step = advance(step.value)) {
    if (step.value instanceof Promise) {
      const message = `Expected boolean to be returned from the "filter" function but got ${describeType(step.value)}.`;
      throw coded("ERR_INVALID_RETURN_VALUE", message, TypeError);
    }
  }
}

/** It throws at once for a bad argument. */
export function cp(from: unknown, to: unknown, options?: unknown): Promise<void> {
  const advance = startCopy(from, to, options);
  return (async () => {
    let step = advance();
    while (!step.done) step = advance(await step.value);
  })();
}
