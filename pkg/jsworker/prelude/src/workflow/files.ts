// The files of a workflow or of one attempt at a step. The other side is internal/ops/workflow.
import { op } from "../core/ops";
import { fromBase64 } from "./values";

/** What a step did to the files, as the journal holds it. */
export type Changes = readonly object[];

export interface FileRequest {
  op:
    | "op_read_file"
    | "op_read_file_bytes"
    | "op_write_file"
    | "op_write_file_bytes"
    | "op_remove_file"
    | "op_list_files";
  name: string;
  data?: string | Uint8Array;
}

const clean = op<(path: string) => string>("flow.clean");
const reset = op<() => void>("flow.reset");
const fork = op<(tree: number) => number>("flow.fork");
const drop = op<(tree: number) => void>("flow.drop");
const changes = op<(tree: number) => Changes | undefined>("flow.changes");
const apply = op<(tree: number, changes: string, replaying: boolean) => void>("flow.apply");
const read = op<(tree: number, path: string, asBase64: boolean) => string>("flow.read");
const write = op<(tree: number, path: string, data: FileRequest["data"]) => void>("flow.write");
const remove = op<(tree: number, path: string) => void>("flow.remove");
const list = op<(tree: number, path: string) => string[]>("flow.list");

export function changesFiles({ op: kind, data }: FileRequest): boolean {
  return data !== undefined || kind === "op_remove_file";
}

/** Turns a journaled result into what the workflow gets. */
export function fileResult({ op: kind }: FileRequest, result: unknown): unknown {
  return kind === "op_read_file_bytes" ? fromBase64(result as string) : (result ?? undefined);
}

/** Returns the workflow's own tree, empty. */
export function emptyTree(): Tree {
  reset();
  return new Tree(0, 0);
}

export class Tree {
  readonly #number: number;
  /** How many changes its parent had had when it was forked. */
  readonly #forkedAt: number;
  #changeCount = 0;
  readonly #changedAt = new Map<string, number>();
  /** What it has learnt of its parent's files, and the files that it went on to change. */
  readonly #read = new Set<string>();
  readonly #listed = new Set<string>();
  readonly #readThenChanged = new Set<string>();

  constructor(number: number, forkedAt: number) {
    this.#number = number;
    this.#forkedAt = forkedAt;
  }

  /** Returns the result as the journal holds it. */
  perform({ op: kind, name, data }: FileRequest): unknown {
    if (kind === "op_read_file" || kind === "op_read_file_bytes") {
      this.#noteRead(clean(name));
      return read(this.#number, name, kind === "op_read_file_bytes");
    }
    if (kind === "op_list_files") {
      this.#listed.add(clean(name).replace(/\/?$/, "/"));
      return list(this.#number, name);
    }
    if (kind === "op_remove_file") remove(this.#number, name);
    else write(this.#number, name, data);
    this.#noteChange(clean(name));
    return null;
  }

  #noteRead(path: string): void {
    if (!this.#changedAt.has(path)) this.#read.add(path);
  }

  #noteChange(path: string): void {
    const isFirst = !this.#changedAt.has(path);
    this.#changedAt.set(path, ++this.#changeCount);
    if (!isFirst || this.#number === 0) return;
    const wasSeen = this.#read.has(path) || [...this.#listed].some((folder) => path.startsWith(folder));
    if (wasSeen) this.#readThenChanged.add(path);
  }

  /** Returns a snapshot that changes on its own. */
  fork(): Tree {
    return new Tree(fork(this.#number), this.#changeCount);
  }

  /** What has been done to a fork, if anything. */
  changes(): Changes | undefined {
    return changes(this.#number);
  }

  /** Makes all of a fork's changes or none. It refuses one that would undo a change which the fork never saw. */
  merge(forked: Tree, made: Changes | undefined): void {
    for (const path of forked.#readThenChanged) {
      if ((this.#changedAt.get(path) ?? 0) <= forked.#forkedAt) continue;
      const cause = `the file ${JSON.stringify(path.slice(1))} was changed by another step after this one looked at it`;
      const message = `${cause}; run the steps in turn, or give this one retries`;
      throw Object.assign(new Error(message), { code: "ECONFLICT", path: path.slice(1) });
    }
    if (made) apply(this.#number, JSON.stringify(made), false);
    for (const path of forked.#read) this.#noteRead(path);
    for (const folder of forked.#listed) this.#listed.add(folder);
    for (const path of forked.#changedAt.keys()) this.#noteChange(path);
  }

  /** Makes the changes of a step that is replayed. */
  redo(made: Changes | undefined): void {
    if (made) apply(this.#number, JSON.stringify(made), true);
  }

  drop(): void {
    drop(this.#number);
  }
}
