// The workflow whose journal is in invocations/fixture. Its first run failed in the step "fixed".
export default {
  schema: S.object({ n: S.default(S.nat(), 1) }),
  async main(input: { n: number }) {
    log("hello");
    await writeFile("top.txt", "top");
    await writeFileBytes("top.bin", new Uint8Array([0, 255]));
    const missing = await readFile("missing").catch((error) => error.code);
    let tries = 0;
    const flaky = async () => {
      await step("nested", () => writeFile("dir/step.txt", "step"));
      if (++tries === 1) throw new Error("again");
      return new Uint8Array([1]);
    };
    const bytes = await step("flaky", flaky, { retries: 1 });
    const fixed = await step("fixed", () => "fixed");
    await Promise.all([sleep(5), removeFile("top.txt")]);
    const answer = await hitl.wait({ title: "Ship?" });
    const files = [await listFiles(), await readFile("dir/step.txt"), [...(await readFileBytes("top.bin"))]];
    return { input, missing, bytes: [...bytes], fixed, answer, files, now: Date.now(), random: [Math.random(), Math.random()] };
  },
};
