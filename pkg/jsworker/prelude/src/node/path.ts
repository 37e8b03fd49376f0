// node:path, for POSIX paths only.
import library from "path-browserify";
import { cwd } from "./cwd";
import { unsupported } from "./errors";

const METHODS = "basename dirname extname format isAbsolute join normalize parse relative resolve toNamespacedPath";
const { resolve, format } = library;

// The library's `relative` calls this `resolve`, so the library's own object is the one to change.
export const posix = Object.assign(library, {
  resolve: (...paths: string[]): string => resolve(cwd(), ...paths),
  format: (parts: { ext?: string }): string =>
    format(parts?.ext && !parts.ext.startsWith(".") ? { ...parts, ext: `.${parts.ext}` } : parts),
  toNamespacedPath: (path: string): string => path,
  win32: { sep: "\\", delimiter: ";", ...unsupported("path.win32", METHODS) },
  ...unsupported("path", "matchesGlob"),
});

export const { sep } = library;
export default posix;
