// util.parseEnv.
import { checkString } from "../errors";

const QUOTES = ['"', "'", "`"];

const trim = (text: string): string => text.replace(/^[ \t\n]+|(?<![ \t\n])[ \t\n]+$/g, "");

function lineEnd(text: string, from: number): number {
  const end = text.indexOf("\n", from);
  return end < 0 ? text.length : end;
}

/** Reads the value that follows an equals sign, and says where its last line ends. */
function readValue(text: string, from: number): [value: string, end: number] {
  const rest = text.slice(from, lineEnd(text, from));
  const start = from + rest.search(/[^ \t]|$/);
  const quote = text[start];
  if (!QUOTES.includes(quote)) return [trim(rest.split("#")[0]), from + rest.length];
  const close = text.indexOf(quote, start + 1);
  if (close < 0) return [text.slice(start, from + rest.length), from + rest.length];
  const value = text.slice(start + 1, close);
  return [quote === '"' ? value.replaceAll("\\n", "\n") : value, lineEnd(text, close)];
}

export function parseEnv(content: unknown): Record<string, string> {
  const text = trim(checkString(content, "content").replaceAll("\r", ""));
  const values = new Map<string, string>();
  for (let start = 0; start < text.length;) {
    let end = lineEnd(text, start);
    const equals = text.slice(start, end).indexOf("=");
    const name = trim(trim(text.slice(start, start + Math.max(equals, 0))).replace(/^export /, ""));
    if (name !== "" && !name.startsWith("#")) {
      const [value, valueEnd] = readValue(text, start + equals + 1);
      values.set(name, value);
      end = valueEnd;
    }
    start = end + 1;
  }
  return Object.fromEntries([...values].sort(([a], [b]) => (a < b ? -1 : 1)));
}
