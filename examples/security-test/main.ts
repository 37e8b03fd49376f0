// Checks the ten protections of the workflow profile from the inside, and fails if any is missing:
//
//     nativesandbox workflow run examples/security-test/main.ts

/** Passes if `attempt` throws an error whose message has `reason` in it. */
function refused(attempt: () => unknown, reason: string): boolean {
  try {
    attempt();
    return false;
  } catch (error) {
    return error instanceof Error && error.message.includes(reason);
  }
}

/** Passes if a global is undefined and cannot be given a value. */
function removed(name: string): boolean {
  return !Reflect.set(globalThis, name, {}) && Reflect.get(globalThis, name) === undefined;
}

const NO_CONSTRUCTOR = "Function constructor is disabled";

const protections: Record<string, () => boolean | Promise<boolean>> = {
  // oxlint-disable-next-line no-eval
  "eval() is blocked": () => refused(() => globalThis.eval("6 * 7"), "eval() is disabled"),
  "new Function() is blocked": () => refused(() => new Function("return 42"), NO_CONSTRUCTOR),
  "Function() is blocked": () => refused(() => Function("return 42"), NO_CONSTRUCTOR),
  "an arrow function's constructor is blocked": () => refused(() => (() => {}).constructor("return 42"), NO_CONSTRUCTOR),
  "an async function's constructor is blocked": () => refused(() => (async () => {}).constructor("return 42"), NO_CONSTRUCTOR),
  "Deno is undefined": () => removed("Deno"),
  "WebAssembly is undefined": () => removed("WebAssembly"),
  "prototype pollution is blocked": () =>
    refused(() => Object.assign(Object.prototype, { polluted: true }), "object is not extensible") && !("polluted" in {}),

  async "files still work"() {
    await writeFile("notes/greeting.txt", "hello");
    return (await readFile("notes/greeting.txt")) === "hello";
  },

  async "steps still work"() {
    const answer = await step("answer", async () => {
      await writeFile("answer.txt", "42");
      return 42;
    });
    return answer === 42 && (await readFile("answer.txt")) === "42";
  },
};

export default {
  schema: S.object({}),

  async main() {
    const total = Object.keys(protections).length;
    let passed = 0;
    for (const [name, holds] of Object.entries(protections)) {
      const ok = await holds();
      log(ok ? "PASS" : "FAIL", name);
      if (ok) passed++;
    }
    if (passed < total) throw new Error(`${total - passed} of ${total} protections are missing`);
    log(`${passed} of ${total} protections hold`);
    return { passed, total };
  },
};
