// The working directory, which is the isolate's.
import { op } from "../core/ops";

const realpath = op<(path: string) => string>("fs.realpath");
const readdir = op<(path: string) => unknown>("fs.readdir");

let current = "/";

export const cwd = (): string => current;

/** The VFS folds "." and "..", so a relative path needs only its start. */
export const absolute = (path: string): string =>
  path.startsWith("/") || path.startsWith("\\") ? path : `${current}/${path}`;

export function changeDirectory(path: string): void {
  readdir(absolute(path)); // fails for anything but a folder
  current = realpath(absolute(path));
}
