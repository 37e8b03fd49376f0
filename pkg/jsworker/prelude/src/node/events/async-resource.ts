// events.EventEmitterAsyncResource.
import { AsyncResource } from "../async-hooks";
import { checkString } from "../errors";
import { EventEmitter } from "../events";

export class EventEmitterAsyncResource extends EventEmitter {
  readonly #resource: AsyncResource;

  static {
    Object.defineProperty(this, "name", { value: "EventEmitterAsyncResource" });
  }

  constructor(given?: string | { name?: string }) {
    const options = typeof given === "string" ? { name: given } : given;
    if (new.target === EventEmitterAsyncResource) checkString(options?.name, "options.name");
    super(options);
    this.#resource = Object.assign(new AsyncResource(), { eventEmitter: this });
  }

  get asyncResource(): AsyncResource {
    return this.#resource;
  }

  get asyncId(): number {
    return this.#resource.asyncId();
  }

  get triggerAsyncId(): number {
    return this.#resource.triggerAsyncId();
  }

  override emit(name: string | symbol, ...args: unknown[]): boolean {
    return this.#resource.runInAsyncScope(() => super.emit(name, ...args)) as boolean;
  }

  emitDestroy(): void {
    this.#resource.emitDestroy();
  }
}
