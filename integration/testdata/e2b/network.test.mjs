// OUTSIDE is a public address that every name resolves to, with servers on OPEN_PORT and OTHER_PORT.
import assert from "node:assert/strict";
import { test } from "node:test";
import { ALL_TRAFFIC, Sandbox } from "e2b";
import { call, cli, create, eventually, run } from "./operator.mjs";

const { OUTSIDE, HOST, OPEN_PORT, OTHER_PORT, OPERATOR_HAS_A_LIST } = process.env;

async function reaches(sandbox, host, port = OPEN_PORT) {
  const ask = `curl -s --http0.9 --max-time 20 http://${host}:${port}/health || true`;
  return (await run(sandbox, ask)) !== "";
}

async function scriptReaches(sandbox, host, port = OPEN_PORT) {
  const code = `console.log((await fetch("http://${host}:${port}/health")).status)`;
  return (await call("POST", `/sandboxes/${sandbox.sandboxId}/js`, { code })).body.stdout === "200\n";
}

test(
  "rules close the network, keep a part open, and change while it runs",
  { skip: OPERATOR_HAS_A_LIST },
  async (t) => {
    const sandbox = await create(t, { allowInternetAccess: false });
    assert.deepEqual([await reaches(sandbox, OUTSIDE), await scriptReaches(sandbox, OUTSIDE)], [false, false]);
    await sandbox.updateNetwork({});
    assert.deepEqual([await reaches(sandbox, OUTSIDE), await scriptReaches(sandbox, OUTSIDE)], [true, true]);
    await sandbox.updateNetwork({ denyOut: [`${OUTSIDE}/24`] });
    assert.deepEqual([await reaches(sandbox, OUTSIDE), await scriptReaches(sandbox, OUTSIDE)], [false, false]);
    await sandbox.updateNetwork({ denyOut: [`${OUTSIDE}/24`], allowOut: [OUTSIDE] });
    assert.equal(await reaches(sandbox, OUTSIDE), true);
    await sandbox.updateNetwork({ denyOut: [ALL_TRAFFIC], allowOut: ["*.listed.test"] });
    assert.deepEqual([await reaches(sandbox, "a.listed.test"), await reaches(sandbox, "other.test")], [true, false]);
    assert.equal(await scriptReaches(sandbox, OUTSIDE), false);
    assert.deepEqual((await sandbox.getInfo()).network.allowOut, ["*.listed.test"]);
    await assert.rejects(sandbox.updateNetwork({ allowOut: ["198.18.0.2"] }), /400: .* the operator has not opened it/);
  },
);

test(
  "no sandbox reaches the API or another's port, though both are in opened ranges",
  { skip: OPERATOR_HAS_A_LIST },
  async (t) => {
    const [sandbox, other] = [await create(t), await create(t)];
    await other.commands.run("python3 -m http.server 8000", { background: true });
    await eventually("its server answers", () => reaches(other, "127.0.0.1", 8000));
    const { address } = JSON.parse(await cli("inspect", other.sandboxId, "--json"));
    const gateway = await run(sandbox, "ip route | awk '/default/ {print $3}'");
    const { port } = new URL(process.env.E2B_API_URL);
    assert.equal((await fetch(`http://${HOST}:${port}/health`)).status, 200);
    for (const host of [HOST, gateway]) {
      assert.deepEqual([await reaches(sandbox, host, port), await scriptReaches(sandbox, host, port)], [false, false]);
    }
    assert.equal(await reaches(sandbox, address, 8000), false);
  },
);

test(
  "rules only narrow the operator's list, also for a sandbox from before it",
  { skip: !OPERATOR_HAS_A_LIST },
  async (t) => {
    const [earlier] = await Sandbox.list().nextItems();
    for (const sandbox of [await Sandbox.connect(earlier.sandboxId), await create(t, { network: { allowOut: [] } })]) {
      assert.deepEqual([await reaches(sandbox, OUTSIDE), await reaches(sandbox, OUTSIDE, OTHER_PORT)], [true, false]);
      await assert.rejects(sandbox.updateNetwork({ allowOut: [OUTSIDE] }), /400: .* not among the hosts/);
      await sandbox.updateNetwork({ allowOut: ["*"], denyOut: [ALL_TRAFFIC] });
      assert.equal(await reaches(sandbox, OUTSIDE, OTHER_PORT), false);
      await sandbox.updateNetwork({ denyOut: [OUTSIDE] });
      assert.equal(await reaches(sandbox, OUTSIDE), false);
    }
  },
);
