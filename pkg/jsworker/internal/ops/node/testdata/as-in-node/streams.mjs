import { AsyncLocalStorage, AsyncResource, executionAsyncId } from "node:async_hooks";
import { createHash, createHmac } from "node:crypto";
import { Duplex, finished, PassThrough, pipeline, Readable, Writable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { promisify } from "node:util";
import { report, reportLater } from "./compare.mjs";

const source = () => Readable.from(["one", "two"]);
const run = promisify(pipeline);

for (const make of [() => createHash("sha256"), () => createHmac("md5", "key")]) {
  await reportLater("a hash amid a pipeline", () => run(source(), make(), buffer));
  await reportLater("a hash is piped on", () => text(source().pipe(make()).setEncoding("hex").pipe(new PassThrough())));
  await reportLater("a hash is iterated", () => buffer(source().pipe(make())));
  await reportLater("a write calls back", () => new Promise((done) => make().write("one", () => done(true))));
  report("a hash is read at once", () => make().end("one").read());
}
await reportLater("a hash ends a pipeline", async () => {
  const hash = createHash("sha256");
  await run(source(), hash);
  return hash.digest("hex");
});

const storage = new AsyncLocalStorage();
for (const watch of [finished, (stream, done) => pipeline(stream, new PassThrough().resume(), done)]) {
  const stream = new PassThrough().resume();
  const heard = new Promise((done) => storage.run("watcher", () => watch(stream, () => done(storage.getStore()))));
  storage.run("ender", () => stream.end());
  await reportLater("the context of a helper's callback", () => heard);
}

report("resources have ids of their own", () => {
  const outer = new AsyncResource("outer");
  const inner = outer.runInAsyncScope(() => new AsyncResource("inner"));
  return [
    inner.asyncId() > outer.asyncId(),
    inner.triggerAsyncId() === outer.asyncId(),
    inner.bind(executionAsyncId)() === inner.asyncId(),
  ];
});
report("the names of classes", () => [Readable, Writable, Duplex, AsyncResource].map(({ name }) => name));
