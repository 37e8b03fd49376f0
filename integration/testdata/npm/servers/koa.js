import { httpServerHandler } from "cloudflare:node";
import { PassThrough, Readable } from "node:stream";
import { bodyParser } from "@koa/bodyparser";
import Router from "@koa/router";
import Koa from "koa";

let closed = 0;
const router = new Router()
  .get("/hello/:name", (context) => (context.body = `${context.params.name} ${context.query.n} ${context.ip}`))
  .post("/echo", (context) => Object.assign(context, { status: 201, body: context.request.body }))
  .get("/cookies", (context) => {
    context.cookies.set("a", "1").set("b", "2");
    context.body = { given: context.cookies.get("given") };
  })
  .get("/away", (context) => context.redirect("/elsewhere"))
  .get("/large", (context) => (context.body = Readable.from(Array.from({ length: 64 }, () => "x".repeat(1 << 14)))))
  .get("/events", (context) => {
    context.type = "text/event-stream";
    context.body = new PassThrough().on("close", () => closed++);
    context.body.write("data: first\n\n");
  })
  .get("/closed", (context) => (context.body = { closed }))
  .get("/throws", (context) => context.throw(418, "no tea"));

new Koa().use(bodyParser()).use(router.routes()).listen(8080);
export default httpServerHandler({ port: 8080 });
