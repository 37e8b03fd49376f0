// The built-in module cloudflare:node, with which a Worker passes its requests to a server of node:http.
import { blamedTask } from "../core/task";
import { answer, type Server, serverAt } from "../node/http-server";
import type { Request } from "../web/request";
import type { Response } from "../web/response";

type Target = number | { port?: number } | Server;

/** A server that does not listen yet is made to. */
function portOf(target: Target): number {
  if (typeof target === "object" && target !== null && "listen" in target) {
    return (target.address() ?? target.listen().address())?.port as number;
  }
  const port = typeof target === "number" ? target : target?.port;
  if (!Number.isInteger(port)) throw new TypeError("Give a server of node:http, its port, or { port }");
  return port as number;
}

export async function handleAsNodeRequest(target: Target, request: Request): Promise<Response> {
  const port = portOf(target);
  const server = serverAt(port);
  if (!server) throw new Error(`No server listens on port ${port}; call server.listen(${port}) first`);
  return answer(server, request, blamedTask().request?.client ?? "");
}

export function httpServerHandler(target: Target): object {
  const port = portOf(target);
  return { fetch: (request: Request): Promise<Response> => handleAsNodeRequest(port, request) };
}
