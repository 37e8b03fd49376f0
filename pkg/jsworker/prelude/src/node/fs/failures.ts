// The errors of node:fs.
import { captureStackTrace } from "../errors";
import { fromName } from "./names";

interface Failure extends Error {
  code: string;
  errno: number;
  path: string;
  syscall?: string;
}

const ERRNO = { EEXIST: 17, ENOENT: 2, EACCES: 13, ENOTDIR: 20, EISDIR: 21, EINVAL: 22, EOPNOTSUPP: 95 };

/** An error like those of the fs ops, for `named` to complete. */
export function failure(code: keyof typeof ERRNO, path: string, detail: string, shownCode: string = code): Error {
  return Object.assign(new Error(detail), { code: shownCode, errno: ERRNO[code], path });
}

/** Wraps a function so that its failures name the API that the user called. */
export function named<Args extends unknown[], Result>(
  syscall: string,
  run: (...args: Args) => Result,
): (...args: Args) => Result {
  return function call(...args) {
    try {
      return run(...args);
    } catch (error) {
      const { code, errno, path, message, syscall: already } = (error ?? {}) as Failure;
      if (errno === undefined || already !== undefined) throw error;
      const shown = path && (fromName(path) as string);
      const completed = new Error(`${code}: ${syscall}${shown ? ` '${shown}'` : ""}: ${message}`);
      if (code.startsWith("ERR_FS_")) completed.name = "SystemError";
      captureStackTrace(completed, call);
      throw Object.assign(completed, { code, errno, syscall }, shown ? { path: shown } : {});
    }
  };
}
