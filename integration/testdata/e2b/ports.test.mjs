import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { create, eventually, request } from "./data-plane.mjs";

// Answers with what it was asked, and sends a WebSocket's first short message back.
const SERVER = String.raw`
import base64, hashlib, http.server, json, os, sys
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        if "Upgrade" in self.headers:
            return self.echo()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = json.dumps(dict(id=os.environ["E2B_SANDBOX_ID"], path=self.path, headers=headers, body=body))
        self.send_response(200)
        self.send_header("Content-Length", len(answer))
        self.end_headers()
        self.wfile.write(answer.encode())
    do_POST = do_GET
    def echo(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "websocket")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
        self.end_headers()
        start = self.rfile.read(6)
        text = bytes(byte ^ start[2 + i % 4] for i, byte in enumerate(self.rfile.read(start[1] & 127)))
        self.wfile.write(bytes([129, len(text)]) + text)
        self.rfile.read()
server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("ready", flush=True)
server.serve_forever()
`;

async function serve(sandbox, port) {
  const handle = await sandbox.commands.run(`python3 -c "$S" ${port}`, { background: true, envs: { S: SERVER } });
  await eventually(() => handle.stdout === "ready\n");
  await handle.disconnect();
}

/** Asks for the name that getHost gives, at the server's own address. */
async function byHost(sandbox, port, path, headers) {
  const asked = get(process.env.E2B_SANDBOX_URL + path, { headers: { Host: sandbox.getHost(port), ...headers } });
  const [response] = await once(asked, "response");
  return { status: response.statusCode, ...(await json(response)) };
}

test("HTTP reaches each sandbox's own port, by name and by header", async (t) => {
  const [sandbox, other] = await Promise.all([create(t), create(t)]);
  await Promise.all([serve(sandbox, 8000), serve(other, 8000)]);
  for (const each of [sandbox, other, sandbox]) {
    const { id, path, headers } = await byHost(each, 8000, "/health/a%2Fb?x=1;y");
    assert.deepEqual([id, path, headers.host], [each.sandboxId, "/health/a%2Fb?x=1;y", each.getHost(8000)]);
  }
  const options = { method: "POST", body: "sent", headers: { "E2b-Sandbox-Port": "8000" } };
  const { body, headers } = await (await request(sandbox, "/files", options)).json();
  assert.deepEqual([body, headers["x-access-token"]], ["sent", undefined]);

  const closed = await byHost(sandbox, 8001, "/");
  assert.deepEqual([closed.status, closed.port], [502, 8001]);
  assert.match(closed.message, /port is not open/);
  await other.kill();
  const gone = await byHost(other, 8000, "/");
  assert.deepEqual([gone.status, gone.message, gone.sandboxId], [502, "The sandbox was not found", other.sandboxId]);
});

test("a WebSocket is passed on, and ends with a pause", async (t) => {
  const sandbox = await create(t);
  await serve(sandbox, 8000);
  const headers = { "E2b-Sandbox-Id": sandbox.sandboxId, "E2b-Sandbox-Port": "8000" };
  const socket = new WebSocket(process.env.E2B_SANDBOX_URL.replace("http", "ws"), { headers });
  await once(socket, "open");
  socket.send("hello");
  assert.equal((await once(socket, "message"))[0].data, "hello");
  const closed = new Promise((resolve) => socket.addEventListener("close", resolve));
  await sandbox.pause();
  await closed;
});

test("a private sandbox's ports need its traffic token, as the interpreter's always does", async (t) => {
  const [closed, open] = await Promise.all([create(t, { network: { allowPublicTraffic: false } }), create(t)]);
  await serve(closed, 8000);
  for (const [sandbox, port, other] of [
    [closed, 8000, open],
    [open, 49999, closed],
  ]) {
    const withToken = (token) => byHost(sandbox, port, "/contexts", { "E2B-Traffic-Access-Token": token });
    assert.equal((await byHost(sandbox, port, "/contexts")).status, 403);
    assert.equal((await withToken(other.trafficAccessToken)).status, 403);
    const { status, headers } = await withToken(sandbox.trafficAccessToken);
    assert.deepEqual([status, headers?.["e2b-traffic-access-token"]], [200, undefined]);
  }
  assert.equal((await byHost(open, 49983, "/files?path=/etc/passwd")).status, 401);
});
