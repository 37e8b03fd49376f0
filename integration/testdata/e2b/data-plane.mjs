// What the tests of commands, files and ports share.
import * as operator from "./operator.mjs";

/** A sandbox with no network, which is killed when the test ends. */
export const create = (t, options) => operator.create(t, { allowInternetAccess: false, ...options });

export const eventually = (isDone) => operator.eventually(isDone, isDone);

/** Makes a request as the SDK does, for what it has no method for. */
export function request(sandbox, path, { headers, ...others } = {}) {
  const routing = { "E2b-Sandbox-Id": sandbox.sandboxId, "X-Access-Token": sandbox.envdAccessToken };
  return fetch(process.env.E2B_SANDBOX_URL + path, { headers: { ...routing, ...headers }, ...others });
}

/** Makes a unary Connect call, and gives its answer or its error. */
export async function call(sandbox, method, message, headers) {
  const options = { method: "POST", headers: { "Content-Type": "application/json", ...headers } };
  return (await request(sandbox, `/${method}`, { ...options, body: JSON.stringify(message) })).json();
}
