// An app as it would be written for Cloudflare Workers.
import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { generateKeyPair, jwtVerify, SignJWT } from "jose";
import { z } from "zod";

const Login = z.object({ email: z.email(), days: z.number().int().min(1).default(1) });
const { publicKey, privateKey } = await generateKeyPair("ES256");

const app = new Hono();

app.post("/login", async (c) => {
  const login = Login.safeParse(await c.req.json());
  if (!login.success) return c.json(z.flattenError(login.error).fieldErrors, 400);
  const { email, days } = login.data;
  return c.text(await new SignJWT().setProtectedHeader({ alg: "ES256" }).setSubject(email).setExpirationTime(`${days}d`).sign(privateKey));
});

app.get("/notes/:token", async (c) => {
  const { payload } = await jwtVerify(c.req.param("token"), publicKey).catch((error) => {
    throw new HTTPException(401, { message: error.code });
  });
  return c.json({ owner: payload.sub, page: c.req.query("page") });
});

export default app;
