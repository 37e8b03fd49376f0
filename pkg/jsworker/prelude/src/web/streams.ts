import { ReadableStream, TransformStream, WritableStream } from "web-streams-polyfill";
import { exposeState } from "./stream-state";
import { isObject, registerBrand, registerInterface, showAs } from "./webidl";

export {
  ByteLengthQueuingStrategy,
  CountQueuingStrategy,
  ReadableByteStreamController,
  ReadableStream,
  ReadableStreamBYOBReader,
  ReadableStreamBYOBRequest,
  ReadableStreamDefaultController,
  ReadableStreamDefaultReader,
  TransformStream,
  TransformStreamDefaultController,
  WritableStream,
  WritableStreamDefaultController,
  WritableStreamDefaultWriter,
} from "web-streams-polyfill";

for (const { prototype } of [ReadableStream, WritableStream]) exposeState(prototype);
registerBrand("ReadableStream", (value) => value instanceof ReadableStream);
for (const [name, type] of Object.entries({ ReadableStream, TransformStream, WritableStream })) {
  registerInterface(type, name);
}

// The library's state is in plain properties, which a log should not show.
showAs(ReadableStream.prototype, "ReadableStream", ["locked"]);
showAs(WritableStream.prototype, "WritableStream", ["locked"]);
showAs(TransformStream.prototype, "TransformStream", ["readable", "writable"]);

// The library is compiled for engines that have no async generators, and so does not know their prototype.
const { getPrototypeOf } = Object;
const asyncIteratorPrototype = getPrototypeOf(getPrototypeOf(async function* () {}).prototype) as object;
Object.setPrototypeOf(getPrototypeOf(new ReadableStream().values()), asyncIteratorPrototype);

/**
 * The library keeps a stream's state in plain properties, which lead to classes and functions that all streams
 * share.
 */
function findShared(): object[] {
  const [plain, bytes] = [new ReadableStream(), new ReadableStream({ type: "bytes" })];
  const [iterated, piped, sink] = [new ReadableStream().values(), new ReadableStream(), new WritableStream()];
  void [
    plain.getReader().read(),
    bytes.getReader({ mode: "byob" }).read(new Uint8Array(1)),
    iterated.next(),
    piped.pipeTo(sink),
  ];
  const emptyQueue = ["_readableStreamController", "_queue", "_front"].reduce<object>(
    (object, key) => Reflect.get(object, key) as object,
    plain,
  );
  const shared = [emptyQueue];
  const reached = new Set<object>([plain, bytes, iterated, piped, sink]);
  for (const object of reached) {
    shared.push(typeof object === "function" ? object : (Object.getPrototypeOf(object) as object));
    for (const value of Object.values(object)) if (isObject(value)) reached.add(value);
  }
  return shared;
}

/** Exported so that they are frozen. */
export const sharedObjects = findShared();
