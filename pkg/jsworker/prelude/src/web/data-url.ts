import { decodeBase64 } from "./base64";
import { parseMediaType, serializeMediaType } from "./mime";
import { percentDecode } from "./url-search-params";
import type { Bytes } from "./webidl";

export function parseDataUrl(href: string): { type: string; bytes: Bytes } {
  const comma = href.indexOf(",");
  if (comma < 0) throw new TypeError("A data: URL needs a comma before its data");
  const declared = href.slice("data:".length, comma).trim();
  const base64 = /; *base64$/i.exec(declared);
  const label = declared.slice(0, base64?.index);
  const type = parseMediaType(label.startsWith(";") ? `text/plain${label}` : label);
  let bytes = percentDecode(href.slice(comma + 1));
  try {
    if (base64) bytes = decodeBase64(bytes);
  } catch (cause) {
    throw new TypeError("The data: URL is not valid base64", { cause });
  }
  return { type: type ? serializeMediaType(type) : "text/plain;charset=US-ASCII", bytes };
}
