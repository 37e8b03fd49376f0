// Steps take turns at the invocation's sandbox. Each turn starts from the snapshot that the last success left, so
// the changes of a failure are gone. The other side is internal/workflow/box.
import { type HostError, type HostStream, openStream } from "../core/stream";
import { requireGrant } from "./grant";

export interface SandboxState {
  spec: object;
  /** Is empty until something has changed its files. */
  snapshot: string;
}

export interface SandboxRequest {
  call: "open" | "save" | "exec" | "writeFile" | "readFile" | "exists";
  [field: string]: unknown;
}

const NO_GRANT = "the workflow has no sandbox; the operator grants one with --allow-sandbox";

export class SandboxTurn {
  /** The state at the start of the turn, or at its last snapshot. */
  state: SandboxState | undefined;

  /** That of the step around this one, or of the workflow, which lends the sandbox. */
  readonly #lender: SandboxTurn | undefined;
  #borrowed: Promise<void> | undefined;
  #giveBack: (() => void) | undefined;
  #released = false;
  #opened: Promise<unknown> | undefined;
  #changed = false;
  #calls: Map<HostStream, Promise<unknown>> | undefined;
  #borrowers = 0;
  #lastLoan: Promise<void> | undefined;

  constructor(lender: SandboxTurn | undefined) {
    this.#lender = lender;
  }

  get isUsed(): boolean {
    return this.#borrowed !== undefined;
  }

  /** Makes the sandbox, unless the invocation has it. */
  async create(spec: object): Promise<void> {
    await this.#take();
    const first = this.state?.spec;
    const asksNothing = Object.keys(spec).length === 0;
    if (first && !asksNothing && JSON.stringify(first) !== JSON.stringify(spec)) {
      throw new TypeError(`an invocation has one sandbox, and that was made with the spec ${JSON.stringify(first)}`);
    }
    const state = this.state ?? { spec, snapshot: "" };
    await this.#open(state);
    this.state = state;
  }

  /** `spec` is for a sandbox whose making was rolled back with the step that did it. */
  async call(spec: object, request: SandboxRequest, changesFiles: boolean): Promise<unknown> {
    do {
      await this.#take();
      await this.#open((this.state ??= { spec, snapshot: "" }));
    } while (this.#borrowers > 0);
    this.#changed ||= changesFiles;
    return this.#send(request);
  }

  /** Waits for this turn, and for any nested steps that have the sandbox or have asked for it. */
  async #take(): Promise<void> {
    await (this.#borrowed ??= this.#borrow());
    while (this.#borrowers > 0) await this.#lastLoan;
  }

  async #borrow(): Promise<void> {
    const lender = this.#lender;
    if (!lender) return;
    const earlier = lender.#lastLoan;
    let endLoan = (): void => {};
    lender.#lastLoan = new Promise((resolve) => (endLoan = resolve));
    lender.#borrowers++;
    await earlier;
    try {
      await (lender.#borrowed ??= lender.#borrow());
      this.state = await lender.save();
      lender.#opened = undefined;
    } finally {
      this.#giveBack = () => {
        lender.#borrowers--;
        endLoan();
      };
      if (this.#released) this.release(undefined);
    }
  }

  async #open(state: SandboxState): Promise<void> {
    try {
      await (this.#opened ??= this.#send({ call: "open", ...state }));
    } catch (error) {
      this.#opened = undefined;
      throw error;
    }
  }

  /** Takes a snapshot, once the calls in progress have ended, if any has changed the files. */
  async save(): Promise<SandboxState | undefined> {
    while (this.#calls?.size) await Promise.allSettled(this.#calls.values());
    if (this.#changed && this.state) {
      this.state = { spec: this.state.spec, snapshot: (await this.#send({ call: "save" })) as string };
      this.#changed = false;
    }
    return this.state;
  }

  /** Ends the turn, and any calls in progress. The lender keeps `state`, if there is one. */
  release(state: SandboxState | undefined): void {
    this.#released = true;
    if (this.#calls) for (const stream of this.#calls.keys()) stream.close();
    if (state && this.#lender) this.#lender.state = state;
    this.#giveBack?.();
    this.#giveBack = undefined;
  }

  async #send(request: SandboxRequest): Promise<unknown> {
    if (this.#released) throw new Error("the step has ended, and with it its turn at the sandbox");
    requireGrant();
    const stream = openStream("sandbox", "");
    stream.write(JSON.stringify(request));
    const reply = stream.readText();
    (this.#calls ??= new Map()).set(stream, reply);
    try {
      return JSON.parse((await reply) as string);
    } catch (error) {
      const { code, message } = error as HostError;
      throw Object.assign(new Error(code === "ENOSYS" ? NO_GRANT : message), { name: "SandboxError", code });
    } finally {
      this.#calls.delete(stream);
      stream.close();
    }
  }
}
