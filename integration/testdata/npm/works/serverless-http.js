import express from "express";
import serverless from "serverless-http";

const app = express().use(express.json());
app.post("/sum", ({ body }, response) => response.status(201).json({ sum: body.a + body.b }));
app.get("/parts", (_, response) => {
  response.write("one ");
  setTimeout(() => response.end("two"), 1);
});

const handler = serverless(app);
const headers = { "content-type": "application/json" };
const sum = await handler({ httpMethod: "POST", path: "/sum", headers, body: '{"a":1,"b":2}' }, {});
const parts = await handler({ httpMethod: "GET", path: "/parts", headers: {} }, {});
console.log(sum.statusCode, sum.headers["content-type"], sum.body, parts.body);
// prints: 201 application/json; charset=utf-8 {"sum":3} one two
