import { Readable } from "node:stream";
import compression from "compression";
import cookieParser from "cookie-parser";
import cors from "cors";
import express from "express";
import session from "express-session";
import helmet from "helmet";
import morgan from "morgan";
import multer from "multer";

const logged = [];
let closed = 0;
const app = express();
app.use(morgan((tokens, request, response) => void logged.push(tokens.url(request) + tokens.status(request, response))));
app.use(helmet(), cors(), compression(), cookieParser("secret"), express.json(), express.urlencoded());

app.get("/hello/:name", (request, response) => response.send(`${request.params.name} ${request.query.n} ${request.ip}`));
app.post("/echo", (request, response) => response.status(201).json(request.body));
app.post("/upload", multer().single("file"), (request, response) => response.send(`${request.file.size} bytes`));
app.get("/cookies", (request, response) => response.cookie("a", "1").cookie("b", "2").json(request.cookies));
app.get("/away", (_request, response) => response.redirect("/elsewhere"));
app.get("/large", (_request, response) => {
  Readable.from(Array.from({ length: 64 }, () => "x".repeat(1 << 14))).pipe(response.type("text"));
});
app.get("/events", (_request, response) => {
  response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-transform" });
  response.write("data: first\n\n");
  response.on("close", () => closed++);
});
app.get("/closed", (_request, response) => response.json({ closed }));
app.get("/throws", async () => {
  throw Object.assign(new Error("no tea"), { status: 418 });
});
app.get("/visits", session({ secret: "secret", resave: false, saveUninitialized: true }), (request, response) => {
  request.session.visits = (request.session.visits ?? 0) + 1;
  response.json(request.session.visits);
});
app.get("/logged", (_request, response) => response.json(logged));

app.listen(3000);
export default app;
