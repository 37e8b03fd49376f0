// Streams of messages with the host. The other side is a jshost.Service, or a jshost.Task.
import { op } from "./ops";
import { asyncOp, contextValue, currentTask, type OwnedStream, runAs, type Task } from "./task";

export type Message = string | ArrayBufferLike | ArrayBufferView;

/** What a read or `drained` rejects with. The code is that of the service's jshost.Failure, or empty. */
export type HostError = Error & { code: string };

const open = op<(service: string, header: Message) => number>("stream.open");
const write = op<(id: number, message: Message, more?: Message) => boolean>("stream.write");
const end = op<(id: number) => void>("stream.end");
const close = op<(id: number) => void>("stream.close");
const drained = asyncOp<(id: number) => Promise<void>>("stream.drained");
const read = asyncOp<(id: number, mode: number) => Promise<Uint8Array | string | null>>("stream.read");

// The same as readMode in the worker.
const BYTES = 0;
const TEXT = 1;
const MARKED_TEXT = 2;

export class HostStream implements OwnedStream {
  reading = false;
  /** Called if the stream is closed for its user, as when its task hits a limit. It must not call user code. */
  onlost: ((why: string) => void) | undefined = undefined;
  private closed = false;

  constructor(
    private readonly id: number,
    private readonly task: Task,
  ) {}

  /**
   * Sends `message` then `more` as one message; strings go as UTF-8. After false, await
   * `drained` before the next. A stream that has failed takes nothing and gives false.
   */
  write(message: Message, more?: Message): boolean {
    return write(this.id, message, more);
  }

  drained(): Promise<void> {
    return this.wait(() => drained(this.id));
  }

  /** Tells the host that nothing more will be written. */
  end(): void {
    end(this.id);
  }

  /** Resolves to the next message, or null after the last. One read at a time. */
  read(): Promise<Uint8Array<ArrayBuffer> | null> {
    return this.receive(BYTES) as Promise<Uint8Array<ArrayBuffer> | null>;
  }

  readText(): Promise<string | null> {
    return this.receive(TEXT) as Promise<string | null>;
  }

  /** As `read`, but a message that is "T" and well-formed UTF-8 comes as a string. */
  readMarkedText(): Promise<Uint8Array<ArrayBuffer> | string | null> {
    return this.receive(MARKED_TEXT) as Promise<Uint8Array<ArrayBuffer> | string | null>;
  }

  /** Abandons the stream, and rejects a read in progress. Call it when done. */
  close(): void {
    this.closed = true;
    this.task.owner.removeStream(this);
    close(this.id);
  }

  lose(why: string): void {
    this.onlost?.(why);
    this.close();
  }

  private receive(mode: number): Promise<unknown> {
    const message = this.wait(() => read(this.id, mode));
    if (this.id === this.task.id || this.closed) return message;
    const done = (): void => void (this.reading = false);
    this.reading = true;
    this.task.owner.addStream(this);
    message.then(done, done);
    return message;
  }

  /** A wait belongs to the stream's task, so that a shared stream is not stuck when another of its users is lost. */
  private wait<T>(start: () => Promise<T>): Promise<T> {
    const { owner } = this.task;
    return owner.ended || owner === currentTask() ? start() : runAs(owner, contextValue(), start);
  }
}

/** Calls a host service, on behalf of the current task. The header is limited to 1 MiB. */
export function openStream(service: string, header: Message): HostStream {
  const task = currentTask();
  if (task.ended) throw new Error(`${service} is not possible after the request has ended`);
  const stream = new HostStream(open(service, header), task);
  task.addStream(stream);
  return stream;
}

/** The stream between a task and whoever started it. End it with `task.finish`. */
export function taskStream(task: Task): HostStream {
  return new HostStream(task.id, task);
}
