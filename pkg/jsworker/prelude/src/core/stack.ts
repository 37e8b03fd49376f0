// The text of `error.stack`, with places in the user's own sources.
import { op } from "./ops";
import { BUNDLE_NAME } from "./program";

export interface CallSite {
  getFileName(): string | null | undefined;
  getLineNumber(): number;
  getColumnNumber(): number;
  toString(): string;
}

/** A CommonJS file is compiled by itself, under its path in this folder. */
const FILES = "/bundle/";

const locate = op<(line: number, column: number) => string | undefined>("program.locate");

function heading(error: unknown): string {
  try {
    return Error.prototype.toString.call(error);
  } catch {
    return "Error";
  }
}

export function prepareStack(error: unknown, sites: CallSite[]): string {
  let stack = heading(error);
  for (const site of sites) {
    const file = site.getFileName();
    if (file?.startsWith("nativesandbox:core/") || file?.startsWith("nativesandbox:runners/")) continue;
    let frame = site.toString();
    if (file === BUNDLE_NAME) {
      const line = site.getLineNumber();
      const column = site.getColumnNumber();
      const place = locate(line, column);
      if (place) frame = frame.replace(`${file}:${line}:${column}`, () => place);
    } else if (file?.startsWith(FILES)) {
      frame = frame.replace(`${file}:`, () => `${file.slice(FILES.length)}:`);
    }
    stack += `\n    at ${frame}`;
  }
  return stack;
}
