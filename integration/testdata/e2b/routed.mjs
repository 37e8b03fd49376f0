// What the tests of routers share.
import { Sandbox } from "e2b";

export const nodeOf = (id) => id.slice(0, 8);

export function countByNode(ids) {
  const counts = {};
  for (const id of ids) counts[nodeOf(id)] = (counts[nodeOf(id)] ?? 0) + 1;
  return counts;
}

/** Maps the items, six at a time. */
export async function inBatches(items, map) {
  const results = [];
  for (let start = 0; start < items.length; start += 6) {
    results.push(...(await Promise.all(items.slice(start, start + 6).map((item, i) => map(item, start + i)))));
  }
  return results;
}

/** Gives the ids on every page. */
export async function listAll(options) {
  const ids = [];
  for (const pages = Sandbox.list(options); pages.hasNext; ) {
    ids.push(...(await pages.nextItems()).map((info) => info.sandboxId));
  }
  return ids;
}
