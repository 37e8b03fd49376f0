// File names are any bytes, and the VFS takes text. So each byte that is not part of a character of UTF-8 is kept as a
// private character of its own. A name that really has one of those characters has each of its bytes kept that way.
import { decodeUtf8, encodeUtf8 } from "../../web/encoding";
import { encoded } from "../buffer";
import { codecOf } from "../codecs";

const FIRST_ESCAPE = 0x10fe00;
const ESCAPED = /[\u{10fe80}-\u{10feff}]/u;
const DOUBTFUL = /[\ufffd\u{10fe80}-\u{10feff}]/u;
const SEQUENCE = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[\x80-\xff]/g;

const latin1 = codecOf("latin1");

function decodeSequence(sequence: string): string {
  const bytes = latin1.toBytes(sequence);
  const character = decodeUtf8(bytes);
  if (sequence === "\xef\xbf\xbd" || !DOUBTFUL.test(character)) return character;
  return String.fromCodePoint(...Array.from(bytes, (byte) => FIRST_ESCAPE + byte));
}

/** The VFS's form of a name or a path. */
export function toName(given: string | Uint8Array): string {
  if (typeof given === "string") return ESCAPED.test(given) ? toName(encodeUtf8(given)) : given;
  return latin1.toText(given).replace(SEQUENCE, decodeSequence);
}

function bytesOfName(name: string): Uint8Array {
  if (!ESCAPED.test(name)) return encodeUtf8(name);
  const bytesOfOne = (character: string): number[] =>
    ESCAPED.test(character) ? [(character.codePointAt(0) as number) - FIRST_ESCAPE] : [...encodeUtf8(character)];
  return Uint8Array.from([...name].flatMap(bytesOfOne));
}

/** A name from the VFS, as the user asked for it. */
export function fromName(name: string, encoding?: string | null): unknown {
  return encoding || ESCAPED.test(name) ? encoded(bytesOfName(name), encoding || "utf8") : name;
}
