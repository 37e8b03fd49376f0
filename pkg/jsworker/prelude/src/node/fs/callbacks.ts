// node:fs: each call in its synchronous and its callback form.
import { load } from "../../core/native";
import { checkFunction, checkObject, checkString } from "../errors";
import { DISPOSE, PROMISIFIED, settleInto, soon, withCallback } from "../later";
import { toSeconds } from "./arguments";
import { constants } from "./constants";
import { cp, cpSync } from "./copy";
import { descriptorCalls, readArguments } from "./descriptors";
import { named } from "./failures";
import { disposableFolder, exists, pathCalls, refusal } from "./paths";
import { Dir, Dirent, Stats } from "./stats";
import type * as blobUnit from "../../web/blob";
import type * as promisesUnit from "./promises";

type Call = (...args: unknown[]) => unknown;

const fs: Record<string, Call> = {};

for (const [name, run] of Object.entries({ ...pathCalls, ...descriptorCalls })) {
  fs[`${name}Sync`] = named(name, run as Call);
  fs[name] = withCallback(fs[`${name}Sync`], undefined, "cb");
  for (const key of [name, `${name}Sync`]) Object.defineProperty(fs[key], "name", { value: key });
}

/** Makes the callback form of a call that passes its buffer back, after the count of bytes. */
function transferring(
  sync: Call,
  countName: string,
  bufferName: string,
  complete = (args: unknown[]): unknown[] => args,
): Call {
  const run = (fd: unknown, ...rest: unknown[]): unknown[] => {
    const args = complete(rest);
    return [sync(fd, ...args), args[0]];
  };
  const promisified = async (fd: unknown, ...rest: unknown[]): Promise<object> => {
    const [count, buffer] = run(fd, ...rest);
    return { [countName]: count, [bufferName]: buffer };
  };
  return Object.assign(
    withCallback(run, (results) => results, "cb"),
    { [PROMISIFIED]: promisified },
  );
}

function cpWithCallback(from: unknown, to: unknown, ...rest: unknown[]): void {
  const callback = checkFunction(rest.pop(), "cb");
  settleInto(cp(from, to, rest[0]), callback, () => []);
}

function mkdtempDisposableSync(prefix: unknown, options?: unknown): object {
  const [path, remove] = named("mkdtemp", disposableFolder)(prefix, options);
  return { path, remove, [DISPOSE]: remove };
}

function openAsBlob(path: unknown, options: unknown = {}): Promise<object> {
  const type = checkString(checkObject(options, "options").type || "", "options.type");
  const { Blob } = load<typeof blobUnit>("web/blob");
  return Promise.resolve(new Blob([fs.readFileSync(path)], { type }));
}

const closeWithCallback = fs.close;
const noStreams = "read or write the whole file, or use fs.open";
const noWatching = "nothing but the function itself changes its files";

for (const name of ["createReadStream", "createWriteStream", "ReadStream", "WriteStream"]) {
  fs[name] = named(name, refusal(`fs.${name}`, noStreams));
}
for (const name of ["watch", "watchFile", "unwatchFile"]) fs[name] = named(name, refusal(`fs.${name}`, noWatching));
for (const name of ["realpath", "realpathSync"]) Object.assign(fs[name], { native: fs[name] });

export default {
  ...fs,
  read: transferring(fs.readSync, "bytesRead", "buffer", readArguments),
  readv: transferring(fs.readvSync, "bytesRead", "buffers"),
  write: transferring(fs.writeSync, "bytesWritten", "buffer"),
  writev: transferring(fs.writevSync, "bytesWritten", "buffers"),
  close: (fd: unknown, callback: unknown = (): void => {}): unknown => closeWithCallback(fd, callback),
  cp: cpWithCallback,
  cpSync,
  mkdtempDisposableSync,
  openAsBlob,
  _toUnixTimestamp: toSeconds,
  existsSync: exists,
  exists: Object.assign((path: unknown, callback: unknown): void => soon(checkFunction(callback, "cb"), exists(path)), {
    [PROMISIFIED]: async (path: unknown): Promise<boolean> => exists(path),
  }),
  constants,
  F_OK: constants.F_OK,
  R_OK: constants.R_OK,
  W_OK: constants.W_OK,
  X_OK: constants.X_OK,
  Dir,
  Dirent,
  Stats,
  get promises(): object {
    return load<typeof promisesUnit>("node/fs/promises").default;
  },
};
