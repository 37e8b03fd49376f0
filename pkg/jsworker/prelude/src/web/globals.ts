// The Web APIs' globals. Those on the request path are in the snapshot; the rest load on first use.
// The package comment in pkg/jsworker/doc.go says how to add one.
import { defineGlobals, defineLazyGlobals } from "../core/globals";
import { load } from "../core/native";
import { atob, btoa } from "./base64";
import { TextDecoder, TextEncoder } from "./encoding";
import { defineErrorHandlers, scopeGlobals } from "./global-scope";
import { Headers } from "./headers";
import { Request } from "./request";
import { Response } from "./response";
import { URL } from "./url";
import { URLSearchParams } from "./url-search-params";
import { wasmStreaming } from "./wasm-streaming";
import { requireArguments } from "./webidl";
import type * as objectUrlsUnit from "./object-urls";

const LAZY = {
  abort: ["AbortController", "AbortSignal"],
  blob: ["Blob", "File"],
  "broadcast-channel": ["BroadcastChannel"],
  compression: ["CompressionStream", "DecompressionStream"],
  crypto: ["Crypto", "CryptoKey", "SubtleCrypto", "crypto"],
  "dom-exception": ["DOMException", "QuotaExceededError"],
  "encoding-streams": ["TextDecoderStream", "TextEncoderStream"],
  "event-source": ["EventSource"],
  "event-types": ["CloseEvent", "CustomEvent", "ErrorEvent", "MessageEvent", "ProgressEvent", "PromiseRejectionEvent"],
  events: ["Event", "EventTarget"],
  fetch: ["fetch"],
  "file-reader": ["FileReader"],
  "form-data": ["FormData"],
  "image-data": ["ImageData"],
  "message-channel": ["MessageChannel", "MessagePort"],
  navigator: ["Navigator", "navigator"],
  performance: ["Performance", "performance"],
  "performance-entries": ["PerformanceEntry", "PerformanceMark", "PerformanceMeasure"],
  "performance-observer": ["PerformanceObserver", "PerformanceObserverEntryList"],
  "resource-timing": ["PerformanceResourceTiming"],
  streams: [
    "ByteLengthQueuingStrategy",
    "CountQueuingStrategy",
    "ReadableByteStreamController",
    "ReadableStream",
    "ReadableStreamBYOBReader",
    "ReadableStreamBYOBRequest",
    "ReadableStreamDefaultController",
    "ReadableStreamDefaultReader",
    "TransformStream",
    "TransformStreamDefaultController",
    "WritableStream",
    "WritableStreamDefaultController",
    "WritableStreamDefaultWriter",
  ],
  "structured-clone": ["structuredClone"],
  "url-pattern": ["URLPattern"],
  websocket: ["WebSocket"],
};

const objectUrls = () => load<typeof objectUrlsUnit>("web/object-urls");

// Not in the class itself, which workflows have too: these URLs are random, and outlast a run.
const objectUrlMethods = {
  createObjectURL: (blob: unknown): string => objectUrls().createObjectUrl(blob),
  revokeObjectURL(url: unknown): void {
    requireArguments(arguments.length, 1, "URL.revokeObjectURL");
    objectUrls().revokeObjectUrl(`${url}`);
  },
};

export function installWebGlobals(): void {
  Object.assign(URL, objectUrlMethods);
  defineGlobals({
    atob,
    btoa,
    Headers,
    Request,
    Response,
    self: globalThis,
    TextDecoder,
    TextEncoder,
    URL,
    URLSearchParams,
    ...scopeGlobals,
  });
  for (const [unit, names] of Object.entries(LAZY)) defineLazyGlobals(`web/${unit}`, names);
  defineErrorHandlers();
}

/** V8 adds WebAssembly to each isolate anew. */
export function restoreWebGlobals(): void {
  const { WebAssembly } = globalThis as { WebAssembly?: object };
  if (WebAssembly) Object.assign(WebAssembly, wasmStreaming);
}
