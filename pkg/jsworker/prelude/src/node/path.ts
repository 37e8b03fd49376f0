// node:path: the library's port of Node's, with Node's errors and our working directory.
import { posix as posixLibrary, win32 as win32Library } from "path-unified";
import { load } from "../core/native";
import { cwd } from "./cwd";
import { checkObject, checkString } from "./errors";
import type * as globUnit from "./fs/glob-pattern";

type Library = typeof posixLibrary | typeof win32Library;

function complete(library: Library, windows: boolean) {
  const taking =
    <Result>(run: (path: string) => Result) =>
    (path: unknown): Result =>
      run(checkString(path, "path"));

  // The library would ask the global `process` for the working directory, so it is never left a relative path.
  function resolve(...paths: unknown[]): string {
    const used: string[] = [];
    for (let i = paths.length - 1; i >= 0; i--) {
      used.unshift(checkString(paths[i], `paths[${i}]`));
      if (!windows && used[0].startsWith("/")) break;
    }
    return library.resolve(cwd(), ...used);
  }

  /** A relative path of Windows must not come out as one that could name a drive. */
  function keepRelative(given: string, normal: string): string {
    if (!windows || /^([\\/]|[a-z]:)/i.test(given)) return normal;
    return /^[a-z]:/i.test(normal) || /:([\\/]|$)/.test(given) ? `.\\${normal}` : normal;
  }

  function join(...given: unknown[]): string {
    const paths = given.map((path) => checkString(path, "path"));
    return keepRelative(windows ? paths.filter(Boolean).join("\\") : "", library.join(...paths));
  }

  const toNamespacedPath = (path: string): string => (windows ? library.toNamespacedPath(path) : path);
  return {
    resolve,
    normalize: taking((path) => keepRelative(path, library.normalize(path))),
    isAbsolute: taking(library.isAbsolute),
    join,
    relative: (from: unknown, to: unknown): string =>
      library.relative(resolve(checkString(from, "from")), resolve(checkString(to, "to"))),
    toNamespacedPath,
    dirname: taking(library.dirname),
    basename(path: unknown, suffix?: string): string {
      if (suffix !== undefined) checkString(suffix, "suffix");
      return library.basename(checkString(path, "path"), suffix as string);
    },
    extname: taking(library.extname),
    format: (parts: unknown): string => library.format(checkObject(parts, "pathObject")),
    parse: taking(library.parse),
    matchesGlob(given: unknown, pattern: unknown): boolean {
      const path = checkString(given, "path");
      const { compileGlob } = load<typeof globUnit>("node/fs/glob-pattern");
      return compileGlob(checkString(pattern, "pattern"), windows).match(path);
    },
    sep: library.sep,
    delimiter: library.delimiter,
    _makeLong: toNamespacedPath,
  };
}

export const posix = complete(posixLibrary, false);
export const win32 = complete(win32Library, true);
for (const flavour of [posix, win32]) Object.assign(flavour, { win32, posix });

export const { sep } = posix;
export default posix;
