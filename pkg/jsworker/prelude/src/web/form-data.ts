import { blobBytes, File, fileOf, isBlob } from "./blob";
import { definePairIterable, groupByName, indexOfName, type PairList, removePairs, setPair, valuesOf } from "./pairs";
import { defineInterface, registerBrand, requireArguments, toUSVString } from "./webidl";

export type FormValue = string | File;

function toValue(value: unknown, filename: unknown): FormValue {
  if (!isBlob(value)) {
    if (filename !== undefined) throw new TypeError("Only a Blob can be added to FormData with a file name");
    return toUSVString(value);
  }
  const file = value instanceof File ? value : undefined;
  if (file && filename === undefined) return file;
  return fileOf(blobBytes(value), filename === undefined ? "blob" : `${filename}`, value.type, file?.lastModified);
}

let formEntries: (form: FormData) => PairList<FormValue>;

export class FormData {
  readonly #list: PairList<FormValue> = [];

  constructor(form: unknown = undefined) {
    if (form !== undefined) throw new TypeError("FormData takes no argument here; add its fields with append()");
  }

  append(name: unknown, value: unknown, filename: unknown = undefined): void {
    requireArguments(arguments.length, 2, "FormData.append");
    this.#list.push(toUSVString(name), toValue(value, filename));
  }

  delete(name: unknown): void {
    requireArguments(arguments.length, 1, "FormData.delete");
    removePairs(this.#list, toUSVString(name));
  }

  get(name: unknown): FormValue | null {
    requireArguments(arguments.length, 1, "FormData.get");
    const index = indexOfName(this.#list, toUSVString(name));
    return index < 0 ? null : this.#list[index + 1];
  }

  getAll(name: unknown): FormValue[] {
    requireArguments(arguments.length, 1, "FormData.getAll");
    return valuesOf(this.#list, toUSVString(name));
  }

  has(name: unknown): boolean {
    requireArguments(arguments.length, 1, "FormData.has");
    return indexOfName(this.#list, toUSVString(name)) >= 0;
  }

  set(name: unknown, value: unknown, filename: unknown = undefined): void {
    requireArguments(arguments.length, 2, "FormData.set");
    setPair(this.#list, toUSVString(name), toValue(value, filename));
  }

  static {
    formEntries = (form) => form.#list;
    registerBrand("FormData", (value) => #list in value);
  }
}

export { formEntries };
export const iteratorPrototype = definePairIterable(FormData, "FormData", formEntries);
defineInterface(FormData, "FormData", (form) => groupByName(formEntries(form)));
