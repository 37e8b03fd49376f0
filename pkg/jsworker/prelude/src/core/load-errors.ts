// Some faults get past the bundler, and V8 finds them before any code runs, so their errors have no frame.
// Each message quotes the text at fault, which is enough to find its place.
import { op } from "./ops";

const locate = op<(line: number, column: number) => string | undefined>("program.locate");

function literally(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
}

function indexOfFault(message: string, code: string): number {
  const regexp = /^Invalid regular expression: (\/.*\/[a-z]*): /s.exec(message)?.[1];
  if (regexp) return code.indexOf(regexp);
  const missing =
    /^Cannot find module '(.+?)'|^The requested module '(.+?)' does not provide an export named '(.+)'/.exec(message);
  if (!missing) return -1;
  const from = `["']${literally(missing[1] ?? missing[2])}["']`;
  const name = missing[3] ? `(?<![\\w$])${literally(missing[3])}(?![\\w$])[^"';]*` : "";
  // A linked program has each import of a built-in module as a statement of its own.
  return code.search(new RegExp(`(?<=(?:^|[;}])[ \\t]*)(?:import|export)\\b[^"';]*?${name}${from}`, "m"));
}

/** Gives an error from compiling or linking `code` a frame in the user's sources, if its place can be found. */
export function withPlace(error: unknown, code: string): unknown {
  const index = error instanceof Error ? indexOfFault(error.message, code) : -1;
  if (index < 0) return error;
  const lines = code.slice(0, index).split("\n");
  const place = locate(lines.length, lines[lines.length - 1].length + 1);
  return place ? Object.defineProperty(error, "stack", { value: `${String(error)}\n    at ${place}` }) : error;
}
