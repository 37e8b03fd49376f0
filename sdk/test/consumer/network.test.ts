import assert from "node:assert/strict";
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { cli, eventually, fresh } from "./support.js";

test("a server in an offline sandbox is reached by dial and by a published port", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("web", { network: "none", publish: [8000] });
  await assert.rejects(box.dial(8000), { code: "ECONNREFUSED" });
  await assert.rejects(box.dial(0), { code: "refused" });
  await box.writeFile("page", "hello");
  const server = await box.spawn("python3 -um http.server --bind 127.0.0.1 8000");
  await eventually(async () => (await server.logs()).stdout.includes("Serving"));

  const socket = await box.dial(8000);
  const [response] = await once(get({ path: "/page", createConnection: () => socket }), "response");
  assert.equal(await text(response as IncomingMessage), "hello");
  (await box.dial(8000)).destroy(); // it must not keep the instance from closing

  const [published] = await box.ports();
  assert.equal(await (await fetch(`http://${published?.address}:${published?.hostPort}/page`)).text(), "hello");
  await box.update({ publish: [] });
  assert.deepEqual(await box.ports(), []);
});

test("a dialled connection that the server resets fails, and does not just end", async () => {
  await using sandboxes = fresh();
  await using box = await sandboxes.create("web", { network: "none" });
  const program = `import socket, struct
server = socket.create_server(("127.0.0.1", 8000))
print("listening", flush=True)
client = server.accept()[0]
client.recv(1)
client.send(b"a part")
client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
client.close()`;
  await box.writeFile("server.py", program);
  const server = await box.spawn("python3 server.py");
  await eventually(async () => (await server.logs()).stdout.includes("listening"));
  const socket = await box.dial(8000);
  socket.write("?");
  await assert.rejects(text(socket), { code: "ECONNRESET" });
});

test("an allowlist and secrets stay until they are changed", async () => {
  const prefix = `egress${process.pid}`;
  await using sandboxes = fresh({ prefix });
  const secrets = { TOKEN: { value: "the-real-value", hosts: ["api.example.com"] } };
  await using box = await sandboxes.create("a", { network: "none", allowHosts: ["*.example.com"], secrets });
  const inspect = (): Record<string, unknown> => JSON.parse(cli("inspect", `${prefix}-a`, "--json", "--show-env"));
  assert.equal((await sandboxes.create("a")).action, "reused");
  assert.deepEqual(inspect().allowHosts, ["*.example.com"]);
  assert.deepEqual(inspect().secrets, [{ name: "TOKEN", hosts: ["api.example.com"] }]);
  assert.match((await box.exec("echo $TOKEN")).stdout, /^nativesandbox-secret-/);

  await box.update({ allowHosts: [], secrets: {} });
  assert.deepEqual([inspect().allowHosts, inspect().secrets], [[], undefined]);
  await assert.rejects(box.update({ allowHosts: ["https://example.com"] }), { code: "refused" });
});
