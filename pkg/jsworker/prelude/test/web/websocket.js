// The server is in internal/js/webtest/websocket_test.go.
import { equal, next, ok, test, throws, utf8 } from "./harness.js";

async function connect(options, base = input.base) {
  const socket = new WebSocket(`${base}/socket`, options);
  await next(socket, "open");
  return socket;
}

async function exchange(socket, data) {
  socket.send(data);
  return (await next(socket, "message")).data;
}

async function closure(socket) {
  const { code, reason, wasClean } = await next(socket, "close");
  return [code, reason, wasClean, socket.readyState];
}

test("text and bytes are echoed, and closing is agreed", async () => {
  const socket = await connect(["other", "chat"]);
  equal(
    [socket.protocol, socket.url.slice(0, 3), await exchange(socket, "é"), await exchange(socket, "")],
    ["chat", "ws:", "é", ""],
  );
  equal(await (await exchange(socket, utf8("abc").subarray(1))).text(), "bc");
  socket.binaryType = "arraybuffer";
  equal(await exchange(socket, new Blob(["a"])), [97]);
  socket.close(4000, "bye");
  equal([socket.readyState, await closure(socket)], [WebSocket.CLOSING, [4000, "bye", true, WebSocket.CLOSED]]);
});

test("large messages keep their order and their bounds", async () => {
  const socket = await connect();
  const messages = [65535, 65536, 65537, 1, 3 << 20].map((size) => "é".repeat(size >> 1) + "x".repeat(size & 1));
  const got = [];
  socket.addEventListener("message", ({ data }) => got.push(data));
  for (const message of messages) socket.send(message);
  ok(socket.bufferedAmount > 0);
  while (got.length < messages.length) await next(socket, "message");
  ok(got.every((data, index) => data === messages[index]) && socket.bufferedAmount === 0);
  socket.close();
  equal(await closure(socket), [1005, "", true, WebSocket.CLOSED]);
});

test("it works over TLS, with headers", async () => {
  const socket = await connect({ headers: { authorization: "Bearer t" } }, input.secure);
  equal(await exchange(socket, "authorization"), "Bearer t");
  socket.close();
});

test("the server can close it, or drop it", async () => {
  const [closed, dropped] = [await connect(), await connect()];
  closed.send("close");
  equal(await closure(closed), [1001, "going", true, WebSocket.CLOSED]);
  dropped.send("drop");
  equal(await closure(dropped), [1006, "", false, WebSocket.CLOSED]);
});

test("a failed or abandoned handshake is an error, then a close", async () => {
  const failed = new WebSocket(`${input.base}/absent`);
  throws(() => failed.send("early"), "InvalidStateError");
  const [error, ending] = await Promise.all([next(failed, "error"), closure(failed)]);
  ok(error.message.includes("404") && ending[0] === 1006);
  const abandoned = new WebSocket(`${input.base}/socket`);
  abandoned.close();
  equal(await closure(abandoned), [1006, "", false, WebSocket.CLOSED]);
});

test("arguments are checked, and at most 128 are open", async () => {
  for (const args of [["ftp://a.test"], ["ws://a.test/#"], ["ws://a.test", ["a", "A"]]]) {
    throws(() => new WebSocket(...args), "SyntaxError");
  }
  const sockets = [];
  throws(
    () => Array.from({ length: 129 }, () => sockets.push(new WebSocket(`${input.base}/socket`))),
    "QuotaExceededError",
  );
  throws(() => sockets[0].close(1001), "InvalidAccessError");
  throws(() => sockets[0].close(1000, "x".repeat(124)), "SyntaxError");
  for (const socket of sockets) socket.close();
  await Promise.all(sockets.map(closure));
  (await connect()).close();
});
