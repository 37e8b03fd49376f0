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

export class Tree {
  readonly #number: number;

  /** With no number, it is the workflow's own tree. */
  constructor(number = 0) {
    this.#number = number;
  }

  /** Returns the result as the journal holds it. */
  perform({ op: kind, name, data }: FileRequest): unknown {
    if (kind === "op_read_file" || kind === "op_read_file_bytes") {
      return read(this.#number, name, kind === "op_read_file_bytes");
    }
    if (kind === "op_list_files") return list(this.#number, name);
    if (kind === "op_remove_file") remove(this.#number, name);
    else write(this.#number, name, data);
    return null;
  }

  /** Returns a snapshot that changes on its own. */
  fork(): Tree {
    return new Tree(fork(this.#number));
  }

  /** What has been done to a fork, if anything. */
  changes(): Changes | undefined {
    return changes(this.#number);
  }

  /** Makes all of the changes or, unless `replaying`, none. */
  apply(made: Changes | undefined, replaying = false): void {
    if (made) apply(this.#number, JSON.stringify(made), replaying);
  }

  drop(): void {
    drop(this.#number);
  }
}
