// FormData as a body.
import { op } from "../core/ops";
import { blobBytes, fileOf } from "./blob";
import { uniqueText } from "./clock";
import { decodeUtf8, encodeUtf8 } from "./encoding";
import { FormData, formEntries } from "./form-data";
import { parseMediaType, parseParameters } from "./mime";
import { toEntries } from "./pairs";
import { parseUrlEncoded } from "./url-search-params";
import { type Bytes, concatBytes } from "./webidl";

interface Part {
  disposition: string;
  type: string;
  size: number;
}

/** Returns each part's content, back to back, then the parts as JSON, then that JSON's size in four bytes. */
const splitMultipart = op<(body: Uint8Array, boundary: string) => Bytes>("form.split");

const normalizeLines = (text: string): string => text.replace(/\r\n?|\n/g, "\r\n");
const escapeName = (name: string): string => name.replace(/[\r\n"]/g, encodeURIComponent);
const unescapeName = (name: string): string => name.replace(/%0A|%0D|%22/g, decodeURIComponent);

export function encodeMultipart(form: FormData): { bytes: Bytes; type: string } {
  const boundary = `----form-${uniqueText()}`;
  const chunks: Uint8Array[] = [];
  let text = "";
  for (const [name, value] of toEntries(formEntries(form))) {
    text += `--${boundary}\r\nContent-Disposition: form-data; name="${escapeName(normalizeLines(name))}"`;
    if (typeof value === "string") {
      text += `\r\n\r\n${normalizeLines(value)}\r\n`;
    } else {
      text += `; filename="${escapeName(value.name)}"\r\n`;
      text += `Content-Type: ${value.type || "application/octet-stream"}\r\n\r\n`;
      chunks.push(encodeUtf8(text), blobBytes(value));
      text = "\r\n";
    }
  }
  chunks.push(encodeUtf8(`${text}--${boundary}--\r\n`));
  return { bytes: concatBytes(chunks), type: `multipart/form-data; boundary=${boundary}` };
}

function filenameOf(parameters: Map<string, string>): string | undefined {
  const extended = /^utf-8'[^']*'(.*)/i.exec(parameters.get("filename*") ?? "");
  if (extended) return parseUrlEncoded(`=${extended[1].replace(/[&+]/g, encodeURIComponent)}`)[1];
  const plain = parameters.get("filename");
  return plain && unescapeName(plain);
}

function decodeMultipart(body: Bytes, boundary: string, form: FormData): void {
  const split = splitMultipart(body, boundary);
  const listEnd = split.length - 4;
  const listStart = listEnd - new DataView(split.buffer, split.byteOffset).getUint32(listEnd);
  let offset = 0;
  for (const { disposition, type, size } of JSON.parse(decodeUtf8(split.subarray(listStart, listEnd))) as Part[]) {
    const parameters = parseParameters(disposition, false);
    const name = parameters.get("name");
    if (name === undefined) throw new TypeError("A part of the multipart body has no name in its Content-Disposition");
    const content = split.subarray(offset, (offset += size));
    const filename = filenameOf(parameters);
    form.append(
      unescapeName(name),
      filename === undefined ? decodeUtf8(content) : fileOf(content, filename, type || "text/plain"),
    );
  }
}

export function decodeForm(body: Bytes, contentType: string | null): FormData {
  const type = parseMediaType(contentType);
  const form = new FormData();
  if (type?.essence === "application/x-www-form-urlencoded") {
    for (const [name, value] of toEntries(parseUrlEncoded(decodeUtf8(body)))) form.append(name, value);
  } else if (type?.essence === "multipart/form-data") {
    decodeMultipart(body, type.parameters.get("boundary") ?? "", form);
  } else {
    throw new TypeError(
      `formData() needs a Content-Type of multipart/form-data or application/x-www-form-urlencoded, ` +
        `not ${JSON.stringify(contentType)}`,
    );
  }
  return form;
}
