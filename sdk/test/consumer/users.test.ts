import assert from "node:assert/strict";
import { test } from "node:test";
import { fresh } from "./support.js";

const PRIVILEGES = "echo $(awk '/^(CapEff|NoNewPrivs)/ { print $2 }' /proc/self/status)";

test("hardening decides what root can do, and a command runs as any user either way", async () => {
  const cases = [
    [{}, "0000000000000000 1\n"],
    [{ dropCapabilities: false }, "00000000a00405fb 0\n"],
    [{ dropCapabilities: false, noNewPrivileges: true }, "00000000a00405fb 1\n"],
  ] as const;
  for (const [hardening, privileges] of cases) {
    await using sandboxes = fresh({ hardening });
    await using box = await sandboxes.create("a", { network: "none" });
    assert.equal((await box.exec(PRIVILEGES)).stdout, privileges);
    assert.equal((await box.exec("id -u", { user: "nobody" })).stdout, "65534\n");
  }
});
