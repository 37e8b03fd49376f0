import { Timer } from "../core/timers";
import { atob, encodeBase64 } from "./base64";
import { type Blob, blobBytes, isBlob } from "./blob";
import { DOMException } from "./dom-exception";
import { TextDecoder } from "./encoding";
import { ProgressEvent } from "./event-types";
import { defineEventHandlers, EventTarget, fire } from "./events";
import { parseMediaType } from "./mime";
import { type Bytes, defineConstants, defineInterface } from "./webidl";

const EMPTY = 0;
const LOADING = 1;
const DONE = 2;

function bomEncoding([first, second, third]: Bytes): string | undefined {
  if (first === 0xef && second === 0xbb && third === 0xbf) return "utf-8";
  return first === 0xff && second === 0xfe ? "utf-16le" : first === 0xfe && second === 0xff ? "utf-16be" : undefined;
}

function decoderFor(labels: unknown[]): TextDecoder {
  for (const label of labels) {
    try {
      if (label !== undefined) return new TextDecoder(label);
    } catch {
      // An unknown label gives way to the next.
    }
  }
  return new TextDecoder();
}

export class FileReader extends EventTarget {
  #state = EMPTY;
  #result: string | ArrayBuffer | null = null;
  #error: unknown = null;
  #timer: Timer | undefined;

  #report(type: string, loaded: number, total: number): void {
    fire(this, new ProgressEvent(type, { lengthComputable: true, loaded, total }));
  }

  #end(type: string, loaded: number, total: number): void {
    this.#state = DONE;
    this.#timer = undefined;
    this.#report(type, loaded, total);
    // A listener may have begun another read.
    if (!this.#timer) this.#report("loadend", loaded, total);
  }

  #read(blob: Blob, convert: (bytes: Bytes) => string | ArrayBuffer): void {
    if (!isBlob(blob)) throw new TypeError("A FileReader reads a Blob or a File");
    if (this.#state === LOADING) throw new DOMException("The FileReader is already reading", "InvalidStateError");
    this.#state = LOADING;
    this.#result = this.#error = null;
    const timer = new Timer(() => {
      const bytes = blobBytes(blob);
      this.#report("loadstart", 0, bytes.length);
      if (this.#timer === timer && bytes.length > 0) this.#report("progress", bytes.length, bytes.length);
      if (this.#timer !== timer) return;
      try {
        this.#result = convert(bytes);
      } catch (error) {
        this.#error = error;
      }
      this.#end(this.#error ? "error" : "load", bytes.length, bytes.length);
    }, 0);
    this.#timer = timer;
  }

  get readyState(): number {
    return this.#state;
  }

  get result(): string | ArrayBuffer | null {
    return this.#result;
  }

  get error(): unknown {
    return this.#error;
  }

  readAsArrayBuffer(blob: Blob): void {
    this.#read(blob, (bytes) => bytes.slice().buffer);
  }

  readAsBinaryString(blob: Blob): void {
    this.#read(blob, (bytes) => atob(encodeBase64(bytes)));
  }

  readAsDataURL(blob: Blob): void {
    this.#read(blob, (bytes) => `data:${blob.type || "application/octet-stream"};base64,${encodeBase64(bytes)}`);
  }

  readAsText(blob: Blob, encoding: unknown = undefined): void {
    this.#read(blob, (bytes) =>
      decoderFor([bomEncoding(bytes), encoding, parseMediaType(blob.type)?.parameters.get("charset")]).decode(bytes),
    );
  }

  abort(): void {
    this.#result = null;
    if (!this.#timer) return;
    this.#timer.stop();
    this.#end("abort", 0, 0);
  }
}

defineEventHandlers(FileReader, ["loadstart", "progress", "load", "abort", "error", "loadend"]);
defineInterface(FileReader, "FileReader", ["readyState", "result"]);
defineConstants(FileReader, { EMPTY, LOADING, DONE });
