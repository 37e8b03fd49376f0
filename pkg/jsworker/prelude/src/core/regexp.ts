// V8 takes a slow, generic path for `test`, `match`, `replace` and `split` once RegExp.prototype is frozen,
// while `exec` stays quick.
// These do the common cases with `exec`, and leave the rest to V8.

type Replacer = (...args: unknown[]) => unknown;

const prototype = RegExp.prototype;
const { apply } = Reflect;
const { getPrototypeOf, hasOwn } = Object;
const builtInExec = prototype.exec;
const builtInTest = prototype.test;
const builtInMatch = prototype[Symbol.match];
const builtInReplace = prototype[Symbol.replace];
const builtInSplit = prototype[Symbol.split];

function isPlain(regexp: RegExp): boolean {
  return (
    regexp instanceof RegExp &&
    getPrototypeOf(regexp) === prototype &&
    regexp.exec === builtInExec &&
    !hasOwn(regexp, "constructor")
  );
}

function advance(regexp: RegExp, text: string, index: number): number {
  const wide = (text.codePointAt(index) ?? 0) > 0xffff && /[uv]/.test(regexp.flags);
  return index + (wide ? 2 : 1);
}

function digitAt(template: string, index: number): number {
  const digit = template.charCodeAt(index) - 48;
  return digit >= 0 && digit <= 9 ? digit : -1;
}

/** Expands `$&`, `$1` and the like. */
function substitute(template: string, match: RegExpExecArray, text: string): string {
  let result = "";
  let from = 0;
  for (let at = template.indexOf("$"); at >= 0; at = template.indexOf("$", from)) {
    result += template.slice(from, at);
    from = at + 2;
    const next = template[at + 1];
    let group = digitAt(template, at + 1);
    if (group >= 0) {
      const second = digitAt(template, at + 2);
      if (second >= 0 && group * 10 + second < match.length) {
        group = group * 10 + second;
        from++;
      }
      result += group >= 1 && group < match.length ? (match[group] ?? "") : template.slice(at, from);
    } else if (next === "&") result += match[0];
    else if (next === "$") result += "$";
    else if (next === "`") result += text.slice(0, match.index);
    else if (next === "'") result += text.slice(match.index + match[0].length);
    else if (next === "<" && match.groups && template.includes(">", from)) {
      const end = template.indexOf(">", from);
      result += match.groups[template.slice(from, end)] ?? "";
      from = end + 1;
    } else {
      result += "$";
      from--;
    }
  }
  return result + template.slice(from);
}

function callReplacer(replacer: Replacer, match: RegExpExecArray, text: string): string {
  if (match.groups) return `${replacer(...match, match.index, text, match.groups)}`;
  if (match.length === 1) return `${replacer(match[0], match.index, text)}`;
  if (match.length === 2) return `${replacer(match[0], match[1], match.index, text)}`;
  return `${replacer(...match, match.index, text)}`;
}

function nextMatch(regexp: RegExp, text: string): RegExpExecArray | null {
  const match = regexp.exec(text);
  if (match !== null && match[0] === "") regexp.lastIndex = advance(regexp, text, regexp.lastIndex);
  return match;
}

function matchEvery(regexp: RegExp, text: string): string[] | null {
  const found: string[] = [];
  regexp.lastIndex = 0;
  for (let match = nextMatch(regexp, text); match !== null; match = nextMatch(regexp, text)) found.push(match[0]);
  return found.length > 0 ? found : null;
}

function replaceWithTemplate(regexp: RegExp, text: string, template: string): string {
  const literal = !template.includes("$");
  const all = regexp.global;
  let result = "";
  let from = 0;
  if (all) regexp.lastIndex = 0;
  for (
    let match = all ? nextMatch(regexp, text) : regexp.exec(text);
    match !== null;
    match = all ? nextMatch(regexp, text) : null
  ) {
    result += text.slice(from, match.index) + (literal ? template : substitute(template, match, text));
    from = match.index + match[0].length;
  }
  return result + text.slice(from);
}

function replaceWithFunction(regexp: RegExp, text: string, replacer: Replacer): string {
  // All matches come first, because the replacer may use the same regexp.
  const matches: RegExpExecArray[] = [];
  if (regexp.global) {
    regexp.lastIndex = 0;
    for (let match = nextMatch(regexp, text); match !== null; match = nextMatch(regexp, text)) matches.push(match);
  } else {
    const match = regexp.exec(text);
    if (match !== null) matches.push(match);
  }
  let result = "";
  let from = 0;
  for (const match of matches) {
    result += text.slice(from, match.index) + callReplacer(replacer, match, text);
    from = match.index + match[0].length;
  }
  return result + text.slice(from);
}

let lastSource = "";
let lastFlags = "";
let lastSplitter: RegExp | undefined;

function splitterFor(regexp: RegExp): RegExp {
  const { source, flags } = regexp;
  if (!lastSplitter || source !== lastSource || flags !== lastFlags) {
    lastSplitter = new RegExp(source, `${flags.replaceAll("g", "").replaceAll("y", "")}g`);
    lastSource = source;
    lastFlags = flags;
  }
  return lastSplitter;
}

function split(splitter: RegExp, text: string): (string | undefined)[] {
  const parts: (string | undefined)[] = [];
  let from = (splitter.lastIndex = 0);
  for (let match = splitter.exec(text); match !== null && match.index < text.length; match = splitter.exec(text)) {
    if (splitter.lastIndex === from) {
      splitter.lastIndex = advance(splitter, text, from);
      continue;
    }
    parts.push(text.slice(from, match.index));
    for (let group = 1; group < match.length; group++) parts.push(match[group]);
    from = splitter.lastIndex;
  }
  parts.push(text.slice(from));
  return parts;
}

const quick = {
  test(this: RegExp, text: unknown): unknown {
    if (typeof text === "string" && isPlain(this)) return this.exec(text) !== null;
    return apply(builtInTest, this, [text]);
  },
  [Symbol.match](this: RegExp, text: unknown): unknown {
    if (typeof text === "string" && isPlain(this)) return this.global ? matchEvery(this, text) : this.exec(text);
    return apply(builtInMatch, this, [text]);
  },
  [Symbol.replace](this: RegExp, text: unknown, replacement: unknown): unknown {
    if (typeof text === "string" && isPlain(this)) {
      if (typeof replacement === "string") return replaceWithTemplate(this, text, replacement);
      if (typeof replacement === "function") return replaceWithFunction(this, text, replacement as Replacer);
    }
    return apply(builtInReplace, this, [text, replacement]);
  },
  [Symbol.split](this: RegExp, text: unknown, limit: unknown): unknown {
    if (typeof text === "string" && text !== "" && limit === undefined && isPlain(this)) {
      return split(splitterFor(this), text);
    }
    return apply(builtInSplit, this, [text, limit]);
  },
};

export function speedUpRegExps(): void {
  for (const key of ["test", Symbol.match, Symbol.replace, Symbol.split] as const) {
    Object.defineProperty(prototype, key, { value: quick[key] });
  }
}
