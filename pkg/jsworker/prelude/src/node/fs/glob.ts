// fs.glob.
import { absolute } from "../cwd";
import { checkObject, checkString, invalidType } from "../errors";
import { posix } from "../path";
import { pathText } from "./arguments";
import { constants } from "./constants";
import { compileGlob, GLOBSTAR } from "./glob-pattern";
import { fromName } from "./names";
import { Dirent } from "./stats";
import { kindOf, vfs } from "./vfs";

type Part = string | typeof GLOBSTAR | { test(name: string): boolean };

const { S_IFDIR } = constants;

/** What cannot be read matches nothing. */
function quietly<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function toPatterns(given: unknown, name: string): string[] {
  if (!Array.isArray(given)) return [checkString(given, name)];
  return given.map((pattern, i) => checkString(pattern, `${name}[${i}]`));
}

class Search {
  readonly found = new Set<string>();
  readonly #root: string;
  readonly #withFileTypes: boolean;
  readonly #excludes: (path: string) => unknown;

  constructor({ cwd = ".", exclude, withFileTypes }: Record<string, unknown>) {
    this.#root = absolute(pathText(cwd, "options.cwd"));
    this.#withFileTypes = Boolean(withFileTypes);
    this.#excludes = this.#toExclusion(exclude ?? []);
  }

  present(path: string): unknown {
    if (!this.#withFileTypes) return fromName(path);
    const whole = this.#resolve(path);
    const kind = kindOf(vfs.stat(whole, false)) as number;
    return new Dirent(fromName(posix.basename(whole)), fromName(posix.dirname(whole)), kind);
  }

  /** `visited` keeps a pattern with many `**` from taking exponential time. */
  visit(path: string, parts: Part[], visited: Set<string>): void {
    const key = `${parts.length} ${path}`;
    if (visited.has(key)) return;
    visited.add(key);
    const [part, ...rest] = parts;
    if (part === undefined) return void this.found.add(path);
    const descend = (name: string, next: Part[]): void => {
      const child = posix.join(path, name);
      const exists = quietly(() => vfs.stat(this.#resolve(child), false, true));
      if (exists && !this.#excludes(child)) this.visit(child, next, visited);
    };
    if (!this.#isFolder(path)) return;
    if (typeof part === "string") return descend(part, rest);
    if (part === GLOBSTAR) this.visit(path, rest, visited);
    for (const [name, kind] of vfs.readdir(this.#resolve(path))) {
      if (part !== GLOBSTAR) {
        if (part.test(name)) descend(name, rest);
      } else if (!name.startsWith(".") && (kind === S_IFDIR || rest.length === 0)) {
        descend(name, kind === S_IFDIR ? parts : rest);
      }
    }
  }

  #resolve(path: string): string {
    return posix.resolve(this.#root, path);
  }

  #isFolder(path: string): boolean {
    return kindOf(quietly(() => vfs.stat(this.#resolve(path), true, true))) === S_IFDIR;
  }

  #toExclusion(exclude: unknown): (path: string) => unknown {
    if (typeof exclude === "function") return (path) => exclude(this.present(path));
    if (!Array.isArray(exclude)) throw invalidType("options.exclude", "of type function or string[]", exclude);
    const globs = toPatterns(exclude, "options.exclude").map((pattern) => compileGlob(this.#resolve(pattern)));
    return (path) => globs.some((one) => one.match(this.#resolve(path) + (this.#isFolder(path) ? "/" : "")));
  }
}

export function glob(patterns: unknown, options: unknown = {}): unknown[] {
  const search = new Search(checkObject(options, "options"));
  for (const pattern of toPatterns(patterns, "patterns")) {
    for (const parts of compileGlob(pattern).set as Part[][]) {
      search.visit(parts[0] === "" ? "/" : ".", parts, new Set());
    }
  }
  return [...search.found].map((path) => search.present(path));
}
