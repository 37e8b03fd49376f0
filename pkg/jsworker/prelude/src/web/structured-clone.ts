import { load, native } from "../core/native";
import type { Blob, File } from "./blob";
import { DOMException, QuotaExceededError } from "./dom-exception";
import type { ImageData } from "./image-data";
import { clonedAs, interfaceOf, isObject, requireArguments, toDictionary, toSequence, type Transfer } from "./webidl";
import type * as blobUnit from "./blob";
import type * as keyUnit from "./subtle/key";
import type * as imageDataUnit from "./image-data";
import type * as streamTransferUnit from "./stream-transfer";
import type * as cloneRepairUnit from "./clone-repair";

const blobs = () => load<typeof blobUnit>("web/blob");
const keys = () => load<typeof keyUnit>("web/subtle/key");
const images = () => load<typeof imageDataUnit>("web/image-data");
const streamTransfers = () => load<typeof streamTransferUnit>("web/stream-transfer");

// No port exists until its unit has loaded, and that sets this.
let transferPort: (port: never) => Transfer;

export function registerPortTransfer(transfer: typeof transferPort): void {
  transferPort = transfer;
}

const STREAMS: unknown[] = ["ReadableStream", "WritableStream", "TransformStream"];

const serializable = new Map<string, (original: never) => object>([
  ["Blob", (blob: Blob) => blobs().blobOf(blobs().blobBytes(blob), blob.type)],
  ["CryptoKey", (key: object) => keys().makeKey(keys().stateOf(key))],
  [
    "DOMException",
    ({ message, name, stack }: DOMException) => Object.assign(new DOMException(message, name), { stack }),
  ],
  ["File", (file: File) => blobs().fileOf(blobs().blobBytes(file), file.name, file.type, file.lastModified)],
  [
    "ImageData",
    ({ data, width, height, colorSpace }: ImageData) =>
      new (images().ImageData)(data.slice(), width, height, { colorSpace }),
  ],
  [
    "QuotaExceededError",
    ({ message, quota, requested, stack }: QuotaExceededError) => {
      const amounts = { quota: quota ?? undefined, requested: requested ?? undefined };
      return Object.assign(new QuotaExceededError(message, amounts), { stack });
    },
  ],
]);

function refuse(message: string): never {
  throw new DOMException(message, "DataCloneError");
}

function copyPlatformObject(object: object): object | undefined {
  const name = interfaceOf(object);
  if (name === undefined) return undefined;
  return serializable.get(name)?.(object as never) ?? refuse(`A ${name} cannot be cloned`);
}

const v8AsksForCopies = Array.isArray(native.cloneValue({}, () => [], refuse));

/** Returns the clone, and the ports that the transferred ones have become. */
export function cloneWithTransfer<T>(value: T, transfer: unknown[]): [T, object[]] {
  if (!transfer.every(isObject)) throw new TypeError("The transfer list must hold only objects");
  if (new Set(transfer).size < transfer.length) refuse("The transfer list holds an object twice");
  const buffers: ArrayBuffer[] = [];
  const transfers = new Map<object, Transfer>();
  const ports: object[] = [];
  for (const item of transfer as object[]) {
    if (item instanceof ArrayBuffer) {
      buffers.push(Reflect.get(item, "detached") ? refuse("A detached ArrayBuffer cannot be transferred") : item);
    } else if (interfaceOf(item) === "MessagePort") {
      const moving = transferPort(item as never);
      transfers.set(item, moving);
      ports.push(moving.successor);
    } else if (STREAMS.includes(interfaceOf(item))) {
      transfers.set(item, streamTransfers().transferStream(item, structuredClone));
    } else {
      refuse("Only an ArrayBuffer, a MessagePort or a stream can be transferred");
    }
  }
  const copy = (object: object) => transfers.get(object)?.successor ?? copyPlatformObject(object);
  let clone = native.cloneValue((clonedAs.get(value as object) as T) ?? value, copy, refuse);
  if (!v8AsksForCopies) clone = load<typeof cloneRepairUnit>("web/clone-repair").repairClone(value, clone, copy);
  for (const buffer of buffers) {
    if (!native.detachBuffer(buffer)) throw new TypeError("This ArrayBuffer cannot be transferred");
  }
  for (const { complete } of transfers.values()) complete();
  return [clone, ports];
}

export function transferListOf(options: unknown): unknown[] {
  const { transfer = [] } = toDictionary(options as { transfer?: unknown }, "The options of a clone");
  return toSequence(transfer, "transfer");
}

export function structuredClone<T>(value: T, options: unknown = undefined): T {
  requireArguments(arguments.length, 1, "structuredClone");
  return cloneWithTransfer(value, transferListOf(options))[0];
}
