// node:fs/promises.
import { bytesOf } from "../buffer";
import { coded } from "../errors";
import { EventEmitter } from "../events";
import { ASYNC_DISPOSE } from "../later";
import { MAX_INT32, toOptions } from "./arguments";
import { constants } from "./constants";
import { cp } from "./copy";
import { checkData, descriptorCalls, readArguments } from "./descriptors";
import { named } from "./failures";
import { disposableFolder, pathCalls, refusal } from "./paths";

type Call = (...args: unknown[]) => unknown;

const CLOSED = MAX_INT32; // no open file has this descriptor

const sync = Object.fromEntries(
  Object.entries({ ...pathCalls, ...descriptorCalls }).map(([name, run]) => [name, named(name, run as Call)]),
);

const descriptors = new WeakMap<object, number>();
const unwrap = (file: unknown): unknown => descriptors.get(file as object) ?? file;

/** Lets a call take its data as an iterable or a stream. */
function takingIterables(write: Call): Call {
  return async (file, data, options) => {
    const iterable =
      typeof data === "object" &&
      data !== null &&
      !ArrayBuffer.isView(data) &&
      (Symbol.asyncIterator in data || Symbol.iterator in data);
    if (!iterable) return write(unwrap(file), data, options);
    const { encoding, signal } = toOptions(options);
    write(unwrap(file), "", options);
    // Piece by piece, so that an endless source meets the quota and not the heap limit.
    for await (const chunk of data as AsyncIterable<unknown>) {
      sync.appendFile(unwrap(file), bytesOf(checkData(chunk, "chunk"), encoding), { signal });
    }
  };
}

const calls: Record<string, Call> = {
  ...Object.fromEntries(
    Object.keys(pathCalls).map((name) => [
      name,
      async (file: unknown, ...rest: unknown[]) => sync[name](unwrap(file), ...rest),
    ]),
  ),
  writeFile: takingIterables(sync.writeFile),
  appendFile: takingIterables(sync.appendFile),
  cp: async (from, to, options) => cp(from, to, options),
  async *glob(patterns, options) {
    yield* sync.glob(patterns, options) as unknown[];
  },
  async lchmod() {
    throw coded("ERR_METHOD_NOT_IMPLEMENTED", "The lchmod() method is not implemented");
  },
  async mkdtempDisposable(prefix, options) {
    const [path, removeNow] = named("mkdtemp", disposableFolder)(prefix, options);
    const remove = async (): Promise<void> => removeNow();
    return { path, remove, [ASYNC_DISPOSE]: remove };
  },
};

class FileHandle extends EventEmitter {
  constructor(fd: number) {
    super();
    descriptors.set(this, fd);
  }

  get fd(): number {
    return unwrap(this) === CLOSED ? -1 : (unwrap(this) as number);
  }

  async read(...given: unknown[]): Promise<object> {
    const args = readArguments(given);
    return { __proto__: null, bytesRead: sync.read(unwrap(this), ...args), buffer: args[0] };
  }

  async readv(buffers: unknown, position?: unknown): Promise<object> {
    return { __proto__: null, bytesRead: sync.readv(unwrap(this), buffers, position), buffers };
  }

  async write(buffer: unknown, ...rest: unknown[]): Promise<object> {
    return { __proto__: null, bytesWritten: sync.write(unwrap(this), buffer, ...rest), buffer };
  }

  async writev(buffers: unknown, position?: unknown): Promise<object> {
    return { __proto__: null, bytesWritten: sync.writev(unwrap(this), buffers, position), buffers };
  }

  async close(): Promise<void> {
    const fd = unwrap(this);
    if (fd === CLOSED) return;
    descriptors.set(this, CLOSED);
    sync.close(fd);
    this.emit("close");
  }
}

const handleMethods = FileHandle.prototype as unknown as Record<PropertyKey, Call>;

for (const name of [
  "readFile",
  "writeFile",
  "appendFile",
  "stat",
  "truncate",
  "chmod",
  "chown",
  "utimes",
  "sync",
  "datasync",
]) {
  const call = name.endsWith("File") ? calls[name] : sync[`f${name}`];
  handleMethods[name] = async function (this: FileHandle, ...args) {
    return call(unwrap(this), ...args);
  };
}
for (const name of ["createReadStream", "createWriteStream", "readableWebStream", "readLines"]) {
  handleMethods[name] = named(name, refusal(`FileHandle.${name}`, "use its read and write"));
}
handleMethods[ASYNC_DISPOSE] = handleMethods.close;

export default {
  ...calls,
  constants,
  open: async (...args: unknown[]): Promise<FileHandle> => new FileHandle(sync.open(...args) as number),
  watch: named("watch", refusal("fs.watch", "nothing but the function itself changes its files")),
};
