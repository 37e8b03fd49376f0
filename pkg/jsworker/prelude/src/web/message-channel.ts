import { Timer } from "../core/timers";
import { DOMException } from "./dom-exception";
import { postedMessage } from "./event-types";
import { defineEventHandlers, Event, EventTarget, fire } from "./events";
import { cloneWithTransfer, registerPortTransfer, transferListOf } from "./structured-clone";
import { defineInterface, INTERNAL, isIterable, requireArguments, requireInternal, type Transfer } from "./webidl";

/** One end of a channel, which outlasts a port that is transferred. */
interface End {
  port: MessagePort;
  peer: End | undefined;
  /** What has come before the port was started. Undefined once it has been. */
  waiting: Event[] | undefined;
  closed: boolean;
}

const newEnd = (port: MessagePort): End => ({ port, peer: undefined, waiting: [], closed: false });

function deliver(end: End, event: Event): void {
  if (end.waiting) return void end.waiting.push(event);
  void new Timer(() => (end.waiting ? end.waiting.push(event) : fire(end.port, event)), 0);
}

let endOf: (port: MessagePort) => End;
/** Moves a port's end to its successor, and leaves the port closed. */
let handOver: (port: MessagePort, successor: MessagePort) => void;

export class MessagePort extends EventTarget {
  #end = newEnd(this);

  constructor(token: unknown = undefined) {
    requireInternal(token);
    super();
  }

  postMessage(message: unknown, options: unknown = undefined): void {
    requireArguments(arguments.length, 1, "postMessage");
    const transfer = isIterable(options) ? [...options] : transferListOf(options);
    if (transfer.includes(this)) throw new DOMException("A port cannot be sent through itself", "DataCloneError");
    const [data, ports] = cloneWithTransfer(message, transfer);
    if (this.#end.peer) deliver(this.#end.peer, postedMessage(data, ports));
  }

  start(): void {
    const { waiting = [] } = this.#end;
    this.#end.waiting = undefined;
    for (const event of waiting) deliver(this.#end, event);
  }

  close(): void {
    const { peer } = this.#end;
    this.#end.closed = true;
    if (!peer) return;
    this.#end.peer = peer.peer = undefined;
    deliver(peer, new Event("close"));
  }

  static {
    endOf = (port) => port.#end;
    handOver = (port, successor) => {
      successor.#end = port.#end;
      successor.#end.port = successor;
      successor.#end.waiting ??= [];
      port.#end = { ...newEnd(port), closed: true };
    };
  }
}

function transferPort(port: MessagePort): Transfer {
  if (endOf(port).closed) {
    throw new DOMException("A port that is closed or was transferred cannot be transferred", "DataCloneError");
  }
  const successor = new MessagePort(INTERNAL);
  return { successor, complete: () => handOver(port, successor) };
}

export class MessageChannel {
  readonly #port1 = new MessagePort(INTERNAL);
  readonly #port2 = new MessagePort(INTERNAL);

  constructor() {
    endOf(this.#port1).peer = endOf(this.#port2);
    endOf(this.#port2).peer = endOf(this.#port1);
  }

  get port1(): MessagePort {
    return this.#port1;
  }

  get port2(): MessagePort {
    return this.#port2;
  }
}

registerPortTransfer(transferPort);
defineEventHandlers(MessagePort, ["message"], (port) => port.start());
defineEventHandlers(MessagePort, ["messageerror", "close"]);
defineInterface(MessagePort, "MessagePort");
defineInterface(MessageChannel, "MessageChannel", ["port1", "port2"]);
