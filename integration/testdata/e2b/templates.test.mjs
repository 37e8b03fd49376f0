import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { BuildError, Sandbox, Template, waitForFile, waitForPort } from "e2b";
import { addKey, call, cli, create, run } from "./operator.mjs";

function contextWith(t, files) {
  const folder = mkdtempSync(join(tmpdir(), "context "));
  t.after(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

/** Builds a template, and returns its log. */
async function build(template, name, options) {
  const lines = [];
  await Template.build(template, name, { ...options, onBuildLogs: (entry) => lines.push(entry.message) });
  return lines.join("\n");
}

test("a build copies, runs, sets variables and starts a command", async (t) => {
  const fileContextPath = contextWith(t, {
    "app/main.txt": "main",
    "app/lib/a b.txt": "lib",
    "one.cfg": "1",
    "two.cfg": "2",
  });
  symlinkSync("main.txt", join(fileContextPath, "app/link"));
  const template = Template({ fileContextPath })
    .setWorkdir("/srv/site")
    .copy("app", ".")
    .copy("*.cfg", "/etc/site/", { user: "root", mode: 0o600 })
    .copy("one.cfg", "renamed.cfg")
    .copy("two.cfg", "/tmp")
    .setEnvs({ PATH: "/srv/site/bin:$PATH", PRICE: "\\$5" })
    .runCmd("echo built by $(whoami) for $PRICE | tee stamp")
    .runCmd("whoami >/root-stamp", { user: "root" })
    .setStartCmd("echo $E2B_SANDBOX_ID >started; sleep 1000", waitForFile("/srv/site/started"));
  assert.match(await build(template, "site", { memoryMB: 256, cpuCount: 2 }), /built by user for \$5/);

  const sandbox = await create(t, { template: "site" });
  const { name, memoryMB, cpuCount } = await sandbox.getInfo();
  assert.deepEqual([name, memoryMB, cpuCount], ["site", 256, 2]);
  assert.equal(await run(sandbox, "cat link 'lib/a b.txt' renamed.cfg /tmp/two.cfg /root-stamp"), "mainlib12root");
  assert.equal(await run(sandbox, "stat -c '%U %a' . main.txt /etc/site/two.cfg"), "user 755\nuser 644\nroot 600");
  assert.equal(await run(sandbox, "stat -c '%U %a' /tmp"), "root 1777");
  assert.match(await run(sandbox, "echo $PATH"), /^\/srv\/site\/bin:.*\/usr\/bin/);
  assert.equal(await run(sandbox, "cat started"), sandbox.sandboxId);
});

test("a copy adds to the folders that are there, and its new ones are its owner's", async (t) => {
  const fileContextPath = contextWith(t, { "root/bin/tool": "tool", "root/etc/new/a.cfg": "", "deep/er/b.txt": "" });
  await build(Template({ fileContextPath }).copy("root", "/").copy("**/*.txt", "/texts"), "merged");
  const sandbox = await create(t, { template: "merged" });
  assert.equal(await run(sandbox, "cat /bin/tool"), "tool");
  const owners = await run(sandbox, "stat -c %U /etc /etc/new /texts/deep /texts/deep/er");
  assert.equal(owners, "root\nuser\nuser\nuser");
});

test("waitForPort waits in a template that has no ss", async (t) => {
  const template = Template()
    .runCmd("rm -f /usr/bin/ss /usr/sbin/ss", { user: "root" })
    .setStartCmd("sleep 0.5; touch late; python3 -m http.server 8000", waitForPort(8000));
  await build(template, "served");
  const sandbox = await create(t, { template: "served" });
  assert.equal(await run(sandbox, "ls late; : </dev/tcp/127.0.0.1/8000"), "late");
});

test("steps are cached until one changes, or the cache is skipped", async (t) => {
  const fileContextPath = contextWith(t, { note: "first" });
  const template = () =>
    Template({ fileContextPath }).runCmd("date +%N >early").copy("note", "note").runCmd("date +%N >late");
  const stamps = async (options) => {
    const log = await build(template(), "cached", options);
    const sandbox = await Sandbox.create("cached");
    const [early, late] = (await run(sandbox, "cat early late")).split("\n");
    await sandbox.kill();
    return { early, late, log };
  };
  const first = await stamps();
  const again = await stamps();
  assert.deepEqual([again.early, again.late], [first.early, first.late]);
  assert.match(again.log, /CACHED COPY/);

  writeFileSync(join(fileContextPath, "note"), "second");
  const changed = await stamps();
  assert.equal(changed.early, first.early);
  assert.notEqual(changed.late, first.late);
  const skipped = await stamps({ skipCache: true });
  assert.notEqual(skipped.early, first.early);
  assert.equal((await stamps()).early, skipped.early);

  const apiKey = await addKey("other");
  assert.doesNotMatch(await build(template(), "cached", { apiKey }), /CACHED|already cached/);
});

test("a build that fails says why, and leaves the template as it was", async (t) => {
  await build(Template().runCmd("echo good >note"), "steady");
  for (const [template, message] of [
    [Template().runCmd("echo no such package >&2; exit 3"), /status 3 .*no such package/],
    [Template().setStartCmd("echo cannot bind; exit 4", "false"), /start command ended with status 4: cannot bind/],
    [Template().fromTemplate("missing"), /template "missing" was not found/],
    [Template().fromAWSRegistry("a", { accessKeyId: "a", secretAccessKey: "b", region: "c" }), /400: .*"aws"/],
  ]) {
    await assert.rejects(
      build(template, "steady"),
      (error) => error instanceof BuildError && message.test(error.message),
    );
  }
  assert.equal(await cli("ls", "--json"), "[]");
  assert.equal(await (await create(t, { template: "steady" })).files.read("note"), "good\n");
});

test("tags name builds, and a template can be built on another", async (t) => {
  await build(Template().setUser("deploy").runCmd("echo 1 >version"), "tool:v1");
  await build(Template().fromTemplate("tool:v1").runCmd("echo 2 >>version"), "tool", { tags: ["v2"] });
  await assert.rejects(Sandbox.create("tool"), /404/);
  await Template.assignTags("tool:v2", "default");
  await Template.removeTags("tool", "v1");
  await assert.rejects(Template.assignTags("tool", "no spaces"), /400/);
  assert.deepEqual(
    (await Template.getTags("tool")).map(({ tag }) => tag),
    ["default", "v2"],
  );
  assert.deepEqual([await Template.exists("tool"), await Template.exists("missing")], [true, false]);
  assert.equal(await run(await create(t, { template: "tool" }), "pwd; cat version"), "/home/deploy\n1\n2");
});

test("an upload needs its link's signature", async () => {
  const { templateID } = (await call("POST", "/v3/templates", { name: "links" })).body;
  const { url } = (await call("GET", `/templates/${templateID}/files/${"a".repeat(64)}`)).body;
  const put = async (link) => (await fetch(link, { method: "PUT", body: "text" })).status;
  assert.equal(await put(url.replace("tenant=default", "tenant=other")), 401);
  assert.equal(await put(url.replace("a".repeat(64), "b".repeat(64))), 401);
  assert.equal(await put(url), 200);
});

test("the operator offers a snapshot, with limits, to every key", async (t) => {
  await cli("create", "golden", "--network", "none");
  await cli("exec", "golden", "sh", "-c", "echo from the operator >/opt/note");
  await cli("snapshot", "create", "golden", "golden");
  await cli("rm", "golden");
  await cli(
    "api",
    "templates",
    "add",
    "gold",
    "--from",
    "golden",
    "--memory",
    "128MiB",
    "--env",
    "A=b",
    "--workdir",
    "/opt",
  );
  assert.match(await cli("api", "templates", "ls"), /gold +golden +128 ?MiB/);
  const sandbox = await create(t, { template: "gold", apiKey: await addKey("guest") });
  assert.equal(await run(sandbox, "whoami; cat note; echo $A"), "user\nfrom the operator\nb");
  assert.equal((await sandbox.getInfo()).memoryMB, 128);
  assert.equal((await call("DELETE", "/templates/gold")).status, 403);
  await assert.rejects(Sandbox.create("golden"), /404/);
  await cli("api", "templates", "rm", "gold");
  await assert.rejects(Sandbox.create("gold"), /404/);
  await cli("snapshot", "rm", "golden");
});

test("deleting the templates frees every snapshot of their builds", async () => {
  for (const apiKey of [undefined, await addKey("other")]) {
    for (const template of (await call("GET", "/templates", undefined, apiKey)).body.filter((each) => !each.public)) {
      assert.equal((await call("DELETE", `/templates/${template.templateID}`, undefined, apiKey)).status, 204);
    }
  }
  assert.equal(await cli("snapshot", "ls", "--json"), "[]");
});
