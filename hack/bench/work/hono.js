import { Hono } from "hono";

const app = new Hono();
app.get("*", (c) => c.json({ user: c.req.query("user"), agent: c.req.header("user-agent") ?? null, tags: ["a", "b"] }));
export default app;
