import { load } from "../core/native";
import { IMMEDIATELY, Timer } from "../core/timers";
import { DOMException } from "./dom-exception";
import { fieldsOf, optionalText, type PerformanceEntry, select } from "./performance-entries";
import { droppedCount, keptEntries, MAX_ENTRIES, subscribe, unsubscribe } from "./performance-timeline";
import { defineInterface, INTERNAL, requireArguments, requireInternal, toDictionary, toSequence } from "./webidl";

const ENTRY_TYPES = Object.freeze(["mark", "measure", "resource"]);

type Options = Partial<Record<"buffered" | "entryTypes" | "type", unknown>>;

export class PerformanceObserverEntryList {
  readonly #entries: PerformanceEntry[];

  constructor(token: unknown = undefined, entries: PerformanceEntry[] = []) {
    requireInternal(token);
    this.#entries = entries;
  }

  getEntries(): PerformanceEntry[] {
    return select(this.#entries);
  }

  getEntriesByName(name: unknown, type: unknown = undefined): PerformanceEntry[] {
    requireArguments(arguments.length, 1, "getEntriesByName");
    return select(this.#entries, `${name}`, optionalText(type));
  }

  getEntriesByType(type: unknown): PerformanceEntry[] {
    requireArguments(arguments.length, 1, "getEntriesByType");
    return select(this.#entries, undefined, `${type}`);
  }
}

export class PerformanceObserver {
  readonly #callback: (...args: unknown[]) => unknown;
  #types = new Set<string>();
  /** Which of the two forms of `observe` it was first given. */
  #form: "type" | "entryTypes" | undefined;
  #records: PerformanceEntry[] = [];
  #timer: Timer | undefined;
  #owesDroppedCount = false;

  readonly #hear = (entry: PerformanceEntry): void => {
    if (this.#types.has(fieldsOf(entry).entryType)) this.#queue(entry);
  };

  constructor(callback: unknown) {
    if (typeof callback !== "function") throw new TypeError("A PerformanceObserver needs a function to call");
    this.#callback = callback as (...args: unknown[]) => unknown;
  }

  static get supportedEntryTypes(): readonly string[] {
    return ENTRY_TYPES;
  }

  #queue(entry: PerformanceEntry): void {
    if (this.#records.push(entry) > MAX_ENTRIES) this.#records.shift();
    if (this.#timer) return;
    this.#timer = new Timer(() => this.#deliver(), IMMEDIATELY);
    this.#timer.lose = () => (this.#timer = undefined);
  }

  #deliver(): void {
    const entries = this.#records.splice(0);
    this.#timer = undefined;
    if (entries.length === 0) return;
    const droppedEntriesCount = [...this.#types].reduce((sum, type) => sum + droppedCount(type), 0);
    const options = this.#owesDroppedCount ? { droppedEntriesCount } : {};
    this.#owesDroppedCount = false;
    Reflect.apply(this.#callback, this, [new PerformanceObserverEntryList(INTERNAL, entries), this, options]);
  }

  observe(options: Options | undefined = undefined): void {
    const { buffered, entryTypes, type } = toDictionary(options, "The options of observe");
    if ((entryTypes === undefined) === (type === undefined)) {
      throw new TypeError("observe takes either entryTypes or type");
    }
    const form = type === undefined ? "entryTypes" : "type";
    const asked = form === "type" ? [`${type}`] : toSequence(entryTypes, "entryTypes", (each) => `${each}`);
    if (form !== (this.#form ??= form)) {
      throw new DOMException(`This observer was first given ${this.#form}, not ${form}`, "InvalidModificationError");
    }
    this.#owesDroppedCount = true;
    const types = asked.filter((each) => ENTRY_TYPES.includes(each));
    if (types.length === 0) return;
    if (types.includes("resource")) load("web/resource-timing");
    this.#types = new Set(form === "type" ? [...this.#types, ...types] : types);
    subscribe(this.#hear);
    if (form === "type" && buffered) {
      for (const entry of select(keptEntries(), undefined, types[0])) this.#queue(entry);
    }
  }

  disconnect(): void {
    unsubscribe(this.#hear);
    this.#types.clear();
    this.#records = [];
    this.#form = undefined;
  }

  takeRecords(): PerformanceEntry[] {
    return this.#records.splice(0);
  }
}

defineInterface(PerformanceObserverEntryList, "PerformanceObserverEntryList", (list) => list.getEntries());
defineInterface(PerformanceObserver, "PerformanceObserver");
