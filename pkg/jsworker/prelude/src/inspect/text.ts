// Quoting, colours and widths of text for a terminal.

/** The SGR codes that turn each colour on and off. */
export const colors: Record<string, [on: number, off: number]> = {
  reset: [0, 0],
  bold: [1, 22],
  dim: [2, 22],
  italic: [3, 23],
  underline: [4, 24],
  blink: [5, 25],
  inverse: [7, 27],
  hidden: [8, 28],
  strikethrough: [9, 29],
  doubleunderline: [21, 24],
  framed: [51, 54],
  overlined: [53, 55],
  bgGray: [100, 49],
  bgGrey: [100, 49],
  gray: [90, 39],
  grey: [90, 39],
};
for (const [i, name] of ["Black", "Red", "Green", "Yellow", "Blue", "Magenta", "Cyan", "White"].entries()) {
  colors[name.toLowerCase()] = [30 + i, 39];
  colors[`${name.toLowerCase()}Bright`] = [90 + i, 39];
  colors[`bg${name}`] = [40 + i, 49];
  colors[`bg${name}Bright`] = [100 + i, 49];
}

export const styles: Record<string, string> = {
  special: "cyan",
  number: "yellow",
  bigint: "yellow",
  boolean: "yellow",
  undefined: "grey",
  null: "bold",
  string: "green",
  symbol: "green",
  date: "magenta",
  regexp: "red",
};

export function paint(text: string, color: string | undefined): string {
  return color ? `\x1b[${colors[color][0]}m${text}\x1b[${colors[color][1]}m` : text;
}

export function stripControls(text: string): string {
  // oxlint-disable-next-line no-control-regex
  return text.includes("\x1b") ? text.replace(/\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))/g, "") : text;
}

const WIDE = /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\u{20000}-\u{3fffd}]/u;
const EMOJI = /\p{Emoji_Presentation}/u;
const UNSEEN = /[\p{Mn}\p{Me}\p{Cf}\p{Cc}]/u;

/** How many columns of a terminal a line takes. */
export function widthOf(text: string): number {
  let width = 0;
  for (const char of stripControls(text)) {
    width += char <= "~" ? 1 : UNSEEN.test(char) ? 0 : WIDE.test(char) || EMOJI.test(char) ? 2 : 1;
  }
  return width;
}

const SHORT_ESCAPES: Record<string, string> = {
  "\b": "\\b",
  "\t": "\\t",
  "\n": "\\n",
  "\f": "\\f",
  "\r": "\\r",
  "\\": "\\\\",
};
const NEEDS_ESCAPE = /[\p{Cc}\p{Cs}\\]/gu;

function escapeChar(char: string): string {
  const digits = char.charCodeAt(0).toString(16);
  return SHORT_ESCAPES[char] ?? (digits.length > 2 ? `\\u${digits}` : `\\x${digits.toUpperCase().padStart(2, "0")}`);
}

export const escape = (text: string): string => text.replace(NEEDS_ESCAPE, escapeChar);

/** Writes a string as a literal, with the kind of quote that needs no escape. */
export function quote(text: string): string {
  const mark = ["'", '"', "`"].find(
    (candidate) => !text.includes(candidate) && (candidate !== "`" || !text.includes("${")),
  );
  return mark ? mark + escape(text) + mark : `'${escape(text).replaceAll("'", "\\'")}'`;
}
