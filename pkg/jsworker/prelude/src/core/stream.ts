// Streams of messages with the host. The other side is a jshost.Service, or a jshost.Task.
import { op } from "./ops";
import { asyncOp, currentTask, type Task } from "./task";

export type Message = string | ArrayBufferLike | ArrayBufferView;

/** What a read or `drained` rejects with. The code is that of the service's jshost.Failure, or empty. */
export type HostError = Error & { code: string };

const open = op<(service: string, header: Message) => number>("stream.open");
const write = op<(id: number, message: Message, more?: Message) => boolean>("stream.write");
const end = op<(id: number) => void>("stream.end");
const close = op<(id: number) => void>("stream.close");
const drained = asyncOp<(id: number) => Promise<void>>("stream.drained");
const read = asyncOp<(id: number, asText: boolean) => Promise<Uint8Array | string | null>>("stream.read");

export class HostStream {
  constructor(private readonly id: number) {}

  /**
   * Sends `message` then `more` as one message; strings go as UTF-8. After false, await
   * `drained` before the next. A stream that has failed takes nothing and gives false.
   */
  write(message: Message, more?: Message): boolean {
    return write(this.id, message, more);
  }

  drained(): Promise<void> {
    return drained(this.id);
  }

  /** Tells the host that nothing more will be written. */
  end(): void {
    end(this.id);
  }

  /** Resolves to the next message, or null after the last. One read at a time. */
  read(): Promise<Uint8Array<ArrayBuffer> | null> {
    return read(this.id, false) as Promise<Uint8Array<ArrayBuffer> | null>;
  }

  readText(): Promise<string | null> {
    return read(this.id, true) as Promise<string | null>;
  }

  /** Abandons the stream, and rejects a read in progress. Call it when done; the end of the task does too. */
  close(): void {
    close(this.id);
  }
}

/** Calls a host service, on behalf of the current task. The header is limited to 1 MiB. */
export function openStream(service: string, header: Message): HostStream {
  if (currentTask().ended) throw new Error(`${service} is not possible after the request has ended`);
  return new HostStream(open(service, header));
}

/** The stream between a task and whoever started it. End it with `task.finish`. */
export function taskStream(task: Task): HostStream {
  return new HostStream(task.id);
}
