// node:string_decoder.
import { concatBytes, viewBytes } from "../web/webidl";
import { Buffer } from "./buffer";
import { part } from "./buffer/bytes";
import { codecOf } from "./codecs";
import { coded, invalidType } from "./errors";

/** The start of a character, and how many bytes the whole has. */
type Unfinished = [held: number, total: number];

const PENDING = Symbol("pending");
const NOTHING = new Uint8Array(0);

interface State {
  encoding: string;
  [PENDING]: Uint8Array;
}

function unfinishedUtf8(bytes: Uint8Array): Unfinished {
  for (let held = 1; held <= Math.min(3, bytes.length); held++) {
    const leadingOnes = Math.clz32(~bytes[bytes.length - held] << 24);
    if (leadingOnes === 1) continue;
    return leadingOnes > held && leadingOnes <= 4 ? [held, leadingOnes] : [0, 0];
  }
  return [0, 0];
}

/** Node keeps a high surrogate before an odd byte only if it already held the start of it. */
function unfinishedUtf16(bytes: Uint8Array, fresh: number): Unfinished {
  const odd = bytes.length % 2;
  const endsInHighSurrogate = (odd === 0 || fresh < 3) && (bytes[bytes.length - odd - 1] & 0xfc) === 0xd8;
  return endsInHighSurrogate ? [2 + odd, 4] : [odd, 2 * odd];
}

function unfinished(encoding: string, bytes: Uint8Array, fresh = 0): Unfinished {
  if (encoding === "utf8") return unfinishedUtf8(bytes);
  if (encoding === "utf16le") return unfinishedUtf16(bytes, fresh);
  return encoding.startsWith("base64") && bytes.length % 3 > 0 ? [bytes.length % 3, 3] : [0, 0];
}

// Not a class, because libraries inherit from it with `StringDecoder.call(this)`.
export function StringDecoder(this: State, encoding?: unknown): void {
  this.encoding = codecOf(
    encoding === undefined || encoding === null || encoding === "" ? "utf8" : String(encoding),
  ).name;
  this[PENDING] = NOTHING;
}

function write(this: State, chunk: unknown): string {
  if (typeof chunk === "string") return chunk;
  if (!ArrayBuffer.isView(chunk)) throw invalidType("buf", "an instance of Buffer, TypedArray, or DataView", chunk);
  if (!this?.[PENDING]) throw coded("ERR_INVALID_THIS", 'Value of "this" must be of type StringDecoder', TypeError);
  const fresh = viewBytes(chunk, "buf");
  const bytes = this[PENDING].length > 0 ? concatBytes([this[PENDING], fresh]) : fresh;
  const [held] = unfinished(this.encoding, bytes, fresh.length);
  this[PENDING] = held > 0 ? new Uint8Array(part(bytes, bytes.length - held, bytes.length)) : NOTHING;
  return codecOf(this.encoding).toText(part(bytes, 0, bytes.length - held));
}

function end(this: State, chunk?: unknown): string {
  const text = chunk === undefined ? "" : write.call(this, chunk);
  const rest = this[PENDING];
  this[PENDING] = NOTHING;
  return text + codecOf(this.encoding).toText(rest);
}

function text(this: State, bytes: Uint8Array, offset: number): string {
  this[PENDING] = NOTHING;
  return write.call(this, bytes.subarray(offset));
}

Object.defineProperties(
  StringDecoder.prototype,
  Object.getOwnPropertyDescriptors({
    write,
    end,
    text,
    get lastChar(): Buffer {
      return Buffer.concat([(this as unknown as State)[PENDING]], 4);
    },
    get lastNeed(): number {
      return this.lastTotal - (this as unknown as State)[PENDING].length;
    },
    get lastTotal(): number {
      const state = this as unknown as State;
      return unfinished(state.encoding, state[PENDING])[1];
    },
  }),
);

export default { StringDecoder };
