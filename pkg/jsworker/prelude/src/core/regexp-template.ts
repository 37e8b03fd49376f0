// The second argument of `replace`, with its `$&`, `$1` and the like, read once for all matches.

/** Plain text, the number of a group, or a rarer part of the match. */
type Piece = string | number | ((match: RegExpExecArray, text: string) => string);

const before: Piece = (match, text) => text.slice(0, match.index);
const after: Piece = (match, text) => text.slice(match.index + match[0].length);

function digitAt(template: string, index: number): number {
  const digit = template.charCodeAt(index) - 48;
  return digit >= 0 && digit <= 9 ? digit : -1;
}

/** What a `$` means depends on the groups that the regexp has, which any one of its matches shows. */
export function parseTemplate(template: string, sample: RegExpExecArray): Piece[] {
  const pieces: Piece[] = [];
  let from = 0;
  for (let at = template.indexOf("$"); at >= 0; at = template.indexOf("$", from)) {
    if (at > from) pieces.push(template.slice(from, at));
    from = at + 2;
    const next = template[at + 1];
    let group = digitAt(template, at + 1);
    if (group >= 0) {
      const second = digitAt(template, at + 2);
      if (second >= 0 && group * 10 + second < sample.length) {
        group = group * 10 + second;
        from++;
      }
      pieces.push(group >= 1 && group < sample.length ? group : template.slice(at, from));
    } else if (next === "&") pieces.push(0);
    else if (next === "$") pieces.push("$");
    else if (next === "`") pieces.push(before);
    else if (next === "'") pieces.push(after);
    else if (next === "<" && sample.groups && template.includes(">", from)) {
      const end = template.indexOf(">", from);
      const name = template.slice(from, end);
      pieces.push((match) => match.groups?.[name] ?? "");
      from = end + 1;
    } else {
      pieces.push("$");
      from--;
    }
  }
  if (from < template.length) pieces.push(template.slice(from));
  return pieces;
}

export function expand(pieces: Piece[], match: RegExpExecArray, text: string): string {
  let result = "";
  for (let index = 0; index < pieces.length; index++) {
    const piece = pieces[index];
    if (typeof piece === "string") result += piece;
    else if (typeof piece === "number") result += match[piece] ?? "";
    else result += piece(match, text);
  }
  return result;
}
