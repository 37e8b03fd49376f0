// The MIME Sniffing standard's media types, whose parameters Content-Disposition shares.
import { isToken } from "./headers";

export interface MediaType {
  essence: string;
  parameters: Map<string, string>;
}

/** Parses `; name=value; name="value"`. The first of each name counts. Only a media type's quotes have escapes. */
export function parseParameters(text: string, escapes: boolean): Map<string, string> {
  const parameter = escapes
    ? /;[\t ]*([^;=]*)(?:=(?:"((?:[^"\\]|\\.?)*)"?[^;]*|([^;]*)))?/gs
    : /;[\t ]*([^;=]*)(?:=(?:"((?:\\"(?!;|$)|[^"])*)"?[^;]*|([^;]*)))?/gs;
  const parameters = new Map<string, string>();
  for (let match; (match = parameter.exec(text));) {
    const [, key, quoted, bare] = match as (string | undefined)[];
    const name = (key as string).toLowerCase();
    const value =
      quoted === undefined ? bare?.trimEnd() || undefined : quoted.replace(escapes ? /\\(.)/gs : /\\(")/g, "$1");
    if (value !== undefined && isToken(name) && !parameters.has(name)) parameters.set(name, value);
  }
  return parameters;
}

export function parseMediaType(text: string | null): MediaType | undefined {
  if (text === null) return undefined;
  const [head] = text.split(";", 1);
  const essence = head.trim().toLowerCase();
  const halves = essence.split("/");
  if (halves.length !== 2 || !halves.every(isToken)) return undefined;
  return { essence, parameters: parseParameters(text.slice(head.length), true) };
}

/** The type that a Content-Type gives, which may list several. The last one counts, as the Fetch standard says. */
export function extractMediaType(header: string | null): MediaType | undefined {
  let found: MediaType | undefined;
  let charset: string | undefined;
  for (const item of header?.match(/(?:"(?:[^"\\]|\\.?)*"?|[^",])+/gs) ?? []) {
    const type = parseMediaType(item);
    if (!type || type.essence === "*/*") continue;
    if (type.essence !== found?.essence) charset = type.parameters.get("charset");
    else if (charset !== undefined && !type.parameters.has("charset")) type.parameters.set("charset", charset);
    found = type;
  }
  return found;
}

export function serializeMediaType({ essence, parameters }: MediaType): string {
  let text = essence;
  for (const [name, value] of parameters) {
    text += `;${name}=${isToken(value) ? value : `"${value.replace(/["\\]/g, "\\$&")}"`}`;
  }
  return text;
}
