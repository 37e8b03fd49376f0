import { once } from "node:events";
import { createServer } from "node:http";
import { WebSocket, WebSocketServer } from "ws";

const COMMANDS = {
  ping: (socket) => socket.once("pong", () => socket.send("pong")).ping(),
  pieces(socket) {
    socket.send("one ", { fin: false });
    socket.send("two");
  },
  close: (socket) => socket.close(4001, "asked"),
  terminate: (socket) => socket.terminate(),
  overrun(socket) {
    for (let sent = 0; sent < 8; sent++) socket.send(Buffer.alloc(2 << 20));
    setImmediate(() => {
      for (;;);
    });
  },
  fail() {
    throw new Error("a listener failed");
  },
};

const server = createServer(async (request, response) => {
  const client = new WebSocket(new URL(request.url, "http://any").searchParams.get("to"));
  const [message] = await once(client, "message");
  client.close();
  await once(client, "close");
  response.end(message);
});

const sockets = new WebSocketServer({
  server,
  perMessageDeflate: true,
  verifyClient: ({ req }, done) => setImmediate(done, !req.url.endsWith("/private"), 401, "Who are you?"),
});

sockets.on("connection", (socket, request) => {
  socket.send(`hello ${request.socket.remoteAddress}`);
  socket.on("message", (data, binary) => (binary ? socket.send(data) : COMMANDS[data](socket)));
  socket.on("close", (code, reason) => sockets.clients.forEach((other) => other.send(`left ${code} ${reason}`)));
});

server.listen(8080);
