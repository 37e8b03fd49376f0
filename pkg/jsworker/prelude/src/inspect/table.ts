// console.table.
import { isMap, isSet } from "./brands";
import { inspect } from "./inspect";
import { escape, widthOf } from "./text";

const isRecord = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

function cell(value: unknown): string {
  const wide = isRecord(value) && !Array.isArray(value) && Object.keys(value).length > 2;
  return inspect(value, { depth: wide ? -1 : 0, maxArrayLength: 3, breakLength: Infinity }).replaceAll("\n", " ");
}

function draw(heading: string[], rows: string[][]): string {
  const widths = heading.map((title, i) =>
    rows.reduce((width, row) => Math.max(width, widthOf(row[i])), widthOf(title)),
  );
  const rule = (left: string, middle: string, right: string): string =>
    left + widths.map((width) => "─".repeat(width + 2)).join(middle) + right;
  const line = (row: string[]): string =>
    `│ ${row.map((text, i) => text + " ".repeat(widths[i] - widthOf(text))).join(" │ ")} │`;
  return [rule("┌", "┬", "┐"), line(heading), rule("├", "┼", "┤"), ...rows.map(line), rule("└", "┴", "┘")].join("\n");
}

export function table(data: object, wanted?: string[]): string {
  if (isMap(data)) {
    return draw(
      ["(iteration index)", "Key", "Values"],
      [...data].map(([key, value], i) => [String(i), cell(key), cell(value)]),
    );
  }
  if (isSet(data)) {
    return draw(
      ["(iteration index)", "Values"],
      [...data].map((value, i) => [String(i), cell(value)]),
    );
  }

  const entries = Object.entries(data);
  const columns = wanted ?? [...new Set(entries.flatMap(([, row]) => (isRecord(row) ? Object.keys(row) : [])))];
  const hasValues = entries.some(([, row]) => !isRecord(row));
  const rows = entries.map(([index, row]) => [
    escape(index),
    ...columns.map((column) => (isRecord(row) && Object.hasOwn(row, column) ? cell(row[column]) : "")),
    ...(hasValues ? [isRecord(row) ? "" : cell(row)] : []),
  ]);
  return draw(["(index)", ...columns.map((column) => escape(String(column))), ...(hasValues ? ["Values"] : [])], rows);
}
