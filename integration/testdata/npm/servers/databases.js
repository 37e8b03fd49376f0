// Each client is made once, and all requests share its connections.
import pg from "pg";
import postgres from "postgres";
import { createClient } from "redis";

const { POSTGRES_URL, REDIS_URL, CA: ca } = process.env;

const pool = new pg.Pool({ connectionString: POSTGRES_URL, ssl: { ca }, max: 2 });
pool.on("error", () => {});
const sql = postgres(POSTGRES_URL, { ssl: { ca }, max: 2 });
const redis = createClient({ url: REDIS_URL, socket: { ca } }).on("error", () => {});
let connected;

const SESSION = "SELECT pid, ssl, $1::text AS echo FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
const refusal = (attempt) => attempt.then(() => "connected").catch((error) => error.code);

const routes = {
  pg: async (echo) => (await pool.query(SESSION, [echo])).rows[0],
  postgres: (echo) => sql.begin(async (transaction) => (await transaction.unsafe(SESSION, [echo]))[0]),
  async redis(echo) {
    await (connected ??= redis.connect());
    const [, stored, pid] = await redis.multi().set(echo, echo).get(echo).clientId().exec();
    return { pid, ssl: true, echo: stored };
  },
  async rows() {
    const many = "SELECT n, repeat('é', 100) AS text FROM generate_series(1, 5000) n";
    const results = [(await pool.query(many)).rows, await sql.unsafe(many)];
    return results.map((rows) => rows.reduce((sum, { n, text }) => sum + n + text.length, 0));
  },
  untrusted: () =>
    Promise.all([
      refusal(new pg.Client({ connectionString: POSTGRES_URL, ssl: true }).connect()),
      refusal(postgres(POSTGRES_URL, { ssl: "verify-full" })`SELECT 1`),
    ]),
  async drop() {
    const others = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_ssl WHERE ssl AND pid <> pg_backend_pid()";
    await pool.query(others);
    await (connected ??= redis.connect());
    const reconnected = new Promise((resolve) => redis.once("ready", resolve));
    await redis.sendCommand(["CLIENT", "KILL", "SKIPME", "no"]).catch(() => {});
    await reconnected;
  },
};

export default (request) => {
  const { pathname, search } = new URL(request.url);
  return routes[pathname.slice(1)](search.slice(1));
};
