// DBOS behind one route, which runs a workflow to its end. The work is that of workflows/sum.
import { createServer } from "node:http";
import { DBOS } from "@dbos-inc/dbos-sdk";

async function sum(steps) {
  let total = 0;
  for (let i = 0; i < steps; i++) total += await DBOS.runStep(async () => i, { name: `step ${i}` });
  return total;
}
const workflow = DBOS.registerWorkflow(sum);

DBOS.setConfig({ name: "bench", systemDatabaseUrl: process.env.DATABASE_URL, runAdminServer: false });
await DBOS.launch();
createServer(async (request, response) => {
  const result = await workflow(Number(request.url.slice(1)));
  response.end(JSON.stringify({ result }));
}).listen(Number(process.argv[2]), "127.0.0.1");
