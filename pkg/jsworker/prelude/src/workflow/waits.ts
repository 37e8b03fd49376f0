// What the workflow waits for between steps: time, people, signals and children.
// Each outcome comes at the time when it happened, not when the run heard of it, so a race has one winner.
import type { Alarm } from "./alarms";
import { restoreError, type StoredError } from "./errors";
import type { Answer, End, Entry, Host, Message, PlacedEntry, Start } from "./host";
import type { Scheduler } from "./scheduler";

type HumanWait = NonNullable<End["waits"]>[number];

/** An operation that has no outcome yet. */
interface Open {
  readonly entry: PlacedEntry;
  /** Has `outcome` journaled at a time, unless another is first. */
  offer(at: number, outcome: Entry): void;
  /** Likewise for a deadline, which loses to any message that was sent in time. */
  expireAt(at: number, outcome: Entry): void;
}

/** How an operation comes by its outcome. */
interface Watcher {
  /** Looks for it among the messages, and returns true once it has offered one. */
  look?(): boolean;
  /** Offers the outcome that time alone brings. */
  expire?(): void;
  /** Is told that the operation is over, and of its outcome if it has one. */
  close?(outcome: Entry | undefined): void;
}

export class Waits {
  readonly humans = new Set<HumanWait>();
  readonly signals = new Set<{ name: string }>();
  readonly children = new Set<string>();
  /** Called when a human, a signal or a child is no longer waited for. */
  onsettled = (): void => {};

  /** The messages that nothing has taken, by kind and name, oldest first. */
  readonly #inbox = new Map<string, Message[]>();
  readonly #looking = new Set<Watcher>();
  readonly #waitNames = new Set<string>();
  #humansBegun = 0;
  #childrenBegun = 0;

  constructor(
    private readonly host: Host,
    private readonly scheduler: Scheduler,
    private readonly start: Start,
  ) {}

  receive(message: Message): void {
    const queue = this.#queue(message.kind, message.name);
    const later = queue.findLastIndex((other) => other.number < message.number) + 1;
    queue.splice(later, 0, message);
    for (const watcher of this.#looking) if (watcher.look?.()) this.#looking.delete(watcher);
  }

  #queue(kind: Message["kind"], name: string): Message[] {
    const key = `${kind} ${name}`;
    const queue = this.#inbox.get(key) ?? [];
    this.#inbox.set(key, queue);
    return queue;
  }

