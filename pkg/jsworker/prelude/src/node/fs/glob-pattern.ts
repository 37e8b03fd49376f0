// Glob patterns, read as Node reads them.
import { GLOBSTAR, Minimatch } from "minimatch";

export { GLOBSTAR };

export function compileGlob(pattern: string, windows = false): Minimatch {
  return new Minimatch(pattern, {
    platform: windows ? "win32" : "linux",
    windowsPathsNoEscape: true,
    nonegate: true,
    nocomment: true,
    optimizationLevel: 2,
  });
}
