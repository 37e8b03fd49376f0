// The ops on paths, which must be absolute.
import { op } from "../../core/ops";
import { constants } from "./constants";
import type { StatFields } from "./stats";

export const vfs = {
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
  link: op<(from: string, to: string) => void>("fs.link"),
  symlink: op<(target: string, path: string) => void>("fs.symlink"),
  chmod: op<(path: string, mode: number) => void>("fs.chmod"),
  chown: op<(path: string, follow: boolean, uid: number, gid: number) => void>("fs.chown"),
  utimes: op<(path: string, follow: boolean, atime: number, mtime: number) => void>("fs.utimes"),
  space: op<() => [quota: number, bytes: number, maxEntries: number, entries: number]>("fs.space"),
};

export const kindOf = (fields: StatFields | undefined): number | undefined => fields && fields[0] & constants.S_IFMT;

export const join = (folder: string, name: string): string =>
  folder === "" || folder.endsWith("/") ? folder + name : `${folder}/${name}`;
