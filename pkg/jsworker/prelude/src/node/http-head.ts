// Reads the head of an HTTP/1 response.
import type { Head } from "../web/fetch-exchange";
import { isToken } from "../web/headers";
import { toEntries } from "../web/pairs";
import { coded } from "./errors";

export const MAX_HEADER_SIZE = 16 << 10;

export const parseError = (code: string, detail: string): Error => coded(`HPE_${code}`, `Parse Error: ${detail}`);

/** Takes the text before the empty line. */
export function parseHead(text: string): Head {
  const [first, ...lines] = text.split("\r\n");
  const [, status, statusText = ""] = /^HTTP\/1\.[01] ([1-9]\d\d)(?: (.*))?$/.exec(first) ?? [];
  if (!status) throw parseError("INVALID_CONSTANT", "Expected HTTP/1.1 and a status");
  const headers = lines.flatMap((line) => {
    const colon = line.indexOf(":");
    const name = line.slice(0, Math.max(colon, 0));
    if (!isToken(name) || /[^\t\x20-\x7e\x80-\xff]/.test(line)) {
      throw parseError("INVALID_HEADER_TOKEN", "Invalid header");
    }
    // Not `trim`, which takes the byte A0 for a space.
    return [name, /[^\t ](?:.*[^\t ])?/.exec(line.slice(colon + 1))?.[0] ?? ""];
  });
  return { status: Number(status), statusText, headers };
}

/** Joins the values of a header, whose name is given in lower case. */
export function headerIn(headers: string[], name: string): string | undefined {
  const found = toEntries(headers).filter(([key]) => key.toLowerCase() === name);
  return found.length > 0 ? found.map(([, value]) => value).join(", ") : undefined;
}
