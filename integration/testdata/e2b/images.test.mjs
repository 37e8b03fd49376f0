// PUBLIC_IMAGE needs no credentials. PRIVATE_IMAGE does: the operator has them, and has pulled it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Sandbox, Template } from "e2b";
import { addKey, call, cli, create, run } from "./operator.mjs";

const { PUBLIC_IMAGE, PRIVATE_IMAGE } = process.env;
const storedImages = async () => JSON.parse(await cli("images", "--json"));

test("a template from an image has its variables and the account user, and the image goes with it", async () => {
  const lines = [];
  const onBuildLogs = (entry) => lines.push(entry.message);
  await Template.build(Template().fromImage(PUBLIC_IMAGE).runCmd("echo $GREETING >note"), "public", { onBuildLogs });
  assert.match(lines.join("\n"), /cannot be installed: bash sudo curl git/);
  const sandbox = await Sandbox.create("public");
  assert.equal(await run(sandbox, "whoami; cat /marker note"), "user\npublic\nhello");
  assert.match(await run(sandbox, "echo $PATH"), /^\/tools:/);
  assert.ok((await call("GET", "/quota")).body.held.diskBytes > 500_000);
  await sandbox.kill();
  await call("DELETE", "/templates/public");
  assert.deepEqual(
    (await storedImages()).flatMap((image) => image.refs),
    [PRIVATE_IMAGE],
  );
});

test("a tenant has neither the operator's credentials, nor its images, nor its paths", async () => {
  const [{ digest }] = await storedImages();
  for (const [image, message] of [
    [PRIVATE_IMAGE, /answered 401/],
    [`${PRIVATE_IMAGE.split("/")[0]}/public@${digest}`, /answered 404/],
    ["oci:/etc", /only the operator may name a path/],
    ["docker-archive:/etc/passwd", /only the operator may name a path/],
  ]) {
    await assert.rejects(Template.build(Template().fromImage(image), "stolen"), message);
  }
  await assert.rejects(Sandbox.create(digest), /404/);
});

test("a tenant's own credentials work, and serve no other", async (t) => {
  const login = { username: "tenant", password: "right" };
  await Template.build(Template().fromImage(PRIVATE_IMAGE, login), "private");
  assert.equal(await run(await create(t, { template: "private" }), "cat /marker"), "private");
  const apiKey = await addKey("other");
  await assert.rejects(Template.build(Template().fromImage(PRIVATE_IMAGE), "private", { apiKey }), /answered 401/);
});

test("the operator offers an image to every key", async (t) => {
  await cli("api", "templates", "add", "offered", "--image", PRIVATE_IMAGE);
  const sandbox = await create(t, { template: "offered", apiKey: await addKey("other") });
  assert.equal(await run(sandbox, "whoami; cat /marker"), "user\nprivate");
});
