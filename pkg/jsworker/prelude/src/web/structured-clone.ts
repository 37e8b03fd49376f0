import { load, native } from "../core/native";
import type { Blob, File } from "./blob";
import { DOMException } from "./dom-exception";
import type { ImageData } from "./image-data";
import { hasBrand, interfaceOf, isObject, requireArguments, toDictionary, toSequence } from "./webidl";
import type * as blobUnit from "./blob";
import type * as keyUnit from "./subtle/key";
import type * as imageDataUnit from "./image-data";
import type * as cloneRepairUnit from "./clone-repair";

const blobs = () => load<typeof blobUnit>("web/blob");
const keys = () => load<typeof keyUnit>("web/subtle/key");
const images = () => load<typeof imageDataUnit>("web/image-data");

/** How a MessagePort is transferred: its successor is made first, and takes over once the clone has succeeded. */
interface PortTransfer<Port extends object = object> {
  successorOf(port: Port): Port;
  handOver(port: Port, successor: Port): void;
}

// No port exists until its unit has loaded, and that sets this.
let portTransfer: PortTransfer;

export function registerPortTransfer<Port extends object>(transfer: PortTransfer<Port>): void {
  portTransfer = transfer;
}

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
]);

function refuse(message: string): never {
  throw new DOMException(message, "DataCloneError");
}

function copyPlatformObject(object: object): object | undefined {
  const name = hasBrand("ReadableStream", object) ? "ReadableStream" : interfaceOf(object);
  if (name === undefined) return undefined;
  return serializable.get(name)?.(object as never) ?? refuse(`A ${name} cannot be cloned`);
}

const v8AsksForCopies = Array.isArray(native.cloneValue({}, () => [], refuse));

/** Returns the clone, and the ports that the transferred ones have become. */
export function cloneWithTransfer<T>(value: T, transfer: unknown[]): [T, object[]] {
  if (new Set(transfer).size < transfer.length) refuse("The transfer list holds an object twice");
  const buffers: ArrayBuffer[] = [];
  const ports = new Map<object, object>();
  for (const item of transfer) {
    if (!isObject(item)) throw new TypeError("The transfer list must hold only objects");
    if (item instanceof ArrayBuffer) {
      buffers.push(Reflect.get(item, "detached") ? refuse("A detached ArrayBuffer cannot be transferred") : item);
    } else if (interfaceOf(item) === "MessagePort") ports.set(item, portTransfer.successorOf(item));
    else refuse("Only an ArrayBuffer or a MessagePort can be transferred");
  }
  const copy = (object: object) => ports.get(object) ?? copyPlatformObject(object);
  let clone = native.cloneValue(value, copy, refuse);
  if (!v8AsksForCopies) clone = load<typeof cloneRepairUnit>("web/clone-repair").repairClone(value, clone, copy);
  for (const buffer of buffers) {
    if (!native.detachBuffer(buffer)) throw new TypeError("This ArrayBuffer cannot be transferred");
  }
  for (const [port, successor] of ports) portTransfer.handOver(port, successor);
  return [clone, [...ports.values()]];
}

export function transferListOf(options: unknown): unknown[] {
  const { transfer = [] } = toDictionary(options as { transfer?: unknown }, "The options of a clone");
  return toSequence(transfer, "transfer");
}

export function structuredClone<T>(value: T, options: unknown = undefined): T {
  requireArguments(arguments.length, 1, "structuredClone");
  return cloneWithTransfer(value, transferListOf(options))[0];
}
