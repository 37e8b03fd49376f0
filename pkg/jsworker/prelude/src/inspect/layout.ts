// Arranges an object's entries on lines, to the same widths as Node.
import { stripControls, widthOf } from "./text";

export interface Frame {
  /** What comes before the first entry, such as `Map(2) {`. */
  open: string;
  close: string;
  indent: number;
  breakLength: number;
}

const GAP = ", ".length;
const MAX_COLUMNS = 15;
const CELL_ASPECT = 2.5; // a character's height over its width

/** Puts the entries on one line, if they fit. */
export function oneLine(entries: string[], { open, close, indent, breakLength }: Frame): string | undefined {
  let length = indent + open.length + 10;
  for (const entry of entries) {
    length += stripControls(entry).length + GAP;
    if (length > breakLength || entry.includes("\n")) return undefined;
  }
  return open.includes("\n") ? undefined : `${open} ${entries.join(", ")} ${close}`;
}

export function manyLines(entries: string[], { open, close, indent }: Frame): string {
  const margin = `\n${" ".repeat(indent)}`;
  return `${open}${margin}  ${entries.join(`,${margin}  `)}${margin}${close}`;
}

/** Joins a list's short items into the rows of a roughly square grid. Returns undefined where that would not help. */
export function grid(items: string[], frame: Frame, maxColumns: number, alignRight: boolean): string[] | undefined {
  const widths = items.map(widthOf);
  const longest = widths.reduce((a, b) => Math.max(a, b), 0);
  const total = widths.reduce((sum, width) => sum + width + GAP, 0);
  const cell = longest + GAP;
  if (cell * 3 + frame.indent >= frame.breakLength || (total / cell <= 5 && longest > 6)) return undefined;
  const typicalCell = Math.max(cell - 3 - Math.sqrt(cell - total / items.length), 1);
  const square = Math.round(Math.sqrt(CELL_ASPECT * typicalCell * items.length) / typicalCell);
  const columns = Math.min(square, Math.floor((frame.breakLength - frame.indent) / cell), maxColumns, MAX_COLUMNS);
  if (columns <= 1) return undefined;

  const columnWidths = Array.from({ length: columns }, () => 0);
  widths.forEach((width, i) => (columnWidths[i % columns] = Math.max(columnWidths[i % columns], width)));
  const rows: string[] = [];
  for (let first = 0; first < items.length; first += columns) {
    const cells = items.slice(first, first + columns).map((item, column, row) => {
      const padding = " ".repeat(columnWidths[column] - widths[first + column]);
      const last = column === row.length - 1;
      if (alignRight) return padding + item + (last ? "" : ", ");
      return last ? item : `${item}, ${padding}`;
    });
    rows.push(cells.join(""));
  }
  return rows;
}
