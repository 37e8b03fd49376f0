// Resource Timing. The host makes the connections, so an entry is what a browser gives for another origin:
// its start, its end and its status, with zero for the phases between and for the sizes.
import { IMMEDIATELY, Timer } from "../core/timers";
import { Event, fire } from "./events";
import { DEFAULT_BUFFER_SIZE, type EndedFetch, followFetches } from "./fetch-log";
import { fieldsOf, PerformanceEntry } from "./performance-entries";
import { announce, clear, drop, keep, MAX_ENTRIES } from "./performance-timeline";
import { defineInterface, INTERNAL } from "./webidl";

const UNMEASURED = {
  initiatorType: "fetch",
  deliveryType: "",
  nextHopProtocol: "",
  workerStart: 0,
  redirectStart: 0,
  redirectEnd: 0,
  fetchStart: 0,
  domainLookupStart: 0,
  domainLookupEnd: 0,
  connectStart: 0,
  connectEnd: 0,
  secureConnectionStart: 0,
  requestStart: 0,
  finalResponseHeadersStart: 0,
  firstInterimResponseStart: 0,
  responseStart: 0,
  responseEnd: 0,
  transferSize: 0,
  encodedBodySize: 0,
  decodedBodySize: 0,
  responseStatus: 0,
  renderBlockingStatus: "non-blocking",
  contentType: "",
  contentEncoding: "",
};

export class PerformanceResourceTiming extends PerformanceEntry {
  readonly #fields = fieldsOf(this);

  static {
    for (const key of Object.keys(UNMEASURED)) {
      const accessor = {
        get [key](): unknown {
          return Reflect.get((this as unknown as PerformanceResourceTiming).#fields, key);
        },
      };
      Object.defineProperties(this.prototype, Object.getOwnPropertyDescriptors(accessor));
    }
  }
}

let bufferSize = DEFAULT_BUFFER_SIZE;
let buffered = 0;
/** What has not fitted, and waits for a listener to make room. */
const overflow: PerformanceEntry[] = [];
let listening: object | undefined;

/** Names the target of the event resourcetimingbufferfull. */
export function tellWhenFull(target: object): void {
  listening = target;
}

function fillBuffer(): void {
  const fitting = overflow.splice(0, Math.max(bufferSize - buffered, 0));
  buffered += fitting.length;
  fitting.forEach(keep);
}

function offerRoom(): void {
  for (let before = Infinity; overflow.length > 0 && overflow.length < before;) {
    before = overflow.length;
    if (listening && buffered >= bufferSize) fire(listening, new Event("resourcetimingbufferfull"));
    fillBuffer();
  }
  overflow.splice(0).forEach(drop);
}

function record({ url, startTime, endTime, status }: EndedFetch): void {
  const common = { name: url, entryType: "resource", startTime, duration: endTime - startTime };
  const fields = { ...common, ...UNMEASURED, fetchStart: startTime, responseEnd: endTime, responseStatus: status };
  const entry = new PerformanceResourceTiming(INTERNAL, fields);
  announce(entry);
  if (overflow.push(entry) > 1) return;
  fillBuffer();
  if (overflow.length > 0) new Timer(offerRoom, IMMEDIATELY).lose = () => overflow.splice(0).forEach(drop);
}

export function clearResources(): void {
  clear("resource");
  buffered = 0;
}

export function setBufferSize(size: number): void {
  bufferSize = Math.min(size, MAX_ENTRIES);
}

defineInterface(PerformanceResourceTiming, "PerformanceResourceTiming", fieldsOf);
followFetches(record);
