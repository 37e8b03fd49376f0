// Channels reach each other within one isolate, and so within one function or one script.
import { Timer } from "../core/timers";
import { DOMException } from "./dom-exception";
import { postedMessage } from "./event-types";
import { callbacksOf, defineEventHandlers, EventTarget, fire, watchListeners } from "./events";
import { structuredClone } from "./structured-clone";
import { defineInterface, requireArguments } from "./webidl";

type Member = WeakRef<BroadcastChannel>;

// Held weakly, so that a channel that a request only posts to and never closes does not outlast it.
const membersByName = new Map<string, Set<Member>>();
const listening = new Set<BroadcastChannel>();
let joinsUntilPruning = 64;

function leave(name: string, member: Member): void {
  const members = membersByName.get(name);
  members?.delete(member);
  if (members?.size === 0) membersByName.delete(name);
}

/** Forgets the channels that have been collected, less often the more there are left. */
function prune(): void {
  joinsUntilPruning = 64;
  for (const [name, members] of membersByName) {
    for (const member of members) if (!member.deref()) leave(name, member);
    joinsUntilPruning += members.size;
  }
}

function join(name: string, member: Member): void {
  if (--joinsUntilPruning === 0) prune();
  membersByName.set(name, (membersByName.get(name) ?? new Set<Member>()).add(member));
}

export class BroadcastChannel extends EventTarget {
  readonly #name: string;
  readonly #member: Member = new WeakRef(this);
  #closed = false;

  constructor(name: unknown) {
    requireArguments(arguments.length, 1, "BroadcastChannel");
    super();
    this.#name = `${name}`;
    join(this.#name, this.#member);
    watchListeners(this, () => this.#closed || listening.add(this));
  }

  get name(): string {
    return this.#name;
  }

  postMessage(message: unknown): void {
    requireArguments(arguments.length, 1, "BroadcastChannel.postMessage");
    if (this.#closed) throw new DOMException("The BroadcastChannel is closed", "InvalidStateError");
    const snapshot = structuredClone(message);
    for (const member of membersByName.get(this.#name) ?? []) {
      const channel = member.deref();
      if (channel && channel !== this) void new Timer(() => channel.#receive(snapshot), 0);
    }
  }

  #receive(snapshot: unknown): void {
    if (this.#closed || callbacksOf(this, "message").length === 0) return;
    fire(this, postedMessage(structuredClone(snapshot)));
  }

  close(): void {
    this.#closed = true;
    listening.delete(this);
    leave(this.#name, this.#member);
  }
}

defineEventHandlers(BroadcastChannel, ["message", "messageerror"]);
defineInterface(BroadcastChannel, "BroadcastChannel", ["name"]);
