import assert from "node:assert/strict";
import { test } from "node:test";
import { Template } from "e2b";
import { create, run } from "./operator.mjs";

test("both planes and uploads work over TLS", async (t) => {
  assert.match(process.env.E2B_API_URL, /^https:/);
  await Template.build(Template().copy("package.json", "copied.json"), "secure");
  const sandbox = await create(t, { template: "secure" });
  assert.match(await run(sandbox, "cat copied.json"), /"e2b"/);
  assert.equal(sandbox.getHost(80), `80-${sandbox.sandboxId}.sandboxes.test`);
});
