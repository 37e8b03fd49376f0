// Assigns to each method of each built-in class through an heir, and lists those that refuse or that change.
const samples = [
  [].values(),
  ""[Symbol.iterator](),
  new Map().keys(),
  new Set().keys(),
  "".matchAll(/./g),
  new Intl.Segmenter().segment("a"),
  new Intl.Segmenter().segment("a")[Symbol.iterator](),
  (function* () {})(),
  (async function* () {})(),
  new Headers().keys(),
  new URLSearchParams().keys(),
  new FormData().keys(),
  new ReadableStream().values(),
  setImmediate(() => {}),
  ...(globalThis.Iterator ? [Iterator.from({ next() {} }), [].values().drop(0)] : []),
];
const classesIn = (namespace) =>
  Reflect.ownKeys(namespace)
    .map((key) => namespace[key])
    .filter((value) => typeof value === "function" && value.prototype);
const namespaces = [globalThis, Intl, WebAssembly, globalThis.Temporal ?? {}];
for (const name of ["stream", "events", "net", "http"]) namespaces.push(process.getBuiltinModule(name));
const classes = namespaces.flatMap(classesIn);

const parents = new Set([...classes, ...classes.map((type) => type.prototype), ...samples.map(Object.getPrototypeOf)]);
// The language itself makes these read-only.
const fixed = [Symbol.toPrimitive, Symbol.hasInstance, Symbol.species, "prototype"];
const mine = () => {};
const faults = [];
let tried = 0;
for (const parent of parents) {
  if (Object.getPrototypeOf(parent)) parents.add(Object.getPrototypeOf(parent));
  if (!Object.isFrozen(parent)) continue; // the samples' own prototypes
  for (const key of Reflect.ownKeys(parent)) {
    const { value, get } = Object.getOwnPropertyDescriptor(parent, key);
    const method = value ?? get?.originalValue;
    const ofGenerators = key === "constructor" && /Generator/.test(parent[Symbol.toStringTag]);
    if (typeof method !== "function" || fixed.includes(key) || ofGenerators) continue;
    const heir = Object.create(parent);
    tried++;
    try {
      heir[key] = mine;
      parent[key] = mine;
    } catch {
      if (heir[key] === mine && parent[key] === method) continue;
    }
    faults.push(`${parent.name ?? parent[Symbol.toStringTag] ?? parent.constructor.name}.${String(key)}`);
  }
}
if (tried < 900) throw new Error(`only ${tried} methods were tried`);
console.log("faults:", JSON.stringify(faults));
