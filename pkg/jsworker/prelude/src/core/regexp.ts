// V8 takes a slow, generic path for `test`, `match`, `replace` and `split` once RegExp.prototype is frozen,
// while `exec` stays quick.
// These do the common cases with `exec`, and leave the rest to V8.

import { expand, parseTemplate } from "./regexp-template";

type Replacer = (...args: unknown[]) => unknown;

const prototype = RegExp.prototype;
const { apply } = Reflect;
const { getPrototypeOf } = Object;
const builtInExec = prototype.exec;
const builtInTest = prototype.test;
const builtInMatch = prototype[Symbol.match];
const builtInReplace = prototype[Symbol.replace];
const builtInSplit = prototype[Symbol.split];

function isPlain(regexp: RegExp): boolean {
  return regexp?.exec === builtInExec && regexp.constructor === RegExp && getPrototypeOf(regexp) === prototype;
}

function advance(regexp: RegExp, text: string, index: number): number {
  const wide = (text.codePointAt(index) ?? 0) > 0xffff && (regexp.unicode || regexp.unicodeSets);
  return index + (wide ? 2 : 1);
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
  const all = regexp.global;
  if (all) regexp.lastIndex = 0;
  let match = all ? nextMatch(regexp, text) : regexp.exec(text);
  if (match === null) return text;
  const pieces = template.includes("$") ? parseTemplate(template, match) : undefined;
  let result = "";
  let from = 0;
  while (match !== null) {
    result += text.slice(from, match.index) + (pieces ? expand(pieces, match, text) : template);
    from = match.index + match[0].length;
    match = all ? nextMatch(regexp, text) : null;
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

/** Tells apart the flags that change what is matched. Reading `flags` costs more than a short split. */
function modeOf(regexp: RegExp): number {
  return (
    (regexp.ignoreCase ? 1 : 0) |
    (regexp.multiline ? 2 : 0) |
    (regexp.dotAll ? 4 : 0) |
    (regexp.unicode ? 8 : 0) |
    (regexp.unicodeSets ? 16 : 0)
  );
}

const maxSplitters = 64;
const splitters = new Map<string, { mode: number; splitter: RegExp }>();

/** Returns a global copy of the regexp, because a split must not touch the caller's `lastIndex`. */
function splitterFor(regexp: RegExp): RegExp {
  const { source } = regexp;
  const mode = modeOf(regexp);
  const known = splitters.get(source);
  if (known?.mode === mode) return known.splitter;
  if (splitters.size >= maxSplitters) splitters.clear();
  const splitter = new RegExp(source, `${regexp.flags.replaceAll("g", "").replaceAll("y", "")}g`);
  splitters.set(source, { mode, splitter });
  return splitter;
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
