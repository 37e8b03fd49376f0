// Walks all that a program can reach, and lists what could be changed.
const thrown = (f) => {
  try {
    f();
  } catch (error) {
    return error;
  }
};
const samples = [
  [].values(),
  ""[Symbol.iterator](),
  new Map().keys(),
  new Set().keys(),
  "".matchAll(/./g),
  function* () {},
  async function* () {},
  async () => {},
  thrown(() => null.x),
  Promise.resolve(),
  new Uint8Array(1),
  new Intl.Segmenter().segment("a"),
  new Intl.Segmenter().segment("a")[Symbol.iterator](),
  ...(globalThis.Headers
    ? [new Headers().keys(), new URLSearchParams().keys(), new FormData().keys(), new ReadableStream().values()]
    : []),
  ...(globalThis.Iterator ? [Iterator.from({ next() {} }), [].values().drop(0)] : []),
  ...(globalThis.Iterator?.concat ? [Iterator.concat([])] : []),
];
const paths = new Map([[globalThis, "globalThis"]]);
const reach = (value, path) => {
  if (Object(value) === value && !paths.has(value)) paths.set(value, path);
};
samples.forEach((sample, index) => reach(Object.getPrototypeOf(sample), `the prototype of sample ${index}`));
reach(
  Object.getOwnPropertyDescriptor(
    (function () {
      return arguments;
    })(),
    "callee",
  ).get,
  "the thrower of arguments.callee",
);
for (const accessor of Object.values(Object.getOwnPropertyDescriptor(new Error(), "stack")))
  reach(accessor, "an accessor of error.stack");

const open = [];
for (const [object, path] of paths) {
  if (object === globalThis.process) continue; // as in Node, a program may change its own
  if (object !== globalThis && !Object.isFrozen(object)) open.push(path);
  reach(Object.getPrototypeOf(object), `${path}.__proto__`);
  for (const key of Reflect.ownKeys(object)) {
    const { value, get, set, writable, configurable } = Object.getOwnPropertyDescriptor(object, key);
    const at = `${path}.${String(key)}`;
    if (object === globalThis && (writable || configurable)) open.push(at);
    reach(value, at);
    reach(get, `${at} getter`);
    reach(set, `${at} setter`);
    if (get)
      thrown(() => {
        const got = get.call(object);
        if (got instanceof Promise) got.catch(() => {});
        else if (got === get.call(object)) reach(got, at);
      });
  }
}
if (paths.size < 900) throw new Error(`the walk reached only ${paths.size} objects`);
console.log("open:", JSON.stringify(open));