  #take(kind: Message["kind"], name: string): Message | undefined {
    return this.#inbox.get(`${kind} ${name}`)?.shift();
  }

  /** The host only polls for messages, so one that was sent just before a deadline may be yet to arrive. */
  #knowsAllBefore(time: number): boolean {
    return this.#looking.size === 0 || this.start.skipSleeps || this.host.hasHeardUpTo(time);
  }

  /** Journals an operation, and resolves to the result of its outcome. */
  #await(op: string, name: string | undefined, fields: () => Omit<Entry, "op">, watch: (open: Open) => Watcher) {
    const { scheduler } = this;
    return new Promise((resolve, reject) => {
      const begin = (entry: PlacedEntry): void => {
        const alarms: Alarm[] = [];
        const offer = (at: number, outcome: Entry, isReady?: () => boolean): void => {
          const conclude = (): void => scheduler.conclude({ ...outcome, ref: entry.position });
          alarms.push(scheduler.alarms.add(at, conclude, isReady));
        };
        const expireAt = (at: number, outcome: Entry): void => offer(at, outcome, () => this.#knowsAllBefore(at));
        const watcher = watch({ entry, offer, expireAt });
        const close = (outcome: Entry | undefined): void => {
          for (const alarm of alarms) scheduler.alarms.cancel(alarm);
          this.#looking.delete(watcher);
          watcher.close?.(outcome);
          if (watcher.look) this.onsettled();
        };
        const goLive = (): void => {
          if (watcher.look?.() === false) this.#looking.add(watcher);
          watcher.expire?.();
        };
        const accept = (outcome: PlacedEntry): boolean => {
          const { position, result } = outcome;
          close(outcome);
          if (outcome.is_error) scheduler.deliverFailure(position, () => reject(restoreError(result as StoredError)));
          else scheduler.deliver(position, () => resolve(op === "op_set_timeout" ? undefined : result));
          return true;
        };
        scheduler.expect(entry.position, { goLive, accept, abandon: () => close(undefined), reject });
      };
      scheduler.ask({ op, name, perform: () => ({ op, name, ...fields() }), begin });
    });
  }

  sleep(end: (now: number) => number): Promise<unknown> {
    const fields = (): Omit<Entry, "op"> => {
      const now = this.scheduler.alarms.now();
      const until = end(now);
      return { result: null, args: { ms: until - now, until } };
    };
    return this.#await("op_set_timeout", undefined, fields, ({ entry, expireAt }) => ({
      expire: () => expireAt((entry.args as { until: number }).until, { op: "op_timer_fired", result: null }),
    }));
  }

  human(request: unknown): Promise<unknown> {
    const ordinal = this.#humansBegun++;
    const taskId = `task-${this.start.digest.slice(0, 16)}-${ordinal}`;
    const fields = (): Omit<Entry, "op"> => ({ args: request, result: { taskId, ordinal } });
    return this.#await("op_hitl_wait", undefined, fields, ({ entry, offer }) => {
      const wait = { taskId, ordinal, request: entry.args };
      const names = [taskId, ...this.#newNames(entry.args as Record<string, unknown>)];
      this.humans.add(wait);
      const look = (): boolean => {
        const sent = names.flatMap((name) => this.#take("answer", name) ?? []).sort((a, b) => a.number - b.number);
        const answer = this.start.answers[ordinal] ?? (sent[0]?.value as Answer | undefined);
        if (answer) offer(Date.parse(answer.resolvedAt), { op: "op_hitl_resolve", name: taskId, result: answer });
        return answer !== undefined;
      };
      return { look, close: () => void this.humans.delete(wait) };
    });
  }

  /** An early answer that gives a name is for the first wait of that name. */
  #newNames({ name, title }: Record<string, unknown>): string[] {
    const names = [name, title].filter((each) => typeof each === "string" && !this.#waitNames.has(each)) as string[];
    for (const each of names) this.#waitNames.add(each);
    return names;
  }

  signal(name: string, timeout: number | undefined): Promise<unknown> {
    const fields = (): Omit<Entry, "op"> => ({
      result: null,
      args: timeout === undefined ? {} : { ms: timeout, until: this.scheduler.alarms.now() + timeout },
    });
    return this.#await("op_wait_for", name, fields, ({ entry, offer, expireAt }) => {
      const { until } = entry.args as { until?: number };
      const awaited = { name };
      let taken: Message | undefined;
      this.signals.add(awaited);
      return {
        look: () => {
          const first = this.#inbox.get(`signal ${name}`)?.[0];
          if (!first || first.at > (until ?? Infinity)) return false; // a late one is the next wait's
          taken = this.#take("signal", name);
          if (taken) offer(taken.at, { op: "op_signal", name, result: taken.value, message: taken.number });
          return taken !== undefined;
        },
        expire() {
          if (until !== undefined) expireAt(until, { op: "op_signal_timeout", name, result: null });
        },
        close: (outcome) => {
          this.signals.delete(awaited);
          if (taken && outcome?.message !== taken.number) this.receive(taken); // it lost to the deadline or a cancel
        },
      };
    });
  }

  /** In a test, returns the ending that the case gives a child. */
  #standIn(workflow: string): Pick<Message, "at" | "value"> | undefined {
    const results = this.start.childResults;
    if (!results) return undefined;
    if (Object.hasOwn(results, workflow)) return { at: 0, value: { result: results[workflow] } };
    const message = `a test starts no child; give the result of ${JSON.stringify(workflow)} in \`children\``;
    return { at: 0, value: { error: { name: "ChildError", message } } };
  }

  /** The host starts a child once its entry is durable. */
  child(workflow: string, input: unknown): Promise<unknown> {
    const id = `child-${this.start.digest}-${this.#childrenBegun++}`;
    const fields = (): Omit<Entry, "op"> => ({ args: { input }, result: { id } });
    return this.#await("op_child", workflow, fields, ({ offer }) => {
      this.children.add(id);
      const look = (): boolean => {
        const ending = this.#standIn(workflow) ?? this.#take("child", id);
        if (!ending) return false;
        const { result, error } = ending.value as { result: unknown; error?: StoredError };
        offer(ending.at, { op: "op_child_complete", name: workflow, is_error: !!error, result: error ?? result });
        return true;
      };
      return { look, close: () => void this.children.delete(id) };
    });
  }
}
